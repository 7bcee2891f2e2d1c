#include "jitcore/compiler/fold.h"

#include <math.h>

union float_bits {
	int32_t i32;
	int64_t i64;
	float f32;
	double f64;
};

static double float_value(enum ir_type type, int64_t bits)
{
	return type == IR_F32 ? (union float_bits){.i32 = (int32_t)bits}.f32
	                      : (union float_bits){.i64 = bits}.f64;
}

int64_t fold_float_bits(enum ir_type type, double value)
{
	return type == IR_F32 ? (union float_bits){.f32 = (float)value}.i32
	                      : (union float_bits){.f64 = value}.i64;
}

static int64_t wrapped(enum ir_type type, uint64_t value)
{
	return type == IR_I32 ? (int32_t)value : (int64_t)value;
}

static uint64_t as_unsigned(enum ir_type type, int64_t value)
{
	return type == IR_I32 ? (uint32_t)value : (uint64_t)value;
}

bool fold_binary(enum ir_op op, enum ir_type type, int64_t left, int64_t right, int64_t *result)
{
	uint64_t a = as_unsigned(type, left), b = as_unsigned(type, right), value;
	unsigned shift = right & (type == IR_I32 ? 31 : 63);

	if (!ir_is_integer(type) || (op >= IR_DIV && op <= IR_UREM && (right == 0 || right == -1)))
		return false;
	switch (op) {
	case IR_ADD:
		value = a + b;
		break;
	case IR_SUB:
		value = a - b;
		break;
	case IR_MUL:
		value = a * b;
		break;
	case IR_AND:
		value = a & b;
		break;
	case IR_OR:
		value = a | b;
		break;
	case IR_XOR:
		value = a ^ b;
		break;
	case IR_SHL:
		value = a << shift;
		break;
	case IR_SHR:
		value = a >> shift;
		break;
	case IR_SAR:
		value = left >> shift;
		break;
	case IR_DIV:
		value = left / right;
		break;
	case IR_UDIV:
		value = a / b;
		break;
	case IR_REM:
		value = left % right;
		break;
	case IR_UREM:
		value = a % b;
		break;
	default:
		return false;
	}
	*result = wrapped(type, value);
	return true;
}

static int64_t narrowed(enum repr repr, int64_t value)
{
	unsigned unused_bits = 64 - 8 * repr_size(repr);
	uint64_t top = (uint64_t)value << unused_bits;

	return repr == REPR_I8 || repr == REPR_I16 ? (int64_t)top >> unused_bits
	                                           : (int64_t)(top >> unused_bits);
}

bool fold_unary(enum ir_op op, enum ir_type from, enum ir_type to, enum repr variant, int64_t operand,
                int64_t *result)
{
	switch (op) {
	case IR_NEG:
		*result = ir_is_float(to) ? fold_float_bits(to, -float_value(from, operand))
		                          : wrapped(to, -(uint64_t)operand);
		return true;
	case IR_NOT:
		*result = ~operand;
		return true;
	case IR_NARROW:
		*result = narrowed(variant, operand);
		return true;
	case IR_MOVE:
	case IR_SIGN_EXTEND:
		*result = operand;
		return true;
	case IR_ZERO_EXTEND:
		*result = (uint32_t)operand;
		return true;
	case IR_TRUNCATE:
		*result = (int32_t)operand;
		return true;
	case IR_INT_TO_FLOAT:
		*result = fold_float_bits(to, to == IR_F32 ? (float)operand : (double)operand);
		return true;
	case IR_FLOAT_TO_FLOAT:
		*result = fold_float_bits(to, float_value(from, operand));
		return true;
	default:
		return false;
	}
}

bool fold_condition(enum condition condition, enum ir_type type, int64_t left, int64_t right)
{
	bool is_u_form = condition >= COND_ULT, less, equal;

	if (ir_is_float(type)) {
		double a = float_value(type, left), b = float_value(type, right);

		if (isunordered(a, b))
			return is_u_form || condition == COND_NE;
		less = a < b;
		equal = a == b;
	} else {
		less = is_u_form ? as_unsigned(type, left) < as_unsigned(type, right) : left < right;
		equal = left == right;
	}
	switch (is_u_form ? condition - (COND_ULT - COND_LT) : condition) {
	case COND_EQ:
		return equal;
	case COND_NE:
		return !equal;
	case COND_LT:
		return less;
	case COND_GE:
		return !less;
	case COND_LE:
		return less || equal;
	default:
		return !less && !equal;
	}
}
