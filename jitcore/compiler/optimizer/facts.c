/* Conditions known to hold, the ranges that follow from them, and the checks that they make needless. */
#include "jitcore/compiler/fold.h"
#include "jitcore/compiler/optimizer/values.h"

enum { MAX_FACTS_READ = 24, MAX_DEPTH = 3 };

/* A point in the code: the facts that `block` itself adds count, unless `before` says where they stop. */
struct place {
	const struct block *block;
	const struct ins *before;
};

static void record(struct values *values, const struct fact *fact, vreg value)
{
	struct fact *kept = unit_take(values->unit, sizeof(*kept));

	*kept = *fact;
	kept->next = values->of[value].facts;
	values->of[value].facts = kept;
}

void add_fact(struct values *values, const struct block *block, const struct ins *source, vreg value,
              enum condition condition, struct term other)
{
	record(values, &(struct fact){NULL, block, source, other, condition}, value);
	if (other.value)
		record(values, &(struct fact){NULL, block, source, {value, 0}, condition_swapped(condition)},
		       other.value);
}

static bool applies(const struct fact *fact, struct place place)
{
	if (fact->block == place.block)
		return !place.before || !fact->source;
	return dominates(fact->block, place.block);
}

#define FOR_EACH_FACT(values, value, place, fact)                                                        \
	for (const struct fact *fact = (values)->of[value].facts, *end_ = facts_end(fact); fact != end_; \
	     fact = fact->next)                                                                          \
		if (applies(fact, place))

static const struct fact *facts_end(const struct fact *fact)
{
	for (int i = 0; fact && i < MAX_FACTS_READ; i++)
		fact = fact->next;
	return fact;
}

static struct range full_range(enum ir_type type)
{
	return type == IR_I32 ? (struct range){INT32_MIN, INT32_MAX} : (struct range){INT64_MIN, INT64_MAX};
}

static struct range intersection(struct range a, struct range b)
{
	return (struct range){a.low > b.low ? a.low : b.low, a.high < b.high ? a.high : b.high};
}

static struct range range_of(struct values *values, struct place place, vreg value, int depth);

static struct range term_range(struct values *values, struct place place, struct term term, int depth)
{
	return term.value ? range_of(values, place, term.value, depth)
	                  : (struct range){term.constant, term.constant};
}

/* What "value `condition` something in `other`" says of the value. */
static struct range constrained(struct range range, enum condition condition, struct range other)
{
	if (condition == COND_ULT || condition == COND_ULE) {
		if (other.low < 0)
			return range;
		range = intersection(range, (struct range){0, INT64_MAX});
		condition -= COND_ULT - COND_LT;
	}
	if (condition == COND_EQ)
		return intersection(range, other);
	if (condition == COND_NE && other.low == other.high && other.low == range.low &&
	    range.low < range.high)
		range.low++;
	if (condition == COND_LE || (condition == COND_LT && other.high > INT64_MIN))
		return intersection(range, (struct range){INT64_MIN, other.high - (condition == COND_LT)});
	if (condition == COND_GE || (condition == COND_GT && other.low < INT64_MAX))
		return intersection(range, (struct range){other.low + (condition == COND_GT), INT64_MAX});
	return range;
}

static struct range narrow_range(enum repr repr)
{
	static const struct range ranges[] = {[REPR_I8] = {INT8_MIN, INT8_MAX},
	                                      [REPR_U8] = {0, UINT8_MAX},
	                                      [REPR_I16] = {INT16_MIN, INT16_MAX},
	                                      [REPR_U16] = {0, UINT16_MAX}};

	return repr < REPR_I32 ? ranges[repr] : full_range(ir_type_of(repr));
}

static struct range binary_range(const struct ins *ins, struct range a, struct range b)
{
	struct range full = full_range(ins->type), result;
	unsigned shift = (unsigned)b.low & (ins->type == IR_I32 ? 31 : 63);

	switch (ins->op) {
	case IR_ADD:
		if (__builtin_add_overflow(a.low, b.low, &result.low) ||
		    __builtin_add_overflow(a.high, b.high, &result.high))
			return full;
		return result.low < full.low || result.high > full.high ? full : result;
	case IR_AND:
		return a.low >= 0 && (b.low < 0 || a.high < b.high) ? (struct range){0, a.high}
		       : b.low >= 0                                 ? (struct range){0, b.high}
		                                                    : full;
	case IR_SHR:
		if (a.low < 0)
			return !ins->in[1] && shift ? (struct range){0, full.high >> (shift - 1)} : full;
		/* fall through */
	case IR_SAR:
		return ins->in[1] ? (a.low >= 0 ? (struct range){0, a.high} : full)
		                  : (struct range){a.low >> shift, a.high >> shift};
	case IR_REM:
	case IR_UREM:
		return b.low >= 0 && b.high > 0
		               ? (struct range){a.low >= 0 || ins->op == IR_UREM ? 0 : 1 - b.high, b.high - 1}
		               : full;
	default: /* IR_DIV */
		return a.low >= 0 && b.low >= 0 ? (struct range){0, a.high} : full;
	}
}

/* The amount that a loop adds to its PHI on the way round, if that is all that it does. */
static bool is_step_of(const struct values *values, vreg next, const struct ins *phi, int64_t *step)
{
	const struct ins *add = defined_by(values, next, IR_ADD);

	if (!add || add->in[0] != phi->result || add->in[1])
		return false;
	*step = add->constant;
	return true;
}

static struct range range_by_facts(struct values *values, struct place place, vreg value, struct range range,
                                   int depth)
{
	FOR_EACH_FACT(values, value, place, fact) {
		struct range other = depth > 0 || !fact->other.value
		                             ? term_range(values, place, fact->other, 0)
		                             : full_range(values->unit->vregs[value].type);

		range = constrained(range, fact->condition, other);
	}
	return range;
}

/*
 * The conditions on the ways in bound a PHI. A counter that only rises also stays at or above its start, as
 * long as those bounds leave its step no room to wrap; likewise for one that only falls.
 */
static struct range phi_range(struct values *values, const struct ins *phi, int depth)
{
	const struct flow *flow = values->of[phi->result].block->flow;
	struct range full = full_range(phi->type), all = {INT64_MAX, INT64_MIN}, starts = all, steps = {0, 0};

	for (uint32_t i = 0; i < phi->list->count; i++) {
		struct place place = {flow->predecessors[i], NULL};
		vreg operand = phi->list->items[i];
		int64_t step = 0;
		bool is_step = is_step_of(values, operand, phi, &step);
		struct range range = is_step ? range_by_facts(values, place, operand, full, depth)
		                             : range_of(values, place, operand, depth - 1);

		all = (struct range){range.low < all.low ? range.low : all.low,
		                     range.high > all.high ? range.high : all.high};
		steps = (struct range){step < steps.low ? step : steps.low,
		                       step > steps.high ? step : steps.high};
		if (!is_step)
			starts = (struct range){range.low < starts.low ? range.low : starts.low,
			                        range.high > starts.high ? range.high : starts.high};
	}
	if (starts.low > starts.high)
		return full;
	if (!steps.low && all.high <= full.high - steps.high)
		all.low = starts.low;
	else if (!steps.high && all.low >= full.low - steps.low)
		all.high = starts.high;
	return all;
}

static struct range range_by_definition(struct values *values, struct place place, vreg value, int depth)
{
	const struct ins *ins = values->of[value].definition;
	struct range full = full_range(values->unit->vregs[value].type), operand;

	switch (ins ? ins->op : IR_PARAMETERS) {
	case IR_CONSTANT:
		return (struct range){ins->constant, ins->constant};
	case IR_COMPARE:
		return (struct range){0, 1};
	case IR_NARROW:
		return narrow_range(ins->variant);
	case IR_LOAD:
		/* Lengths, and the addresses of vtables and cells. */
		return ins->alias == ALIAS_IMMUTABLE && ins->variant == REPR_I32
		               ? (struct range){0, INT32_MAX}
		               : narrow_range(ins->variant);
	case IR_SIGN_EXTEND:
	case IR_ZERO_EXTEND:
		operand = range_of(values, place, ins->in[0], depth - 1);
		return ins->op == IR_SIGN_EXTEND || operand.low >= 0 ? operand
		                                                     : (struct range){0, UINT32_MAX};
	case IR_ADD:
	case IR_AND:
	case IR_SHR:
	case IR_SAR:
	case IR_DIV:
	case IR_REM:
	case IR_UREM:
		return binary_range(ins, range_of(values, place, ins->in[0], depth - 1),
		                    term_range(values, place, second_term(ins), depth - 1));
	case IR_PHI:
		return depth > 0 && ins->list->count <= 4 ? phi_range(values, ins, depth) : full;
	default:
		return full;
	}
}

static struct range range_of(struct values *values, struct place place, vreg value, int depth)
{
	struct value_info *info = &values->of[value];
	struct range range = full_range(values->unit->vregs[value].type);

	if (depth < 0 || info->is_visiting)
		return range;
	info->is_visiting = true;
	range = range_by_facts(values, place, value, range_by_definition(values, place, value, depth), depth);
	info->is_visiting = false;
	return range;
}

struct range range_at(struct values *values, const struct block *block, vreg value)
{
	return range_of(values, (struct place){block, NULL}, value, MAX_DEPTH);
}

static bool implies(enum condition known, enum condition wanted)
{
	static const uint16_t implied[] = {[COND_EQ] = 1 << COND_LE | 1 << COND_GE | 1 << COND_ULE |
	                                               1 << COND_UGE,
	                                   [COND_LT] = 1 << COND_LE | 1 << COND_NE,
	                                   [COND_GT] = 1 << COND_GE | 1 << COND_NE,
	                                   [COND_ULT] = 1 << COND_ULE | 1 << COND_NE,
	                                   [COND_UGT] = 1 << COND_UGE | 1 << COND_NE};

	return known == wanted || implied[known] >> wanted & 1;
}

static bool ranges_prove(struct range a, enum condition condition, struct range b)
{
	if (condition >= COND_ULT && (a.low < 0 || b.low < 0))
		return false;
	switch (condition >= COND_ULT ? condition - (COND_ULT - COND_LT) : condition) {
	case COND_EQ:
		return a.low == a.high && b.low == b.high && a.low == b.low;
	case COND_NE:
		return a.high < b.low || a.low > b.high;
	case COND_LT:
		return a.high < b.low;
	case COND_LE:
		return a.high <= b.low;
	case COND_GT:
		return a.low > b.high;
	default:
		return a.low >= b.high;
	}
}

static enum truth decide_at(struct values *values, struct place place, vreg value, enum condition condition,
                            struct term other, int depth)
{
	enum condition opposite = condition_negated(condition, IR_I32);

	if (value == other.value)
		return fold_condition(condition, IR_I32, 0, 0) ? TRUTH_HOLDS : TRUTH_FAILS;
	FOR_EACH_FACT(values, value, place, fact) {
		if (fact->other.value != other.value ||
		    (!other.value && fact->other.constant != other.constant))
			continue;
		if (implies(fact->condition, condition) || implies(fact->condition, opposite))
			return implies(fact->condition, condition) ? TRUTH_HOLDS : TRUTH_FAILS;
	}
	struct range a = range_of(values, place, value, depth), b = term_range(values, place, other, depth);
	return ranges_prove(a, condition, b)  ? TRUTH_HOLDS
	       : ranges_prove(a, opposite, b) ? TRUTH_FAILS
	                                      : TRUTH_UNKNOWN;
}

enum truth decide(struct values *values, const struct block *block, vreg value, enum condition condition,
                  struct term other)
{
	return decide_at(values, (struct place){block, NULL}, value, condition, other, 1);
}

static bool is_below(struct values *values, struct place place, vreg index, struct term limit, int depth)
{
	const struct ins *ins = values->of[index].definition;

	if (decide_at(values, place, index, COND_LT, limit, MAX_DEPTH) == TRUTH_HOLDS)
		return true;
	if (!ins || !limit.value || !depth)
		return false;
	if (ins->op == IR_REM || ins->op == IR_UREM)
		return ins->in[1] == limit.value;
	/* A non-negative number less a constant cannot wrap. */
	if (ins->op == IR_ADD && !ins->in[1] && ins->constant < 0 &&
	    range_of(values, place, ins->in[0], MAX_DEPTH).low >= 0)
		return ins->in[0] == limit.value || is_below(values, place, ins->in[0], limit, depth - 1);

	const struct block *join = values->of[index].block, *limit_block = values->of[limit.value].block;
	if (ins->op != IR_PHI || !limit_block || limit_block == join || !dominates(limit_block, join))
		return false;
	unit_spend(values->unit, (uint64_t)ins->list->count * COST_OF_INSTRUCTION);
	for (uint32_t i = 0; i < ins->list->count; i++)
		if (!is_below(values, (struct place){join->flow->predecessors[i], NULL}, ins->list->items[i],
		              limit, depth - 1))
			return false;
	return true;
}

/* Runs once every fact is known, those on the ways back into loops too. */
void remove_proven_checks(struct values *values)
{
	FOR_EACH_BLOCK(values->graph, block)
		FOR_EACH_INS(block, ins) {
			struct place place = {block, ins};

			if (ins->op == IR_CHECK && ins->variant == COND_UGE && ir_is_integer(ins->type) &&
			    range_of(values, place, ins->in[0], MAX_DEPTH).low >= 0 &&
			    is_below(values, place, ins->in[0], second_term(ins), 2))
				block_remove(block, ins);
		}
}
