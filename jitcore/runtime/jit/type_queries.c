/* Queries about types, fields and constants. */
#include "jitcore/compiler/fold.h"
#include "jitcore/runtime/heap.h"
#include "jitcore/runtime/jit/host.h"

#include <string.h>

_Static_assert(sizeof(struct object) == OBJECT_HEADER_SIZE &&
                       offsetof(struct string, length) == STRING_LENGTH_OFFSET &&
                       offsetof(struct string, chars) == STRING_CHARS_OFFSET &&
                       offsetof(struct array, length) == ARRAY_LENGTH_OFFSET &&
                       offsetof(struct array, data) == ARRAY_DATA_OFFSET,
               "compiled code and C must agree on the layout of objects");

enum { MAX_LEAVES = 8 };

static bool is_array(const struct type *type)
{
	return type->kind == TYPE_SZARRAY || type->kind == TYPE_ARRAY;
}

static bool is_final(const struct type *type)
{
	return type->attributes & TYPE_ATTRIBUTE_SEALED && !is_array(type) &&
	       !(type->is_delegate && type->arguments);
}

bool describe_type(struct host *host, struct type *type, struct type_info *info)
{
	if (type->is_open)
		return error_set(&host->error, ERROR_INVALID_PROGRAM,
		                 "The generic type %s is used without arguments.", type->name);
	if (!type->is_value_type) {
		/* A class is not loaded until something of it is needed. */
		uint16_t flags = !type_is_reference(type)
		                         ? 0
		                         : TYPE_IS_REFERENCE | (is_final(type) ? TYPE_IS_FINAL : 0);

		*info = (struct type_info){to_handle(type), sizeof(void *),
		                           type->kind == TYPE_VOID ? REPR_VOID : REPR_POINTER, sizeof(void *),
		                           flags};
		return true;
	}
	if (!type_lay_out(type, &host->error))
		return false;
	*info = (struct type_info){to_handle(type), type->size, type->repr, type->align, TYPE_IS_VALUE};
	if (type->is_nullable)
		info->flags |= TYPE_IS_NULLABLE;
	if (type->has_references)
		info->flags |= TYPE_HOLDS_REFERENCES;
	return true;
}

bool describe_types(struct host *host, struct type *const *types, unsigned count, struct type_info *infos)
{
	for (unsigned i = 0; i < count; i++)
		if (!describe_type(host, types[i], &infos[i]))
			return false;
	return true;
}

bool describe_guard(struct host *host, struct type *type, struct class_guard *guard)
{
	struct vtable *vtable = type->vtable;

	if (!vtable && !type_class_constructor(type))
		return true;
	if (!vtable && !(vtable = vtable_of(type, &host->error)))
		return false;
	if (!vtable->is_initialized)
		guard->vtable = to_low(vtable);
	return true;
}

bool answer_type(struct host *host, const struct question *question, struct type_info *answer)
{
	struct token_target target = {.type = from_handle(question->other)};

	return (target.type || host_resolve_token(host, question, TARGET_TYPE, &target)) &&
	       describe_type(host, target.type, answer);
}

/* No object is a Nullable<T>: a box holds the T. */
static struct type *boxed_class(struct type *type)
{
	return type->is_nullable && type->arguments ? type->arguments->types[0] : type;
}

bool answer_class(struct host *host, const struct question *question, struct class_answer *answer)
{
	struct type *type = from_handle(question->subject);

	type = question->variant ? type_vector_of(type, &host->error) : boxed_class(type);
	struct vtable *vtable = type ? vtable_of(type, &host->error) : NULL;
	if (!vtable)
		return false;
	answer->vtable = to_low(vtable);

	answer->depth = type->depth;
	answer->free_list = vtable->free_list;
	if (question->variant) {
		uint64_t size =
		        offsetof(struct array, data) + (uint64_t)question->token * vtable->instance_size;

		answer->free_list =
		        size < INT32_MAX ? (uint8_t)heap_free_list((size_t)size, vtable->is_scanned) : 0;
	}
	answer->is_ancestor_test_enough = !type->is_interface && !is_array(type) && !type->has_variance &&
	                                  (type->depth < VTABLE_ANCESTORS || is_final(type));
	return true;
}

/* Returns false if the fields cannot be listed. */
static bool add_leaves(struct host *host, struct type *type, uint32_t base, struct leaf *leaves,
                       unsigned *count)
{
	uint32_t end = 0;

	if (type->attributes & TYPE_ATTRIBUTE_EXPLICIT)
		return false;
	for (unsigned i = 0, fields = type_field_count(type); i < fields; i++) {
		struct field *field = type_field_at(type, i, &host->error);
		struct type_info info;

		if (field && field->attributes & FIELD_ATTRIBUTE_STATIC)
			continue;
		if (!field || *count == MAX_LEAVES || !describe_type(host, field->type, &info))
			return false;
		if (info.repr != REPR_STRUCT)
			leaves[(*count)++] = (struct leaf){base + field->offset, info.repr};
		else if (!add_leaves(host, field->type, base + field->offset, leaves, count))
			return false;
		if (field->offset + info.size > end)
			end = field->offset + info.size;
	}
	/* Room beyond the fields and their padding is a fixed buffer. */
	return end + type->align > type->size;
}

bool answer_leaves(struct host *host, const struct question *question, struct leaves_answer *answer)
{
	struct leaf *leaves = host_take(host, MAX_LEAVES * sizeof(*leaves));
	unsigned count = 0;

	if (leaves && question->subject &&
	    add_leaves(host, from_handle(question->subject), 0, leaves, &count))
		answer->leaves = (struct span){leaves, count * sizeof(*leaves)};
	return leaves != NULL;
}

static void read_constant(struct field_answer *answer)
{
	enum repr repr = answer->type.repr;

	memcpy(&answer->constant, from_handle(answer->place), repr_size(repr));
	if (repr < REPR_I32)
		fold_unary(IR_NARROW, IR_I32, IR_I32, repr, answer->constant, &answer->constant);
	if (answer->type.flags & TYPE_IS_REFERENCE && answer->constant)
		answer->constant_class = to_handle(object_type(from_handle((handle)answer->constant)));
	answer->is_constant = true;
}

bool answer_field(struct host *host, const struct question *question, struct field_answer *answer)
{
	struct token_target target;

	if (!host_resolve_token(host, question, TARGET_FIELD, &target) ||
	    !describe_type(host, target.field->type, &answer->type))
		return false;
	struct field *field = target.field;
	if (field->attributes & FIELD_ATTRIBUTE_LITERAL || answer->type.repr == REPR_VOID)
		return error_set(&host->error, ERROR_MISSING_FIELD, "The field %s has no storage.",
		                 field->name);
	answer->field = to_handle(field);
	answer->owner = to_handle(field->owner);
	if (!(field->attributes & FIELD_ATTRIBUTE_STATIC)) {
		if (!type_lay_out(field->owner, &host->error))
			return false;
		answer->is_in_value_type = field->owner->is_value_type;
		answer->place = field->offset + (answer->is_in_value_type ? 0 : sizeof(struct object));
		return true;
	}
	answer->is_static = true;
	answer->is_thread_static = field_is_thread_static(field);
	if (!describe_guard(host, field->owner, &answer->guard))
		return false;
	if (answer->is_thread_static) {
		answer->place = thread_static_number(field);
		return true;
	}
	answer->place = to_handle(static_field_address(field, &host->error));
	if (answer->place && host->is_optimizing && field->attributes & FIELD_ATTRIBUTE_INIT_ONLY &&
	    !answer->guard.vtable && answer->type.repr != REPR_STRUCT && type_class_constructor(field->owner))
		read_constant(answer);
	return answer->place != 0;
}

bool answer_token(struct host *host, const struct question *question, struct token_answer *answer)
{
	struct token_target target;

	if (!method_resolve_token(from_handle(question->subject), question->token, &target, &host->error))
		return false;
	if (target.kind > TARGET_FIELD)
		return error_set(&host->error, ERROR_BAD_IMAGE, "ldtoken names no type, method or field.");
	answer->value = to_handle(target.type);
	answer->is_type = target.kind == TARGET_TYPE;
	return true;
}

bool answer_string(struct host *host, const struct question *question, struct object_answer *answer)
{
	struct token_target target;

	if (!method_resolve_token(from_handle(question->subject), question->token, &target, &host->error))
		return false;
	if (target.kind == TARGET_TEXT)
		target.object = (struct object *)string_intern_utf16(target.text.utf16, target.text.length,
		                                                     &host->error);
	else if (target.kind != TARGET_OBJECT)
		return error_set(&host->error, ERROR_BAD_IMAGE, "ldstr names no string.");
	if (!target.object)
		return false;
	*answer = (struct object_answer){to_handle(target.object), to_handle(object_type(target.object))};
	return true;
}

bool answer_type_object(struct host *host, const struct question *question, struct object_answer *answer)
{
	struct object *object = type_reflection_object(from_handle(question->subject), &host->error);

	if (object)
		*answer = (struct object_answer){to_handle(object), to_handle(object_type(object))};
	return object != NULL;
}

bool answer_relation(struct host *host, const struct question *question, struct relation_answer *answer)
{
	struct type *from = from_handle(question->subject), *to = boxed_class(from_handle(question->other));

	if (!type_load(from, &host->error) || !type_load(to, &host->error))
		return false;
	answer->relation = type_is_assignable(from, to) ? RELATION_ALWAYS
	                   : question->variant          ? RELATION_NEVER
	                                                : RELATION_UNKNOWN;
	return true;
}
