#include "jitcore/runtime/alloc.h"

#include "jitcore/base/clock.h"
#include "jitcore/compiler/helpers.h"
#include "jitcore/runtime/boundary.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/finalizable.h"
#include "jitcore/runtime/finalizer.h"
#include "jitcore/runtime/heap.h"
#include "jitcore/runtime/open_streams.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"

#include <stdatomic.h>
#include <string.h>

enum { MOST_TRIES = 8, FINALIZER_PATIENCE_MS = 250 };

static __attribute__((noinline)) void *allocate_slowly(uint64_t size, bool is_scanned)
{
	faults_check_stack();
	/* What fills the heap may be only waiting for its finalizer. */
	for (unsigned tries = 0; size <= PTRDIFF_MAX && tries < MOST_TRIES; tries++) {
		uint32_t progress = finalizer_progress();
		void *memory = heap_alloc(size, is_scanned);

		if (memory)
			return memory;
		finalizer_wait_until(clock_deadline(FINALIZER_PATIENCE_MS));
		if (finalizer_progress() == progress)
			break;
	}
	throw_out_of_memory();
}

static inline void *allocate(uint64_t size, bool is_scanned)
{
	/* List 0, that of large objects, is always empty. */
	void **list = &thread_current()->free_lists[heap_free_list(size, is_scanned)];

	return *list ? free_list_take(list) : allocate_slowly(size, is_scanned);
}

static inline void *allocate_instance(const struct vtable *vtable, uint64_t size)
{
	struct object *object = allocate(size, vtable->is_scanned);

	object->vtable = to_low(vtable);
	return object;
}

void *scratch_new(size_t size)
{
	return allocate(size ? size : 1, true);
}

void *scratch_new_data(size_t size)
{
	return allocate(size ? size : 1, false);
}

static __attribute__((noinline)) struct object *new_finalizable(struct vtable *vtable)
{
	struct object *object = allocate(finalizable_size(vtable), true);

	object->vtable = to_low(vtable);
	finalizable_register(object);
	open_streams_note(object);
	return object;
}

struct object *helper_new_object(struct vtable *vtable)
{
	return vtable->has_finalizer ? new_finalizable(vtable)
	                             : allocate_instance(vtable, vtable->instance_size);
}

struct object *object_new(struct type *type)
{
	return helper_new_object(vtable_require(type));
}

static uint64_t vector_size(const struct vtable *vtable, uint64_t length)
{
	return offsetof(struct array, data) + length * vtable->instance_size;
}

struct array *helper_new_vector(struct vtable *vtable, intptr_t length)
{
	if (length < 0)
		helper_throw_overflow();
	if ((uintptr_t)length > INT32_MAX)
		throw_out_of_memory();
	struct array *array = allocate_instance(vtable, vector_size(vtable, length));
	array->length = length;
	return array;
}

struct array *vector_new(struct type *element, intptr_t length)
{
	return helper_new_vector(vtable_require(MUST(type_vector_of(element, &error_))), length);
}

/* The bounds follow the elements, so that an array of numbers needs no scanning. */
static struct array *allocate_with_bounds(const struct vtable *vtable, uint64_t length)
{
	uint64_t bounds_offset = (vector_size(vtable, length) + 7) & ~UINT64_C(7);
	struct array *array =
	        allocate_instance(vtable, bounds_offset + vtable->type->rank * sizeof(struct array_bound));

	array->length = length;
	array->bounds = (void *)((char *)array + bounds_offset);
	return array;
}

struct array *array_new(struct type *type, const int32_t *lengths, const int32_t *lower_bounds)
{
	struct vtable *vtable = vtable_require(type);
	uint64_t total = 1;

	if (type->kind == TYPE_SZARRAY)
		return helper_new_vector(vtable, lengths[0]);
	for (unsigned i = 0; i < type->rank; i++) {
		if (lengths[i] < 0)
			helper_throw_overflow();
		if (lower_bounds && (int64_t)lower_bounds[i] + lengths[i] - 1 > INT32_MAX)
			throw_argument_out_of_range("lowerBounds");
		/* Saturates, since a later dimension may be empty. */
		total = (total > INT32_MAX ? UINT32_MAX : total) * (uint64_t)lengths[i];
	}
	if (total > INT32_MAX)
		throw_out_of_memory();
	struct array *array = allocate_with_bounds(vtable, total);
	for (unsigned i = 0; i < type->rank; i++)
		array->bounds[i] = (struct array_bound){lengths[i], lower_bounds ? lower_bounds[i] : 0};
	return array;
}

struct string *string_new(intptr_t length)
{
	if ((uintptr_t)length > INT32_MAX / 2)
		throw_out_of_memory();
	struct string *string = allocate_instance(ONCE(vtable_require(type_primitive(TYPE_STRING))),
	                                          offsetof(struct string, chars) + (length + 1) * 2);
	string->length = (int32_t)length;
	return string;
}

static struct array *array_clone(const struct array *array)
{
	struct vtable *vtable = object_vtable(&array->header);
	struct array *copy = array->bounds ? allocate_with_bounds(vtable, array->length)
	                                   : helper_new_vector(vtable, (intptr_t)array->length);

	if (array->bounds)
		memcpy(copy->bounds, array->bounds, vtable->type->rank * sizeof *array->bounds);
	memcpy(copy->data, array->data, array->length * vtable->instance_size);
	return copy;
}

struct object *object_clone(struct object *object)
{
	struct vtable *vtable = object_vtable(object);

	if (vtable->type->kind == TYPE_SZARRAY || vtable->type->kind == TYPE_ARRAY)
		return &array_clone((struct array *)object)->header;
	if (vtable->type->kind == TYPE_STRING) {
		const struct string *string = (struct string *)object;
		struct string *copy = string_new(string->length);

		memcpy(copy->chars, string->chars, (size_t)string->length * 2);
		return &copy->header;
	}
	struct object *copy = helper_new_object(vtable);
	memcpy(object_data(copy), object_data(object), vtable->instance_size - sizeof *object);
	return copy;
}

/* A Nullable is its flag, then its value. */
static uint32_t nullable_value_offset(struct type *nullable)
{
	return corlib_struct_offset(nullable, "value");
}

struct object *value_box(struct type *type, const void *variable)
{
	if (!type->is_value_type)
		return *(struct object *const *)variable;
	if (type->is_nullable) {
		const char *value = (const char *)variable + nullable_value_offset(type);

		return *(const bool *)variable ? value_box(type->arguments->types[0], value) : NULL;
	}
	struct object *box = object_new(type);
	memcpy(object_data(box), variable, type->size);
	return box;
}

void value_unbox(struct type *type, struct object *object, void *variable)
{
	/* The variable may be shared, and the object new. */
	atomic_thread_fence(memory_order_release);
	if (!type->is_value_type) {
		*(struct object **)variable = object;
		return;
	}
	MUST(type_lay_out(type, &error_));
	if (!object) {
		memset(variable, 0, type->size);
	} else if (type->is_nullable) {
		*(bool *)variable = true;
		value_unbox(type->arguments->types[0], object,
		            (char *)variable + nullable_value_offset(type));
	} else {
		memmove(variable, object_data(object), type->size);
	}
}
