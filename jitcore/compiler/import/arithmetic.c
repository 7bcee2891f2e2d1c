/* Arithmetic, comparisons and conversions. Constants are folded on the way. */
#include "jitcore/compiler/fold.h"
#include "jitcore/compiler/import/importer.h"

#include <float.h>

static struct value unary_variant(struct importer *im, enum ir_op op, enum ir_type type, enum repr variant,
                                  const struct value *operand)
{
	int64_t folded;

	if (is_constant(operand) && fold_unary(op, operand->type, type, variant, operand->constant, &folded))
		return constant_value(type, folded);
	vreg source = to_vreg(im, operand);
	struct ins *ins = emit(im, op, type);
	ins->variant = variant;
	ins->in[0] = source;
	return define(im, ins, type);
}

struct value unary(struct importer *im, enum ir_op op, enum ir_type type, struct value operand)
{
	struct ins *last = op == IR_TRUNCATE ? sole_definition(im, &operand) : NULL;

	/* `ldlen; conv.i4` and the like. */
	if (last && (last->op == IR_ZERO_EXTEND || last->op == IR_SIGN_EXTEND) &&
	    !im->unit->vregs[last->in[0]].is_variable) {
		block_remove(im->block, last);
		return vreg_value(IR_I32, last->in[0]);
	}
	return unary_variant(im, op, type, 0, &operand);
}

struct value narrow(struct importer *im, struct value value, enum repr repr)
{
	if (value.range == repr || (value.range == REPR_U8 && repr != REPR_I8) ||
	    (value.range == REPR_I8 && repr == REPR_I16))
		return value;
	value = unary_variant(im, IR_NARROW, IR_I32, repr, &value);
	value.range = repr;
	return value;
}

static struct ins *emit_with_operands(struct importer *im, enum ir_op op, const struct value *left,
                                      const struct value *right)
{
	vreg first = to_vreg(im, left);
	vreg second = is_constant(right) && ir_is_integer(right->type) ? 0 : to_vreg(im, right);
	struct ins *ins = emit(im, op, left->type);

	ins->in[0] = first;
	ins->in[1] = second;
	ins->constant = second ? 0 : right->constant;
	return ins;
}

struct value binary(struct importer *im, enum ir_op op, struct value left, struct value right)
{
	const struct value *first = &left, *second = &right;
	int64_t folded;

	if (is_constant(first)) {
		if (is_constant(second) && fold_binary(op, left.type, left.constant, right.constant, &folded))
			return constant_value(left.type, folded);
		if (ir_op_traits[op] & OP_COMMUTATIVE && ir_is_integer(left.type)) {
			first = &right;
			second = &left;
		}
	}
	struct ins *ins = emit_with_operands(im, op, first, second);
	if (ins_has(ins, OP_TRAPS))
		ins->trap = trap_block(im, HELPER_throw_overflow);
	return define(im, ins, left.type);
}

void unify(struct importer *im, struct value *left, struct value *right)
{
	if (left->type == IR_STRUCT || right->type == IR_STRUCT)
		importer_reject(im, "a struct is used as a number");
	if (left->type < right->type)
		*left = coerce(im, *left, ir_repr_of(right->type));
	else if (left->type > right->type)
		*right = coerce(im, *right, ir_repr_of(left->type));
}

static bool is_zero(const struct value *value)
{
	return is_constant(value) && !value->constant;
}

static bool is_zero_test(enum condition condition, const struct value *right)
{
	return (condition <= COND_NE || condition == COND_UGT) && is_zero(right) &&
	       ir_is_integer(right->type);
}

struct ins *emit_comparison(struct importer *im, enum ir_op op, enum condition condition, struct value left,
                            struct value right, bool *holds)
{
	if (is_constant(&left)) {
		if (is_constant(&right)) {
			*holds = fold_condition(condition, left.type, left.constant, right.constant);
			return NULL;
		}
		return emit_comparison(im, op, condition_swapped(condition), right, left, holds);
	}
	if (is_zero_test(condition, &right)) {
		struct ins *inner = sole_definition(im, &left);

		if (left.flags & VALUE_IS_NOT_NULL) {
			*holds = condition != COND_EQ;
			return NULL;
		}
		if (inner && inner->op == IR_COMPARE) {
			if (condition == COND_EQ)
				inner->variant = condition_negated(inner->variant, inner->type);
			inner->op = op;
			inner->result = 0;
			return inner;
		}
	}
	struct ins *ins = emit_with_operands(im, op, &left, &right);
	ins->variant = condition;
	return ins;
}

struct value compare(struct importer *im, enum condition condition, struct value left, struct value right)
{
	bool holds;
	struct ins *ins = emit_comparison(im, IR_COMPARE, condition, left, right, &holds);
	struct value result = ins ? define(im, ins, IR_I32) : constant_value(IR_I32, holds);

	result.range = REPR_U8;
	return result;
}

void throw_if(struct importer *im, enum condition condition, struct value left, struct value right,
              enum helper thrower)
{
	bool holds;
	struct ins *check = emit_comparison(im, IR_CHECK, condition, left, right, &holds);

	if (check)
		check->trap = trap_block(im, thrower);
	else if (holds)
		call_helper_with(im, thrower, IR_VOID, NULL, 0);
}

static void require_integer(struct importer *im, const struct value *value)
{
	if (!ir_is_integer(value->type))
		importer_reject(im, "the instruction needs an integer");
}

void import_binary(struct importer *im, const struct il_instruction *il)
{
	enum ir_op op = il->parameter;
	struct value right = pop(im), left = pop(im);

	if (left.type != right.type &&
	    (op == IR_UADD_CHECKED || op == IR_USUB_CHECKED || op == IR_UMUL_CHECKED)) {
		struct value *narrower = left.type < right.type ? &left : &right;

		if (narrower->type == IR_I32)
			*narrower = unary(im, IR_ZERO_EXTEND, IR_I64, *narrower);
	}
	unify(im, &left, &right);
	if (op > IR_MUL)
		require_integer(im, &left);
	push(im, binary(im, op, left, right));
}

void import_shift(struct importer *im, const struct il_instruction *il)
{
	struct value count = coerce(im, pop(im), REPR_I32), operand = pop(im);

	require_integer(im, &operand);
	push(im, binary(im, il->parameter, operand, count));
}

static struct value divide_floats(struct importer *im, enum ir_op op, struct value left, struct value right)
{
	enum repr repr = ir_repr_of(left.type);

	if (op == IR_DIV)
		return binary(im, op, left, right);
	if (op != IR_REM)
		require_integer(im, &left);
	left = coerce(im, left, REPR_F64);
	right = coerce(im, right, REPR_F64);
	return coerce(im, call_helper(im, HELPER_remainder, IR_F64, left, right), repr);
}

void import_divide(struct importer *im, const struct il_instruction *il)
{
	enum ir_op op = il->parameter;
	struct value right = pop(im), left = pop(im);

	unify(im, &left, &right);
	if (ir_is_float(left.type)) {
		push(im, divide_floats(im, op, left, right));
		return;
	}
	struct value zero = constant_value(left.type, 0);
	left = evaluated(im, left);
	right = evaluated(im, right);
	throw_if(im, COND_EQ, right, zero, HELPER_throw_divide_by_zero);
	if ((op == IR_DIV || op == IR_REM) && (!is_constant(&right) || right.constant == -1)) {
		struct value lowest = constant_value(left.type, left.type == IR_I32 ? INT32_MIN : INT64_MIN);
		struct value above_lowest = binary(im, IR_XOR, left, lowest);
		struct value not_minus_one = binary(im, IR_ADD, right, constant_value(left.type, 1));

		throw_if(im, COND_EQ, binary(im, IR_OR, above_lowest, not_minus_one), zero,
		         HELPER_throw_overflow);
	}
	push(im, is_zero(&right) ? zero : binary(im, op, left, right));
}

static struct value pop_number(struct importer *im)
{
	struct value value = pop(im);

	unify(im, &value, &value);
	return value;
}

void import_unary(struct importer *im, const struct il_instruction *il)
{
	struct value operand = pop_number(im);

	if (il->parameter == IR_NOT)
		require_integer(im, &operand);
	push(im, unary(im, il->parameter, operand.type, operand));
}

void import_compare(struct importer *im, const struct il_instruction *il)
{
	struct value right = pop(im), left = pop(im);

	unify(im, &left, &right);
	push(im, compare(im, il->parameter, left, right));
}

static void check_range(struct importer *im, struct value value, unsigned conversion)
{
	unsigned from_bits = value.type == IR_I32 ? 32 : 64, to_bits = 8 * (conversion & CONVERT_SIZE);
	unsigned magnitude_bits = conversion & CONVERT_TO_UNSIGNED ? to_bits : to_bits - 1;

	if (!(conversion & (CONVERT_FROM_UNSIGNED | CONVERT_TO_UNSIGNED))) {
		if (to_bits >= from_bits)
			return;
		/* Shifts the signed range so that it starts at zero. */
		value = binary(im, IR_ADD, value, constant_value(value.type, INT64_C(1) << magnitude_bits));
		magnitude_bits++;
	} else if (!(conversion & CONVERT_FROM_UNSIGNED) && magnitude_bits >= from_bits) {
		magnitude_bits = from_bits - 1;
	}
	if (magnitude_bits < from_bits)
		throw_if(im, COND_UGT, value,
		         constant_value(value.type, (int64_t)((UINT64_C(1) << magnitude_bits) - 1)),
		         HELPER_throw_overflow);
}

static struct value float_to_integer(struct importer *im, struct value value, unsigned conversion)
{
	unsigned size = conversion & CONVERT_SIZE;
	bool is_unsigned = conversion & CONVERT_TO_UNSIGNED;
	enum helper helper = HELPER_double_to_unsigned;

	if (conversion & CONVERT_CHECKED)
		helper = is_unsigned && size == 8 ? HELPER_double_to_unsigned_checked
		                                  : HELPER_double_to_signed_checked;
	else if (!is_unsigned || size < 8)
		return unary(im, IR_FLOAT_TO_INT, size == 8 || (size == 4 && is_unsigned) ? IR_I64 : IR_I32,
		             value);
	value = coerce(im, value, REPR_F64);
	return call_helper(im, helper, IR_I64, value);
}

void import_convert(struct importer *im, const struct il_instruction *il)
{
	unsigned conversion = il->parameter, size = conversion & CONVERT_SIZE;
	bool to_unsigned = conversion & CONVERT_TO_UNSIGNED;
	struct value value = pop_number(im);

	if (ir_is_float(value.type)) {
		value = float_to_integer(im, value, conversion);
		conversion &= size == 8 ? ~(unsigned)CONVERT_CHECKED : ~(unsigned)CONVERT_FROM_UNSIGNED;
	}
	if (conversion & CONVERT_CHECKED) {
		value = evaluated(im, value);
		check_range(im, value, conversion);
	}
	if (size == 8 && value.type == IR_I32 && (to_unsigned || conversion & CONVERT_FROM_UNSIGNED))
		value = unary(im, IR_ZERO_EXTEND, IR_I64, value);
	else if (size >= 4)
		value = coerce(im, value, size == 8 ? REPR_I64 : REPR_I32);
	else
		value = coerce(im, value, (size == 1 ? REPR_I8 : REPR_I16) + to_unsigned);
	value.class = 0;
	value.flags &= VALUE_IS_ACCESSIBLE;
	value.alias = ALIAS_ANY;
	push(im, value);
}

void import_convert_to_float(struct importer *im, const struct il_instruction *il)
{
	enum ir_type type = (il->parameter & CONVERT_SIZE) == 4 ? IR_F32 : IR_F64;
	struct value value = pop_number(im);

	if (ir_is_float(value.type))
		value = coerce(im, value, ir_repr_of(type));
	else if (!(il->parameter & CONVERT_FROM_UNSIGNED))
		value = unary(im, IR_INT_TO_FLOAT, type, value);
	else if (value.type == IR_I32)
		value = unary(im, IR_INT_TO_FLOAT, type, unary(im, IR_ZERO_EXTEND, IR_I64, value));
	else
		value = call_helper(im, HELPER_unsigned_to_double, IR_F64, value);
	push(im, value);
}

void import_check_finite(struct importer *im, const struct il_instruction *il)
{
	struct value value = evaluated(im, pop(im));

	(void)il;
	if (!ir_is_float(value.type))
		importer_reject(im, "ckfinite needs a float");
	int64_t largest = fold_float_bits(value.type, value.type == IR_F32 ? FLT_MAX : DBL_MAX);
	throw_if(im, COND_UGT, unary(im, IR_ABS, value.type, value), constant_value(value.type, largest),
	         HELPER_throw_not_finite);
	push(im, value);
}
