/* Which types convert to which, ECMA-335 I.8.7. Takes no lock once the types are loaded. */
#include "jitcore/types/loader.h"

/* Deciding variance can recurse without end, so each question gets a budget of steps. */
enum { MAX_STEPS = 1024 };

struct inquiry {
	unsigned steps;
	struct error ignored; /* here, and not in each frame */
};

static bool is_assignable(struct type *from, struct type *to, struct inquiry *inquiry);

static bool is_known_reference(struct type *type, struct inquiry *inquiry)
{
	if (!type_is_parameter(type))
		return type_is_reference(type);
	if (type_parameter_flags(type) & GENERIC_REFERENCE_CONSTRAINT)
		return true;
	return type_load(type, &inquiry->ignored) && type->parent->kind != TYPE_OBJECT &&
	       type->parent != loader_types[LOADER_VALUE_TYPE] && type->parent != loader_types[LOADER_ENUM] &&
	       is_known_reference(type->parent, inquiry);
}

static bool converts_by_reference(struct type *from, struct type *to, struct inquiry *inquiry)
{
	return from == to || (is_known_reference(from, inquiry) && ++inquiry->steps < MAX_STEPS &&
	                      is_assignable(from, to, inquiry));
}

/* An enum counts as its integer, and an unsigned or native integer as the signed one of its size. */
static struct type *reduce(struct type *type, struct inquiry *inquiry)
{
	if (type->is_enum && type_load(type, &inquiry->ignored))
		type = type->underlying;
	switch (type->kind) {
	case TYPE_U1:
	case TYPE_U2:
	case TYPE_U4:
	case TYPE_U8:
		return type_primitive(type->kind - 1);
	case TYPE_I:
	case TYPE_U:
		return type_primitive(sizeof(void *) == 8 ? TYPE_I8 : TYPE_I4);
	default:
		return type;
	}
}

static bool elements_convert(struct type *from, struct type *to, struct inquiry *inquiry)
{
	return from->is_value_type ? reduce(from, inquiry) == reduce(to, inquiry)
	                           : converts_by_reference(from, to, inquiry);
}

static bool is_variant(struct type *from, struct type *to, struct inquiry *inquiry)
{
	if (from->definition != to->definition)
		return false;
	const struct image *image = &to->assembly->image;
	const struct type_list *sources = type_generic_arguments(from, &inquiry->ignored);
	const struct type_list *targets = type_generic_arguments(to, &inquiry->ignored);
	uint32_t first = image_find(image, GENERIC_PARAM_OWNER, to->token);
	for (unsigned index = 0; sources && targets && index < targets->count; index++) {
		struct type *source = sources->types[index], *target = targets->types[index];
		unsigned flags = image_cell(image, GENERIC_PARAM_FLAGS, first + index);
		if (source != target &&
		    !(flags & GENERIC_COVARIANT && converts_by_reference(source, target, inquiry)) &&
		    !(flags & GENERIC_CONTRAVARIANT && converts_by_reference(target, source, inquiry)))
			return false;
	}
	return sources && targets;
}

static bool implements(struct type *from, struct type *to, struct inquiry *inquiry)
{
	if (from->kind == TYPE_SZARRAY && type_is_vector_interface(to))
		return elements_convert(from->element, to->arguments->types[0], inquiry);
	const struct type_list *interfaces = type_interfaces(from, &inquiry->ignored);
	if (!interfaces)
		return false;
	for (unsigned index = 0; index < interfaces->count; index++)
		if (interfaces->types[index] == to)
			return true;
	for (unsigned index = 0; to->has_variance && index < interfaces->count; index++)
		if (is_variant(interfaces->types[index], to, inquiry))
			return true;
	return false;
}

static bool is_assignable(struct type *from, struct type *to, struct inquiry *inquiry)
{
	if (from == to)
		return true;
	if (!type_load(from, &inquiry->ignored) || !type_load(to, &inquiry->ignored))
		return false;
	if (to->has_variance && is_variant(from, to, inquiry))
		return true;
	if (to->is_interface)
		return implements(from, to, inquiry);
	if (type_is_array(to))
		return from->kind == to->kind && from->rank == to->rank &&
		       elements_convert(from->element, to->element, inquiry);
	if (from->is_interface)
		return to->kind == TYPE_OBJECT;
	while (from->depth > to->depth)
		from = from->parent;
	return from == to;
}

bool type_is_assignable(struct type *from, struct type *to)
{
	struct inquiry inquiry;

	inquiry.steps = 0;
	return is_assignable(from, to, &inquiry);
}

bool type_is_variant_of(struct type *from, struct type *to)
{
	struct inquiry inquiry;

	inquiry.steps = 0;
	return is_variant(from, to, &inquiry);
}
