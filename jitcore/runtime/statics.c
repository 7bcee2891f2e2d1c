/* Where static fields live. Each gets its place when it is first used. */
#include "jitcore/compiler/helpers.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"

#include <stdatomic.h>
#include <string.h>

static bool fill_static(struct field *field, void *storage, struct error *error)
{
	if (field->attributes & FIELD_ATTRIBUTE_HAS_RVA) {
		const void *data = field_initial_data(field, error);

		return data && memcpy(storage, data, field->type->size);
	}
	/* String has no class constructor. */
	if (field->owner->kind == TYPE_STRING && !strcmp(field->name, "Empty"))
		return (*(struct string **)storage = string_intern_utf16("", 0, error)) != NULL;
	return true;
}

void *static_field_address(struct field *field, struct error *error)
{
	void *first = atomic_load_explicit(&field->storage, memory_order_acquire);
	struct type *type = field->type;

	if (first)
		return first;
	if (type->is_value_type && !type_lay_out(type, error))
		return NULL;
	void *storage = type->is_value_type
	                        ? low_alloc(type->has_references ? LOW_ROOTS : LOW_PLAIN, type->size)
	                        : low_alloc(LOW_ROOTS, sizeof(void *));
	if (!storage) {
		error_set(error, ERROR_OUT_OF_MEMORY, "no room for the static field %s", field->name);
		return NULL;
	}
	if (!fill_static(field, storage, error))
		return NULL;
	return atomic_compare_exchange_strong(&field->storage, &first, storage) ? storage : first;
}

/* A thread static's `storage` is its number. */
uintptr_t thread_static_number(struct field *field)
{
	static _Atomic uintptr_t field_count;
	void *none = NULL;

	if (!field->storage)
		atomic_compare_exchange_strong(&field->storage, &none, (void *)++field_count);
	return (uintptr_t)field->storage;
}

static __attribute__((noinline)) void *make_thread_static(struct per_thread *state, struct field *field)
{
	uintptr_t number = thread_static_number(field);

	if (number >= state->static_block_count) {
		uint8_t **blocks = scratch_new(2 * number * sizeof *blocks);

		if (state->statics)
			memcpy(blocks, state->statics, state->static_block_count * sizeof *blocks);
		state->statics = blocks;
		state->static_block_count = 2 * number;
	}
	if (!state->statics[number]) {
		MUST(type_lay_out(field->type, &error_));
		state->statics[number] = scratch_new(field->type->size);
	}
	return state->statics[number];
}

void *helper_thread_static_address(struct field *field)
{
	struct per_thread *state = &thread_current()->runtime;
	uintptr_t number = (uintptr_t)atomic_load_explicit(&field->storage, memory_order_relaxed);

	if (number < state->static_block_count && state->statics[number])
		return state->statics[number];
	return make_thread_static(state, field);
}
