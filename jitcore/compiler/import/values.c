/* The values on the IL stack, and putting them into vregs. */
#include "jitcore/compiler/import/importer.h"

vreg compute(struct importer *im, const struct value *value)
{
	enum ir_type type = value->type == IR_STRUCT ? IR_POINTER : value->type;
	struct ins *ins = emit(im, value->slot ? IR_ADDRESS : value->base ? IR_ADD : IR_CONSTANT, type);

	ins->in[0] = value->base;
	if (value->slot) {
		ins->slot = value->slot;
		ins->offset = (int32_t)value->constant;
	} else {
		ins->constant = value->constant;
	}
	return define(im, ins, type).base;
}

struct value evaluated(struct importer *im, struct value value)
{
	if (value.base && value.constant) {
		value.base = compute(im, &value);
		value.constant = 0;
		/* ALIAS_FIELD speaks of offsets from the object, which is no longer the base. */
		if (value.alias == ALIAS_FIELD)
			value.alias = ALIAS_ANY;
	}
	if (value.base)
		im->unit->vregs[value.base].is_shared = true;
	return value;
}

struct value snapshot(struct importer *im, struct value value)
{
	if (value.base) {
		enum ir_type type = im->unit->vregs[value.base].type;
		struct ins *move = emit(im, IR_MOVE, type);

		move->in[0] = value.base;
		value.base = define(im, move, type).base;
	}
	return value;
}

struct ins *sole_definition(struct importer *im, const struct value *value)
{
	struct ins *last = im->block->last;

	if (!last || !value->base || last->result != value->base || value->constant)
		return NULL;
	const struct vreg_info *info = &im->unit->vregs[value->base];
	return info->is_variable || info->is_shared ? NULL : last;
}

void assign(struct importer *im, vreg target, const struct value *value)
{
	if (!value->base || value->constant)
		compute(im, value);
	else if (!sole_definition(im, value))
		emit(im, IR_MOVE, value->type)->in[0] = value->base;
	im->block->last->result = target;
}

struct value coerce(struct importer *im, struct value value, enum repr repr)
{
	enum ir_type type = ir_type_of(repr);

	if (value.type != type) {
		if (ir_is_integer(type) && ir_is_integer(value.type))
			value = unary(im, type == IR_I64 ? IR_SIGN_EXTEND : IR_TRUNCATE, type, value);
		else if (ir_is_float(type) && ir_is_float(value.type))
			value = unary(im, IR_FLOAT_TO_FLOAT, type, value);
		else
			importer_reject(im, "a value of the wrong type is on the stack");
	}
	return repr < REPR_I32 ? narrow(im, value, repr) : value;
}

struct value coerce_to_type(struct importer *im, struct value value, const struct type_info *type)
{
	if (value.type == IR_STRUCT && value.size != type->size)
		importer_reject(im, "a struct of the wrong type is on the stack");
	return coerce(im, value, type->repr);
}

struct value described(struct value value, const struct type_info *type)
{
	if (value.flags & (VALUE_IS_EXACT | VALUE_IS_TYPE_HANDLE | VALUE_IS_TYPE_OBJECT))
		return value;
	value.class = type->type;
	value.flags &= ~VALUE_IS_OBJECT;
	if (type->flags & TYPE_IS_REFERENCE)
		value.flags |= VALUE_IS_OBJECT | (type->flags & TYPE_IS_FINAL ? VALUE_IS_EXACT : 0);
	if (type->repr < REPR_I32)
		value.range = type->repr;
	return value;
}

struct value pop_pointer(struct importer *im)
{
	return coerce(im, pop(im), REPR_POINTER);
}

struct type_info type_of_token(struct importer *im, const struct il_instruction *il)
{
	struct type_info type;

	require(im, ask_type(im->unit, about_token(im, il), &type));
	if (type.repr == REPR_VOID)
		importer_reject(im, "void is used as a value's type");
	return type;
}

void import_duplicate(struct importer *im, const struct il_instruction *il)
{
	struct value value = pop(im);

	(void)il;
	if (value.base)
		im->unit->vregs[value.base].is_shared = true;
	value.flags &= ~VALUE_IS_OWNED;
	push(im, value);
	push(im, value);
}

void import_discard(struct importer *im, const struct il_instruction *il)
{
	(void)il;
	pop(im);
}

void import_constant(struct importer *im, const struct il_instruction *il)
{
	push(im, constant_value(il->parameter, il->operand));
}

void import_null(struct importer *im, const struct il_instruction *il)
{
	(void)il;
	push(im, pointer_constant(0));
}

void import_size_of(struct importer *im, const struct il_instruction *il)
{
	push(im, constant_value(IR_I32, type_of_token(im, il).size));
}
