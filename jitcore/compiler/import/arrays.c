/* Vectors. Other arrays are reached through methods that the runtime supplies. */
#include "jitcore/compiler/import/importer.h"

static struct value load_length(struct importer *im, struct value object, uint32_t offset)
{
	return load(im, member(object, offset, ALIAS_IMMUTABLE), REPR_I32);
}

/* An element, as the object plus `index` << `scale` plus a constant. */
struct element {
	struct value address;
	vreg index;
	uint8_t scale;
};

static struct element check_element(struct importer *im, struct value object, struct value index,
                                    uint32_t length_offset, uint32_t data_offset, uint32_t size)
{
	if (!ir_is_integer(index.type))
		importer_reject(im, "an array index is not an integer");
	/* A constant object goes into a vreg too, so that an index can be added to it. */
	object.base = to_vreg(im, &object);
	object.constant = object.slot = 0;
	index = evaluated(im, index);
	struct value length = load_length(im, object, length_offset);
	if (index.type == IR_I64)
		length = unary(im, IR_ZERO_EXTEND, IR_I64, length);
	throw_if(im, COND_UGE, index, length, HELPER_throw_index_out_of_range);
	object.flags |= VALUE_IS_ACCESSIBLE;

	struct element element = {.address = member(object, data_offset, ALIAS_ELEMENT)};
	if (is_constant(&index) && (uint64_t)index.constant < INT32_MAX / size) {
		element.address.constant += index.constant * size;
		return element;
	}
	element.scale = (uint8_t)__builtin_ctz(size | 8);
	if (size >> element.scale != 1) {
		if (index.type != IR_POINTER)
			index = unary(im, IR_POINTER == IR_I64 ? IR_ZERO_EXTEND : IR_TRUNCATE, IR_POINTER,
			              index);
		index = binary(im, IR_MUL, index, pointer_constant(size >> element.scale));
	} else if (index.type > IR_POINTER) {
		index = coerce(im, index, REPR_POINTER);
	}
	element.index = to_vreg(im, &index);
	return element;
}

static struct element pop_element(struct importer *im, uint32_t size)
{
	struct value index = pop(im);

	return check_element(im, pop_pointer(im), index, ARRAY_LENGTH_OFFSET, ARRAY_DATA_OFFSET, size);
}

static struct ins *indexed(struct ins *access, const struct element *element)
{
	access->in[1] = element->index;
	access->scale = element->scale;
	return access;
}

static struct value element_address(struct importer *im, const struct element *element)
{
	if (!element->index)
		return element->address;
	struct ins *ins = indexed(emit_access(im, IR_ADDRESS, REPR_POINTER, element->address), element);
	struct value address = define(im, ins, IR_POINTER);
	ins->flags = ins->alias = 0;
	address.flags = VALUE_IS_ACCESSIBLE;
	address.alias = ALIAS_ELEMENT;
	return address;
}

static struct value load_element(struct importer *im, const struct element *element, enum repr repr)
{
	struct value value = load(im, element->address, repr);

	indexed(im->block->last, element);
	return value;
}

struct value load_indexed(struct importer *im, struct value object, struct value index,
                          uint32_t length_offset, uint32_t data_offset, enum repr repr)
{
	struct element element =
	        check_element(im, object, index, length_offset, data_offset, repr_size(repr));

	element.address.alias = ALIAS_ANY;
	return load_element(im, &element, repr);
}

struct value array_position(struct importer *im, struct value array, const struct value *indices,
                            uint32_t rank)
{
	struct value bounds = load(im, member(array, ARRAY_BOUNDS_OFFSET, ALIAS_IMMUTABLE), REPR_POINTER),
	             position = {0};

	bounds.flags = VALUE_IS_ACCESSIBLE;
	for (uint32_t i = 0; i < rank; i++) {
		struct value length = evaluated(im, load_length(im, bounds, 8 * i));
		struct value lower = load(im, member(bounds, 8 * i + 4, ALIAS_LOWER_BOUND), REPR_I32);

		struct value index = evaluated(im, binary(im, IR_SUB, indices[i], lower));
		throw_if(im, COND_UGE, index, length, HELPER_throw_index_out_of_range);
		position = i ? binary(im, IR_ADD, binary(im, IR_MUL, position, length), index) : index;
	}
	return position;
}

static struct type_info element_type(struct importer *im, const struct il_instruction *il)
{
	if (il->parameter == ELEMENT_BY_TOKEN)
		return type_of_token(im, il);
	if (il->parameter == ELEMENT_REFERENCE)
		return (struct type_info){
		        .size = sizeof(void *), .repr = REPR_POINTER, .flags = TYPE_IS_REFERENCE};
	return (struct type_info){.size = repr_size(il->parameter), .repr = il->parameter};
}

void import_load_element(struct importer *im, const struct il_instruction *il)
{
	struct type_info type = element_type(im, il);
	struct element element = pop_element(im, type.size);

	if (type.repr == REPR_STRUCT)
		push(im, struct_at(element_address(im, &element), &type));
	else
		push(im, described(load_element(im, &element, type.repr), &type));
}

/* Arrays are covariant, so a reference is checked against the array's own element class. */
static void store_reference(struct importer *im, struct value value)
{
	struct value index = evaluated(im, pop(im)), array = evaluated(im, pop_pointer(im));

	value = evaluated(im, coerce(im, value, REPR_POINTER));
	before_side_effect(im);
	if (!im->unit->is_optimizing) {
		index = coerce(im, index, REPR_POINTER);
		call_helper(im, HELPER_store_element, IR_VOID, array, index, value);
		return;
	}
	struct element element =
	        check_element(im, array, index, ARRAY_LENGTH_OFFSET, ARRAY_DATA_OFFSET, sizeof(void *));
	struct block *fits = new_block(im), *done = new_block(im);
	array.flags |= VALUE_IS_ACCESSIBLE;
	branch_to(im, COND_EQ, value, pointer_constant(0), fits);
	struct value wanted = vtable_member(im, load_vtable(im, array), im->unit->layout->vtable_element);
	struct value found = evaluated(im, load_vtable(im, value));
	wanted = evaluated(im, wanted);
	branch_to(im, COND_EQ, found, wanted, fits);
	im->block->weight /= 2;
	branch_to(im, COND_EQ, wanted, constant_value(IR_I32, im->unit->layout->object_vtable), fits);
	im->block->weight /= 2;
	struct block *asks = new_cold_block(im);
	recall_cast(im, found, wanted, fits, asks);
	jump_to(im, asks);
	begin_block(im, asks);

	index = coerce(im, index, REPR_POINTER);
	call_helper(im, HELPER_store_element, IR_VOID, array, index, value);
	jump_to(im, done);
	begin_block(im, fits);
	note_publication(indexed(store(im, element.address, REPR_POINTER, value), &element),
	                 TYPE_IS_REFERENCE);
	jump_to(im, done);
	begin_block(im, done);
}

void import_store_element(struct importer *im, const struct il_instruction *il)
{
	struct type_info type = element_type(im, il);
	struct value value = pop(im);
	bool is_null = is_constant(&value) && !value.constant;

	if (type.flags & TYPE_IS_REFERENCE && !(type.flags & TYPE_IS_FINAL) && !is_null) {
		store_reference(im, value);
		return;
	}
	struct element element = pop_element(im, type.size);
	before_side_effect(im);
	if (type.repr == REPR_STRUCT)
		store_typed(im, element_address(im, &element), &type, value);
	else
		note_publication(indexed(store(im, element.address, type.repr, value), &element), type.flags);
}

void import_element_address(struct importer *im, const struct il_instruction *il)
{
	struct type_info type = type_of_token(im, il);
	struct element element = pop_element(im, type.size);

	if (type.flags & TYPE_IS_REFERENCE && !(type.flags & TYPE_IS_FINAL) &&
	    !(im->prefixes & PREFIX_READ_ONLY)) {
		struct value wanted = constant_value(IR_I32, class_of(im, type.type).vtable);
		struct value array = displaced(element.address, -element.address.constant);

		throw_if(im, COND_NE,
		         vtable_member(im, load_vtable(im, array), im->unit->layout->vtable_element), wanted,
		         HELPER_throw_array_type_mismatch);
	}
	push(im, element_address(im, &element));
}

void import_length(struct importer *im, const struct il_instruction *il)
{
	struct value length = load_length(im, pop_pointer(im), ARRAY_LENGTH_OFFSET);

	(void)il;
	push(im, IR_POINTER == IR_I64 ? unary(im, IR_ZERO_EXTEND, IR_I64, length) : length);
}

void import_new_vector(struct importer *im, const struct il_instruction *il)
{
	struct question question = {
	        .subject = type_of_token(im, il).type, .token = UINT32_MAX, .variant = true};
	struct value length = pop_pointer(im);
	struct class_answer class;

	if (is_constant(&length) && (uint64_t)length.constant < INT32_MAX)
		question.token = (uint32_t)length.constant;
	require(im, ask_class(im->unit, question, &class));
	struct value array = allocate(im, &class, &length);
	array.flags = VALUE_IS_ACCESSIBLE | VALUE_IS_NOT_NULL;
	push(im, array);
}
