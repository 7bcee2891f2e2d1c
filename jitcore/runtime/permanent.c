/* Objects that are never collected, and live in low memory so that code can name them in 32 bits. */
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/heap.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/throw.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 256 };

/* Open addressing, at most half full. A string from the heap is held by a root of its own. */
static struct {
	pthread_mutex_t lock;
	struct string **strings;
	size_t count, capacity;
} interned = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct string **find_place(struct string **strings, size_t capacity, const void *utf16,
                                  uint32_t length)
{
	const uint8_t *bytes = utf16;
	uint32_t hash = length;

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ (bytes[2 * i] | bytes[2 * i + 1] << 8)) * 0x01000193;
	for (size_t at = hash ^ hash >> 15;; at++) {
		struct string **place = &strings[at & (capacity - 1)];

		if (!*place ||
		    ((uint32_t)(*place)->length == length && !memcmp((*place)->chars, utf16, length * 2)))
			return place;
	}
}

/* Where the text is or would go, or NULL if the table cannot grow. Under the lock. */
static struct string **reserve_place(const void *utf16, uint32_t length)
{
	if (interned.count * 2 >= interned.capacity) {
		size_t capacity = interned.capacity ? interned.capacity * 2 : FIRST_CAPACITY;
		struct string **strings = calloc(capacity, sizeof *strings);

		if (!strings)
			return NULL;
		for (size_t i = 0; i < interned.capacity; i++) {
			struct string *string = interned.strings[i];

			if (string)
				*find_place(strings, capacity, string->chars, string->length) = string;
		}
		free(interned.strings);
		interned.strings = strings;
		interned.capacity = capacity;
	}
	return find_place(interned.strings, interned.capacity, utf16, length);
}

struct string *string_intern_utf16(const void *utf16, uint32_t length, struct error *error)
{
	struct vtable *vtable = vtable_of(type_primitive(TYPE_STRING), error);

	if (!vtable)
		return NULL;
	pthread_mutex_lock(&interned.lock);
	struct string **place = reserve_place(utf16, length);
	if (place && !*place && (*place = low_alloc(LOW_PLAIN, sizeof **place + ((size_t)length + 1) * 2))) {
		(*place)->header.vtable = to_low(vtable);
		(*place)->length = (int32_t)length;
		memcpy((*place)->chars, utf16, (size_t)length * 2);
		interned.count++;
	}
	struct string *string = place ? *place : NULL;
	pthread_mutex_unlock(&interned.lock);
	if (!string)
		error_set(error, ERROR_OUT_OF_MEMORY, "no room for a literal string");
	return string;
}

struct string *string_intern(struct string *string)
{
	pthread_mutex_lock(&interned.lock);
	struct string **place = reserve_place(string->chars, string->length), **root;
	if (place && !*place && (root = low_alloc(LOW_ROOTS, sizeof *root))) {
		*place = *root = string;
		interned.count++;
	}
	string = place ? *place : NULL;
	pthread_mutex_unlock(&interned.lock);
	if (!string)
		throw_out_of_memory();
	return string;
}

struct string *string_find_interned(const struct string *string)
{
	pthread_mutex_lock(&interned.lock);
	struct string *found = interned.count ? *find_place(interned.strings, interned.capacity,
	                                                    string->chars, string->length)
	                                      : NULL;
	pthread_mutex_unlock(&interned.lock);
	return found;
}

struct object *type_reflection_object(struct type *type, struct error *error)
{
	static struct vtable *_Atomic runtime_type;
	static _Atomic uint32_t handle_offset;
	struct object *first = atomic_load_explicit(&type->reflection_object, memory_order_acquire);

	if (first)
		return first;
	if (!runtime_type) {
		const struct field *handle = system_field("Type", "_impl", error);
		struct type *class = assembly_find_type(assembly_corlib(), "System", "RuntimeType", error);

		if (!handle || !class || !vtable_of(class, error))
			return NULL;
		handle_offset = handle->offset;
		runtime_type = class->vtable;
	}
	struct vtable *vtable = runtime_type;
	struct object *object = low_alloc(LOW_ROOTS, vtable->instance_size);
	if (!object) {
		error_set(error, ERROR_OUT_OF_MEMORY, "no room for a Type object");
		return NULL;
	}
	object->vtable = to_low(vtable);
	memcpy((char *)object_data(object) + handle_offset, &type, sizeof type);
	return atomic_compare_exchange_strong(&type->reflection_object, &first, object) ? object : first;
}
