#include "jitcore/runtime/handles.h"

#include "jitcore/runtime/heap.h"
#include "jitcore/runtime/throw.h"

#include <gc/gc.h>
#include <pthread.h>

/* Chunk N has FIRST_CHUNK << N entries, so entries never move and few chunks cover every handle. */
enum { FIRST_CHUNK_BITS = 6, FIRST_CHUNK = 1 << FIRST_CHUNK_BITS, CHUNKS = 24, KIND_BITS = 2 };

struct entry {
	struct object *strong;
	GC_hidden_pointer weak; /* cleared by the collector */
	uint32_t next_free;
	bool is_used;
};

/* Entries are numbered from FIRST_CHUNK. A handle is an entry's number, then its kind. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *_Atomic chunks[CHUNKS];
static uint32_t next_unused = FIRST_CHUNK, first_free;

static unsigned chunk_of(uint32_t number)
{
	return 31 - __builtin_clz(number) - FIRST_CHUNK_BITS;
}

static struct entry *entry_at(uint32_t number)
{
	struct entry *chunk = number >= FIRST_CHUNK ? chunks[chunk_of(number)] : NULL;

	return chunk ? &chunk[number - (FIRST_CHUNK << chunk_of(number))] : NULL;
}

static struct entry *entry_of(uint32_t handle)
{
	struct entry *entry = entry_at(handle >> KIND_BITS);

	return entry && entry->is_used ? entry : NULL;
}

enum handle_kind handle_kind(uint32_t handle)
{
	return handle & ((1 << KIND_BITS) - 1);
}

/* Under the lock. 0 when memory has run out. */
static uint32_t take_entry(void)
{
	uint32_t number = first_free;

	if (number) {
		first_free = entry_at(number)->next_free;
		return number;
	}
	unsigned chunk = chunk_of(next_unused);
	if (chunk < CHUNKS - 1 && !chunks[chunk])
		chunks[chunk] = heap_root_new((sizeof(struct entry) * FIRST_CHUNK) << chunk);
	return chunks[chunk] ? next_unused++ : 0;
}

uint32_t handle_new(struct object *object, enum handle_kind kind)
{
	pthread_mutex_lock(&lock);
	uint32_t number = take_entry();
	if (number)
		entry_at(number)->is_used = true;
	pthread_mutex_unlock(&lock);
	if (!number)
		throw_out_of_memory();
	handle_set_target(number << KIND_BITS | kind, object);
	return number << KIND_BITS | kind;
}

static void *GC_CALLBACK reveal(void *argument)
{
	const struct entry *entry = argument;

	return entry->weak ? GC_REVEAL_POINTER(entry->weak) : NULL;
}

struct object *handle_target(uint32_t handle)
{
	struct entry *entry = entry_of(handle);

	if (!entry)
		return NULL;
	/* The collector clears links after it has let the threads go, but before it drops its lock. */
	return entry->weak ? GC_call_with_alloc_lock(reveal, entry) : entry->strong;
}

static void forget_target(struct entry *entry, enum handle_kind kind)
{
	if (entry->weak && kind == HANDLE_WEAK)
		GC_unregister_disappearing_link((void **)&entry->weak);
	else if (entry->weak)
		GC_unregister_long_link((void **)&entry->weak);
	entry->weak = 0;
	entry->strong = NULL;
}

void handle_set_target(uint32_t handle, struct object *object)
{
	struct entry *entry = entry_of(handle);
	enum handle_kind kind = handle_kind(handle);

	if (!entry)
		return;
	if (kind >= HANDLE_STRONG) {
		entry->strong = object;
		return;
	}
	forget_target(entry, kind);
	if (!object || !heap_contains(object)) {
		entry->strong = object;
		return;
	}
	entry->weak = GC_HIDE_POINTER(object);
	int status = kind == HANDLE_WEAK
	                     ? GC_general_register_disappearing_link((void **)&entry->weak, object)
	                     : GC_register_long_link((void **)&entry->weak, object);
	if (status == GC_NO_MEMORY) {
		entry->weak = 0;
		throw_out_of_memory();
	}
}

void handle_free(uint32_t handle)
{
	pthread_mutex_lock(&lock);
	struct entry *entry = entry_of(handle);
	if (entry) {
		forget_target(entry, handle_kind(handle));
		entry->is_used = false;
		entry->next_free = first_free;
		first_free = handle >> KIND_BITS;
	}
	pthread_mutex_unlock(&lock);
}
