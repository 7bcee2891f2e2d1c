/* Sizes, alignments and field offsets. */
#include "jitcore/types/loader.h"

#include <stdlib.h>

enum { MAX_ALIGN = 8, MAX_DATA_SIZE = 1 << 28 };

/* What a field needs. A static one has size 0. */
struct extent {
	uint32_t size;
	uint8_t align, repr;
	bool has_references;
};

static struct extent scalar(enum repr repr, bool is_reference)
{
	return (struct extent){repr_size(repr), repr == REPR_VOID ? 1 : (uint8_t)repr_size(repr), repr,
	                       is_reference};
}

static enum repr primitive_repr(enum type_kind kind)
{
	static const uint8_t reprs[] = {
	        [TYPE_VOID] = REPR_VOID, [TYPE_BOOLEAN] = REPR_U8, [TYPE_CHAR] = REPR_U16,
	        [TYPE_I1] = REPR_I8,     [TYPE_U1] = REPR_U8,      [TYPE_I2] = REPR_I16,
	        [TYPE_U2] = REPR_U16,    [TYPE_I4] = REPR_I32,     [TYPE_U4] = REPR_I32,
	        [TYPE_I8] = REPR_I64,    [TYPE_U8] = REPR_I64,     [TYPE_R4] = REPR_F32,
	        [TYPE_R8] = REPR_F64,
	};

	if (kind <= TYPE_R8)
		return reprs[kind];
	return kind == TYPE_VALUETYPE || kind == TYPE_TYPEDBYREF ? REPR_STRUCT : REPR_POINTER;
}

static void set_extent(struct type *type, struct extent extent)
{
	type->size = extent.size;
	type->align = extent.align;
	type->repr = extent.repr;
}

/* A reference's class is not looked up, so its assembly need not even be present. */
static bool measure_field(struct scope *scope, uint32_t row, struct extent *extent, struct error *error)
{
	struct blob signature = image_blob(&scope->assembly->image, FIELD_DEF_SIGNATURE, row),
	            ahead = signature;

	blob_u8(&ahead);
	skip_modifiers(&ahead);
	unsigned kind = blob_u8(&ahead);
	if (kind == ELEMENT_GENERIC_INSTANCE)
		kind = blob_u8(&ahead);
	if (kind == TYPE_CLASS || kind == TYPE_SZARRAY || kind == TYPE_ARRAY || kind == TYPE_POINTER) {
		*extent = scalar(REPR_POINTER, kind != TYPE_POINTER);
		return true;
	}
	struct type *type = read_field_type(scope, signature, error);
	if (!type)
		return false;
	if (!type->is_value_type) {
		*extent = scalar(REPR_POINTER, type_is_reference(type));
		return true;
	}
	if (!type_lay_out(type, error))
		return false;
	*extent = (struct extent){type->size, type->align, type->repr, type->has_references};
	return true;
}

static uint64_t align_up(uint64_t offset, unsigned align)
{
	return (offset + align - 1) & ~(uint64_t)(align - 1);
}

struct plan {
	struct type *type;
	struct row_range rows;
	struct extent *extents;
	uint32_t *offsets;
	uint64_t start, end;
	unsigned packing, align;
};

/* The collector sees only aligned references, so packing never moves one. */
static unsigned field_align(const struct plan *plan, const struct extent *extent)
{
	return extent->has_references || extent->align < plan->packing ? extent->align : plan->packing;
}

static void place_field(struct plan *plan, unsigned index, uint64_t offset)
{
	const struct extent *extent = &plan->extents[index];

	plan->offsets[index] = (uint32_t)offset;
	if (offset + extent->size > plan->end)
		plan->end = offset + extent->size;
	if (field_align(plan, extent) > plan->align)
		plan->align = field_align(plan, extent);
}

/* Places the fields whose alignment is among `aligns`, in the order of their declaration. */
static void place_in_order(struct plan *plan, unsigned aligns)
{
	for (unsigned index = 0; index < plan->rows.end - plan->rows.first; index++) {
		const struct extent *extent = &plan->extents[index];
		if (extent->size && extent->align & aligns)
			place_field(plan, index, align_up(plan->end, field_align(plan, extent)));
	}
}

static bool place_explicitly(struct plan *plan, struct error *error)
{
	const struct image *image = &plan->type->assembly->image;

	for (unsigned index = 0; index < plan->rows.end - plan->rows.first; index++) {
		if (!plan->extents[index].size)
			continue;
		uint32_t row = image_find(image, FIELD_LAYOUT_FIELD,
		                          make_token(TABLE_FIELD, plan->rows.first + index));
		uint64_t offset = plan->start + image_cell(image, FIELD_LAYOUT_OFFSET, row);
		if (!row || (plan->extents[index].has_references && offset % sizeof(void *)))
			return error_set(error, ERROR_TYPE_LOAD,
			                 "the field %s of %s has a missing or misaligned offset",
			                 image_string(image, FIELD_DEF_NAME, plan->rows.first + index),
			                 plan->type->name);
		place_field(plan, index, offset);
	}
	return true;
}

static bool place_fields(struct plan *plan, struct error *error)
{
	struct type *type = plan->type;
	const struct image *image = &type->assembly->image;
	bool is_fixed = type->attributes & (TYPE_ATTRIBUTE_SEQUENTIAL | TYPE_ATTRIBUTE_EXPLICIT);
	uint32_t layout = is_fixed ? image_find(image, CLASS_LAYOUT_PARENT, type->token) : 0;
	unsigned packing = image_cell(image, CLASS_LAYOUT_PACKING, layout);
	uint64_t declared_end = plan->start + image_cell(image, CLASS_LAYOUT_SIZE, layout);

	if (packing & (packing - 1))
		return bad_metadata(type->assembly, "packing of type", type->token, error);
	plan->packing = packing ? packing : MAX_ALIGN;
	if (type->attributes & TYPE_ATTRIBUTE_EXPLICIT) {
		if (!place_explicitly(plan, error))
			return false;
	} else if (is_fixed || type->assembly == assembly_corlib()) {
		/* The class library overlays some of its classes on others, such as RawData on arrays. */
		place_in_order(plan, ~0U);
	} else {
		for (unsigned align = MAX_ALIGN; align; align /= 2)
			place_in_order(plan, align);
	}
	if (declared_end > plan->start && declared_end >= plan->end && !type->has_references)
		plan->end = declared_end;
	else if (type->is_value_type)
		plan->end = align_up(declared_end > plan->end ? declared_end : plan->end, plan->align);
	if (plan->end > MAX_DATA_SIZE)
		return error_set(error, ERROR_TYPE_LOAD, "%s is larger than %d bytes", type->name,
		                 MAX_DATA_SIZE);
	return true;
}

static bool follow_plan(struct plan *plan, struct error *error)
{
	struct type *type = plan->type;
	const struct image *image = &type->assembly->image;
	const struct extent *last = NULL;
	unsigned instance_count = 0;
	struct scope scope;

	if (!scope_of_type(&scope, type, error))
		return false;
	for (uint32_t row = plan->rows.first; row < plan->rows.end; row++) {
		struct extent *extent = &plan->extents[row - plan->rows.first];
		if (image_cell(image, FIELD_DEF_FLAGS, row) & FIELD_ATTRIBUTE_STATIC)
			continue;
		if (!measure_field(&scope, row, extent, error))
			return false;
		type->has_references |= extent->has_references;
		last = extent;
		instance_count++;
	}
	if (instance_count) {
		plan->offsets = types_alloc((plan->rows.end - plan->rows.first) * sizeof(uint32_t), error);
		if (!plan->offsets)
			return false;
	}
	if (!place_fields(plan, error))
		return false;
	type->field_offsets = plan->offsets;
	type->data_size = (uint32_t)plan->end;
	if (type->is_value_type) {
		type->data_size += !type->data_size;
		bool is_one_field = instance_count == 1 && last->size == type->data_size;
		set_extent(type, (struct extent){.size = type->data_size,
		                                 .align = (uint8_t)plan->align,
		                                 .repr = is_one_field ? last->repr : REPR_STRUCT});
	}
	return true;
}

static bool lay_out_fields(struct type *type, struct error *error)
{
	struct plan plan = {.type = type, .rows = type_field_rows(type), .align = 1};
	unsigned count = plan.rows.end - plan.rows.first;

	if (type->parent && !type->is_value_type) {
		if (!type_lay_out(type->parent, error))
			return false;
		plan.start = plan.end = type->parent->data_size;
		type->has_references = type->parent->has_references;
	}
	plan.extents = calloc(count + 1, sizeof(*plan.extents));
	if (!plan.extents)
		return error_set(error, ERROR_OUT_OF_MEMORY, "out of memory while loading types");
	bool is_done = follow_plan(&plan, error);
	free(plan.extents);
	for (unsigned index = 0; is_done && type->fields && plan.offsets && index < count; index++)
		if (type->fields[index])
			type->fields[index]->offset = plan.offsets[index];
	return is_done;
}

static bool lay_out(struct type *type, struct error *error)
{
	enum repr repr = primitive_repr(type->underlying->kind);

	if (repr != REPR_STRUCT)
		set_extent(type, scalar(repr, false));
	if (type->is_value_type && repr != REPR_STRUCT) {
		type->data_size = type->size;
		return true;
	}
	if (type->is_value_type)
		type->is_byref_like =
		        type->kind == TYPE_TYPEDBYREF ||
		        image_find_attribute(&type->assembly->image, type->token,
		                             "System.Runtime.CompilerServices", "IsByRefLikeAttribute");
	return !type_has_definition(type) || lay_out_fields(type, error);
}

bool type_lay_out(struct type *type, struct error *error)
{
	return LOAD_ACQUIRE(type->stage) == STAGE_LAID_OUT ||
	       (type_load(type, error) && type_advance(type, STAGE_LAID_OUT, lay_out, error));
}
