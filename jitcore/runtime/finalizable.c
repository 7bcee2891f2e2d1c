/* libgc's own finalization takes its lock twice for each object, and collects whenever its table fills. */
#include "jitcore/runtime/finalizable.h"

#include "jitcore/runtime/marking.h"

#include <stdatomic.h>
#include <sys/param.h>

enum { IS_LISTED = 1, IS_WANTED = 2 };

struct record {
	/* Among the registered objects it is inverted, so that it keeps nothing alive. */
	uintptr_t next;
	_Atomic uint32_t flags;
};

/* Not scanned. A collection may change either between any two instructions of another thread. */
static struct object *_Atomic registered, *_Atomic due;

static size_t record_offset(const struct vtable *vtable)
{
	return roundup(vtable->instance_size, _Alignof(struct record));
}

size_t finalizable_size(const struct vtable *vtable)
{
	return record_offset(vtable) + sizeof(struct record);
}

static struct record *record_of(struct object *object)
{
	return (struct record *)((char *)object + record_offset(object_vtable(object)));
}

void finalizable_register(struct object *object)
{
	struct record *record = record_of(object);

	if (atomic_fetch_or(&record->flags, IS_LISTED | IS_WANTED) & IS_LISTED)
		return;
	struct object *first = registered;
	do
		record->next = ~(uintptr_t)first;
	while (!atomic_compare_exchange_weak(&registered, &first, object));
}

void finalizable_suppress(struct object *object)
{
	record_of(object)->flags &= ~IS_WANTED;
}

void finalizable_push(struct object **chain, struct object *object)
{
	record_of(object)->next = (uintptr_t)*chain;
	*chain = object;
}

struct object *finalizable_pop(struct object **chain)
{
	struct object *object = *chain;

	if (object) {
		*chain = (struct object *)record_of(object)->next;
		/* A collection between these stores must find the rest of the chain from one of them. */
		atomic_signal_fence(memory_order_seq_cst);
		record_of(object)->next = 0;
	}
	return object;
}

void finalizable_keep_due(void)
{
	marking_keep(due);
}

void finalizable_find_due(void)
{
	struct object *found = due, *next;
	uintptr_t first, *link = &first;

	for (struct object *object = registered; object; object = next) {
		struct record *record = record_of(object);

		next = (struct object *)~record->next;
		if (!(record->flags & IS_WANTED)) {
			atomic_store_explicit(&record->flags, 0, memory_order_relaxed);
		} else if (!marking_is_alive(object)) {
			finalizable_push(&found, object);
		} else {
			*link = ~(uintptr_t)object;
			link = &record->next;
		}
	}
	*link = ~(uintptr_t)NULL;
	registered = (struct object *)~first;
	due = found;
	marking_keep(found);
}

bool finalizable_has_due(void)
{
	return due != NULL;
}

struct object *finalizable_take_due(void)
{
	return atomic_exchange(&due, NULL);
}

bool finalizable_finish(struct object *object)
{
	return atomic_exchange(&record_of(object)->flags, 0) & IS_WANTED;
}
