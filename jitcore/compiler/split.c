/*
 * 64-bit integers become pairs of vregs. Where the halves depend on each other, they are two neighbouring
 * instructions that pass a carry (ir.h), so no later pass may reorder. What is long becomes a helper call.
 */
#include "jitcore/compiler/split.h"

#include "jitcore/compiler/target/target.h"

/* A vreg or, without one, a constant. */
struct word {
	vreg value;
	int32_t constant;
};

struct pair {
	struct word low, high;
};

struct splitter split_vregs(struct unit *unit)
{
	uint32_t count = unit->vreg_count;
	struct splitter splitter = {.unit = unit, .high_halves = unit_alloc(unit, count * sizeof(vreg))};

	for (vreg low = 1; low < count; low++) {
		if (unit->vregs[low].type != IR_I64)
			continue;
		vreg high = splitter.high_halves[low] = unit_new_vreg(unit, IR_I32);
		unit->vregs[low].type = IR_I32;
		unit->vregs[high] = unit->vregs[low];
	}
	return splitter;
}

static struct word in_vreg(vreg value)
{
	return (struct word){.value = value};
}

static struct word constant(int32_t number)
{
	return (struct word){.constant = number};
}

static bool is_constant(struct word word, int32_t number)
{
	return !word.value && word.constant == number;
}

/* A 32-bit vreg that is read as 64 bits has zeros above. */
static struct pair operand_pair(const struct splitter *at, unsigned index)
{
	const struct ins *ins = at->position;
	vreg low = ins->in[index];

	if (low)
		return (struct pair){in_vreg(low), in_vreg(at->high_halves[low])};
	return (struct pair){constant((int32_t)ins->constant), constant((int32_t)(ins->constant >> 32))};
}

static struct ins *insert(const struct splitter *at, enum ir_op op, enum ir_type type)
{
	struct ins *ins = unit_new_ins(at->unit, op, type);

	ins->il_offset = at->position->il_offset;
	block_insert_before(at->block, at->position, ins);
	return ins;
}

static void assign(const struct splitter *at, vreg result, struct word word)
{
	struct ins *ins = insert(at, word.value ? IR_MOVE : IR_CONSTANT, IR_I32);

	ins->result = result;
	ins->in[0] = word.value;
	ins->constant = word.constant;
}

static vreg to_vreg(const struct splitter *at, struct word word)
{
	if (word.value)
		return word.value;
	vreg made = unit_new_vreg(at->unit, IR_I32);
	assign(at, made, word);
	return made;
}

static struct ins *operation(const struct splitter *at, enum ir_op op, struct word left, struct word right)
{
	vreg first = to_vreg(at, left);
	struct ins *ins = insert(at, op, IR_I32);

	ins->result = unit_new_vreg(at->unit, IR_I32);
	ins->in[0] = first;
	ins->in[1] = right.value;
	ins->constant = right.constant;
	return ins;
}

/* Halves of constants are often trivial. */
static struct word compute(const struct splitter *at, enum ir_op op, struct word left, struct word right)
{
	bool is_product = op == IR_AND || op == IR_MUL || op == IR_UMUL_HIGH;

	if (is_product && (is_constant(left, 0) || is_constant(right, 0)))
		return constant(0);
	if (is_product ? op == IR_AND && is_constant(right, -1) : op != IR_NOT && is_constant(right, 0))
		return left;
	return in_vreg(operation(at, op, left, right)->result);
}

/* Has an instruction write `result` itself, if it made the word for this alone. */
static bool redirect(struct ins *maker, vreg first_new, vreg result, struct word word)
{
	if (word.value < first_new || !maker || maker->result != word.value)
		return false;
	maker->result = result;
	return true;
}

static bool reads(const struct ins *ins, vreg value)
{
	return ins->in[0] == value || ins->in[1] == value;
}

/*
 * Replaces the instruction by moves to its result, which are spared where the last two instructions can write
 * it. The result may be an operand too, and must be unchanged by an instruction that throws.
 */
static void finish(const struct splitter *at, vreg first_new, struct pair value)
{
	vreg low = at->position->result, high = at->high_halves[low];
	struct ins *last = at->position->previous;

	if (value.high.value == low && low) {
		last = operation(at, IR_MOVE, value.high, constant(0));
		value.high.value = last->result;
	}
	bool has_high = low && value.low.value != high && redirect(last, first_new, high, value.high);
	bool has_low = has_high && !reads(last, low) && !reads(last, value.low.value) &&
	               !ins_has(last, OP_TRAPS) && redirect(last->previous, first_new, low, value.low);
	if (has_low && last->in[2])
		last->in[2] = low;
	if (low && !has_low)
		assign(at, low, value.low);
	if (low && !has_high)
		assign(at, high, value.high);
	block_remove(at->block, at->position);
}

/* Returns the instruction for the high halves. */
static struct ins *with_carry(const struct splitter *at, enum ir_op low_op, enum ir_op high_op,
                              struct pair left, struct pair right)
{
	left.high = in_vreg(to_vreg(at, left.high));
	struct ins *low = operation(at, low_op, left.low, right.low);
	struct ins *high = operation(at, high_op, left.high, right.high);

	low->flags = INS_SETS_CARRY;
	high->in[2] = low->result;
	return high;
}

static struct pair add_or_subtract(const struct splitter *at, enum ir_op op, struct pair left,
                                   struct pair right)
{
	bool is_addition = op == IR_ADD || op == IR_ADD_CHECKED || op == IR_UADD_CHECKED;
	struct ins *high = with_carry(at, is_addition ? IR_ADD : IR_SUB, op, left, right);

	high->trap = at->position->trap;
	return (struct pair){in_vreg(high->in[2]), in_vreg(high->result)};
}

static struct pair multiply(const struct splitter *at, struct pair left, struct pair right)
{
	struct word high = compute(at, IR_UMUL_HIGH, left.low, right.low);

	high = compute(at, IR_ADD, high, compute(at, IR_MUL, left.low, right.high));
	struct word cross = compute(at, IR_MUL, left.high, right.low);
	struct word low = compute(at, IR_MUL, left.low, right.low);
	return (struct pair){low, compute(at, IR_ADD, high, cross)};
}

/* `mask` ? `set` : `clear`, bit by bit. */
static struct word choose(const struct splitter *at, struct word mask, struct word set, struct word clear)
{
	return compute(at, IR_XOR, clear, compute(at, IR_AND, compute(at, IR_XOR, clear, set), mask));
}

/* Bits leave the `source` half for the `target` half. */
static struct pair shift(const struct splitter *at, enum ir_op op, struct pair value, struct word count)
{
	bool is_left = op == IR_SHL;
	enum ir_op onward = is_left ? IR_SHL : IR_SHR, back = is_left ? IR_SHR : IR_SHL;
	struct word source = is_left ? value.low : value.high, target = is_left ? value.high : value.low;
	bool may_cross = count.value || count.constant & 32;
	struct word fill =
	        may_cross && op == IR_SAR ? compute(at, IR_SAR, source, constant(31)) : constant(0);
	struct word bits = {count.value, count.constant & 31};

	if (count.value) {
		struct word crossing = compute(at, back, compute(at, back, source, constant(1)),
		                               compute(at, IR_NOT, count, constant(0)));

		target = compute(at, IR_OR, compute(at, onward, target, count), crossing);
		source = compute(at, op, source, count);
		struct word is_far =
		        compute(at, IR_SAR, compute(at, IR_SHL, count, constant(26)), constant(31));
		target = choose(at, is_far, source, target);
		source = choose(at, is_far, fill, source);
	} else if (may_cross) {
		target = compute(at, op, source, bits);
		source = fill;
	} else if (bits.constant) {
		struct word crossing = compute(at, back, source, constant(32 - bits.constant));

		target = compute(at, IR_OR, compute(at, onward, target, bits), crossing);
		source = compute(at, op, source, bits);
	}
	return is_left ? (struct pair){source, target} : (struct pair){target, source};
}

static void split_comparison(const struct splitter *at)
{
	struct ins *ins = at->position;
	struct pair left = operand_pair(at, 0), right = operand_pair(at, 1);
	enum condition condition = ins->variant;

	if (condition <= COND_NE) {
		struct word low = compute(at, IR_XOR, left.low, right.low);

		left.high = compute(at, IR_OR, low, compute(at, IR_XOR, left.high, right.high));
		right.high = constant(0);
	} else {
		/* A borrow gives "less" and its opposite, but not "equal". */
		if (condition == COND_LE || condition == COND_GT || condition >= COND_ULE) {
			struct pair first = left;

			left = right;
			right = first;
			ins->variant = condition_swapped(condition);
		}
		struct ins *high = with_carry(at, IR_SUB, IR_SUB, left, right);
		block_remove(at->block, high);
		left.high = in_vreg(high->in[0]);
		ins->in[2] = high->in[2];
	}
	ins->type = IR_I32;
	ins->in[0] = left.high.value;
	ins->in[1] = right.high.value;
	ins->constant = right.high.constant;
}

static struct pair split_access(const struct splitter *at)
{
	struct ins *ins = at->position;
	struct pair stored = operand_pair(at, 2);
	vreg loaded[2] = {0};

	if (ins->in[1] || (!ins->in[0] && !ins->slot)) {
		struct ins *address = insert(at, IR_ADDRESS, IR_I32);

		memcpy(address->in, ins->in, 2 * sizeof(vreg));
		address->slot = ins->slot;
		address->scale = ins->scale;
		address->offset = ins->in[0] ? 0 : ins->offset;
		ins->offset -= address->offset;
		ins->in[0] = address->result = unit_new_vreg(at->unit, IR_I32);
		ins->slot = 0;
	}
	for (unsigned i = 0; i < 2; i++) {
		struct ins *half = insert(at, ins->op, IR_I32);

		half->variant = REPR_I32;
		half->flags = ins->flags;
		half->in[0] = ins->in[0];
		half->slot = ins->slot;
		half->offset = (int32_t)((uint32_t)ins->offset + 4 * i);
		half->in[2] = (i ? stored.high : stored.low).value;
		half->constant = (i ? stored.high : stored.low).constant;
		if (ins->op == IR_LOAD)
			loaded[i] = half->result = unit_new_vreg(at->unit, IR_I32);
	}
	return (struct pair){in_vreg(loaded[0]), in_vreg(loaded[1])};
}

static void split_phi(const struct splitter *at)
{
	struct ins *low = at->position, *high = insert(at, IR_PHI, IR_I32);

	low->type = IR_I32;
	high->result = at->high_halves[low->result];
	high->list = unit_new_list(at->unit, low->list->count);
	for (uint32_t i = 0; i < low->list->count; i++)
		high->list->items[i] = at->high_halves[low->list->items[i]];
}

static struct ins *insert_after(const struct splitter *at, enum ir_op op, enum ir_type type, vreg result)
{
	struct ins *ins = unit_new_ins(at->unit, op, type);

	ins->il_offset = at->position->il_offset;
	ins->result = result;
	block_insert_before(at->block, at->position->next, ins);
	return ins;
}

/* Two singles that the convention puts in one register travel as a double. */
static vreg join_singles(const struct splitter *at, vreg lower, vreg upper)
{
	vreg both = unit_new_vreg(at->unit, IR_F64);

	if (at->position->op == IR_CALL) {
		struct ins *join = insert(at, IR_JOIN_SINGLES, IR_F64);

		join->result = both;
		join->in[0] = lower;
		join->in[1] = upper;
		return both;
	}
	at->unit->vregs[both].is_variable = true;
	for (unsigned half = 0; half < 2; half++) {
		struct ins *single = insert_after(at, IR_PICK_SINGLE, IR_F32, half ? upper : lower);

		single->in[0] = both;
		single->variant = half;
	}
	return both;
}

static void split_arguments(const struct splitter *at)
{
	const struct vreg_list *whole = at->position->list;
	struct vreg_list *list = at->position->list = unit_new_list(at->unit, 3 * whole->count);
	struct argument_cursor cursor = {0};
	vreg *last_single = NULL;

	list->count = 0;
	for (const vreg *item = whole->items; item < whole->items + whole->count; item++) {
		vreg high = at->high_halves[*item];
		enum ir_type type = high ? IR_I64 : at->unit->vregs[*item].type;

		if (target_next_argument(&cursor, type).is_upper_half && last_single) {
			*last_single = join_singles(at, *last_single, *item);
			continue;
		}
		if (type == IR_F32)
			last_single = &list->items[list->count];
		if (high)
			list->items[list->count++] = 0;
		list->items[list->count++] = *item;
		if (high)
			list->items[list->count++] = high;
	}
}

static void take_high_result(const struct splitter *at)
{
	const struct ins *call = at->position;

	if (call->type == IR_I64 && call->result)
		insert_after(at, IR_HIGH_RESULT, IR_I32, at->high_halves[call->result]);
}

/* The helper takes the instruction's operands, each of them of `type`. */
static void become_call(const struct splitter *at, enum helper helper, enum ir_type type, unsigned count)
{
	struct ins *ins = at->position;
	struct vreg_list *list = unit_new_list(at->unit, 2 * count);

	list->count = 0;
	for (unsigned i = 0; i < count; i++) {
		struct pair operand = operand_pair(at, i);

		list->items[list->count++] = to_vreg(at, operand.low);
		if (type == IR_I64)
			list->items[list->count++] = to_vreg(at, operand.high);
	}
	ins->op = IR_CALL;
	ins->in[0] = ins->in[1] = 0;
	ins->constant = at->unit->layout->helper_cells[helper];
	ins->saved_registers = 0;
	ins->list = list;
	take_high_result(at);
}

static void split_division(const struct splitter *at)
{
	struct ins *ins = at->position;

	if (ins->type == IR_I64 || !target_can_divide()) {
		become_call(at,
		            (ins->type == IR_I64 ? HELPER_divide_long : HELPER_divide_int) + ins->op - IR_DIV,
		            ins->type, 2);
	} else if (ins->op == IR_REM || ins->op == IR_UREM) {
		struct word divisor = operand_pair(at, 1).low;
		struct ins *quotient =
		        operation(at, ins->op == IR_REM ? IR_DIV : IR_UDIV, in_vreg(ins->in[0]), divisor);

		ins->op = IR_SUB;
		ins->in[1] = operation(at, IR_MUL, in_vreg(quotient->result), divisor)->result;
	}
}

static void split_float_to_long(const struct splitter *at)
{
	bool is_single = at->unit->vregs[at->position->in[0]].type == IR_F32;

	become_call(at, is_single ? HELPER_single_to_long : HELPER_double_to_long, IR_F64, 1);
}

static struct pair split_value(const struct splitter *at)
{
	enum ir_op op = at->position->op;
	struct pair left = operand_pair(at, 0), right = operand_pair(at, 1),
	            zero = {constant(0), constant(0)};

	switch (op) {
	case IR_NEG:
		return add_or_subtract(at, IR_SUB, zero, left);
	case IR_ADD:
	case IR_SUB:
	case IR_ADD_CHECKED ... IR_USUB_CHECKED:
		return add_or_subtract(at, op, left, right);
	case IR_MUL:
		return multiply(at, left, right);
	case IR_AND ... IR_XOR:
	case IR_NOT:
		left.low = compute(at, op, left.low, right.low);
		return (struct pair){left.low, compute(at, op, left.high, right.high)};
	case IR_SHL ... IR_SAR:
		return shift(at, op, left, right.low);
	case IR_SIGN_EXTEND:
		return (struct pair){left.low, compute(at, IR_SAR, left.low, constant(31))};
	case IR_ZERO_EXTEND:
		return (struct pair){left.low, constant(0)};
	case IR_LOAD:
	case IR_STORE:
		return split_access(at);
	case IR_CONSTANT:
	case IR_MOVE:
		return left;
	default:
		unit_fail(at->unit, ERROR_INVALID_PROGRAM, "operation %d has no 64-bit form on this CPU", op);
	}
}

static void split_long(const struct splitter *at)
{
	struct ins *ins = at->position;
	vreg first_new = at->unit->vreg_count;

	switch (ins->op) {
	case IR_COMPARE:
	case IR_CHECK:
	case IR_BRANCH:
		split_comparison(at);
		break;
	case IR_MUL_CHECKED:
		become_call(at, HELPER_multiply_long_checked, IR_I64, 2);
		break;
	case IR_UMUL_CHECKED:
		become_call(at, HELPER_multiply_ulong_checked, IR_I64, 2);
		break;
	case IR_FLOAT_TO_INT:
		split_float_to_long(at);
		break;
	case IR_PHI:
		split_phi(at);
		break;
	case IR_RETURN:
		ins->in[1] = to_vreg(at, operand_pair(at, 0).high);
		break;
	default:
		finish(at, first_new, split_value(at));
		break;
	}
}

static void split_ins(const struct splitter *at)
{
	struct ins *ins = at->position;

	if (ins->op == IR_STORE && !ins->in[2] && ins->variant == REPR_F64)
		ins->variant = REPR_I64;
	if (ins->op == IR_CALL || ins->op == IR_PARAMETERS) {
		split_arguments(at);
		take_high_result(at);
	} else if (ins->op >= IR_DIV && ins->op <= IR_UREM && ir_is_integer(ins->type)) {
		split_division(at);
	} else if (ins->op == IR_INT_TO_FLOAT && at->high_halves[ins->in[0]]) {
		become_call(at, ins->type == IR_F32 ? HELPER_long_to_single : HELPER_long_to_double, IR_I64,
		            1);
	} else if (ins->op == IR_TRUNCATE) {
		ins->op = IR_MOVE;
	} else if (ins->op == IR_STORE ? ins->variant == REPR_I64 : ins->type == IR_I64) {
		split_long(at);
	}
}

void split_block(struct splitter *splitter, struct block *block)
{
	splitter->block = block;
	for (struct ins *ins = block->first, *next; ins; ins = next) {
		next = ins->next;
		splitter->position = ins;
		split_ins(splitter);
	}
}
