#include "jitcore/runtime/heap.h"

#include "jitcore/base/clock.h"
#include "jitcore/jitcore.h"
#include "jitcore/runtime/ephemerons.h"
#include "jitcore/runtime/finalizable.h"
#include "jitcore/runtime/finalizer.h"
#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/marking.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/settings.h"

#include <gc/gc.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

/*
 * How much may be allocated between two collections: `least_bytes`, or if that is more, twice the live bytes
 * that need scanning over `divisor`. A program moves to a roomier pace while collecting takes much of its
 * time.
 */
static const struct pace {
	size_t least_bytes;
	unsigned divisor;
} paces[] = {{2 << 20, 5}, {3 << 20, 3}, {4 << 20, 2}, {12 << 20, 2}, {32 << 20, 2}};

/* Of the time between two collections' ends. */
enum { HIGH_PERCENT = 20, LOW_PERCENT = 5 };

/* The largest size of which libgc hands out a list. */
enum { MOST_MEDIUM_BYTES = HEAP_BLOCK_BYTES / 2 - HEAP_GRANULE };

enum { URGENT_RESERVE = 1 << 20, BYTES_BETWEEN_CHECKS = 64 << 10, LEAST_BYTES_TO_RETURN = 4 << 20 };

/* For one allocation that fails. */
enum { MOST_COLLECTIONS = 16 };

static _Atomic unsigned pace;
static __thread unsigned reserve_openings __attribute__((tls_model("initial-exec")));
static GC_on_collection_event_proc stop_and_start_threads;

/*
 * libgc's own kinds leave an object's last word unscanned, and do not clear pointer-free objects. Small
 * pointer-free objects have their first word scanned, which keeps the threads' free lists alive.
 */
static int small_scanned_kind, large_scanned_kind, small_data_kind, large_data_kind;

static int new_kind(GC_word scanned_bytes, bool scans_all)
{
	return (int)GC_new_kind(GC_new_free_list(), scanned_bytes | GC_DS_LENGTH, scans_all, true);
}

struct found {
	void *const *words;
	size_t count;
};

/*
 * libgc reads each object as soon as it has found it, and in a linked structure waits for memory every time.
 * This keeps the small objects that it finds to itself, and has several on their way into the cache at once.
 */
static struct GC_ms_entry *mark_small_objects(GC_word *first, struct GC_ms_entry *top,
                                              struct GC_ms_entry *limit, GC_word unused)
{
	enum { MOST_WAITING = 512, IN_FLIGHT = 16 };
	struct found waiting[MOST_WAITING],
	        fetching[IN_FLIGHT] = {{(void **)first, GC_size(first) / sizeof *first}};
	const void *least = GC_least_plausible_heap_addr, *greatest = GC_greatest_plausible_heap_addr;
	size_t waiting_count = 0, size;

	(void)unused;
	for (size_t head = 0, tail = 1; head != tail; head++) {
		struct found object = fetching[head % IN_FLIGHT];

		for (void *const *word = object.words; word < object.words + object.count; word++) {
			if (*word < least || *word > greatest)
				continue;
			struct GC_ms_entry *pushed = GC_mark_and_push(*word, top, limit, NULL);
			if (pushed > top && waiting_count < MOST_WAITING &&
			    GC_get_kind_and_size(pushed->opaque, &size) == small_scanned_kind)
				waiting[waiting_count++] =
				        (struct found){pushed->opaque, size / sizeof *word};
			else
				top = pushed;
		}
		for (; waiting_count && tail - head <= IN_FLIGHT; tail++) {
			object = fetching[tail % IN_FLIGHT] = waiting[--waiting_count];
			__builtin_prefetch(object.words);
			__builtin_prefetch(object.words + object.count - 1);
		}
	}
	return top;
}

static void set_pace(unsigned index)
{
	pace = index;
	GC_set_min_bytes_allocd(paces[index].least_bytes);
	GC_set_free_space_divisor(paces[index].divisor);
}

/* In .NET's order: what waits for a finalizer is dead to plain weak handles, and alive to all else. */
static void settle_references(void)
{
	finalizable_keep_due();
	ephemerons_keep_values();
	handles_clear_dead(HANDLE_WEAK);
	finalizable_find_due();
	ephemerons_keep_values();
	handles_clear_dead(HANDLE_WEAK_TRACKING);
	ephemerons_drop_dead();
	marking_end();
}

/* Under libgc's lock. It goes by CPU time, so that the heap does not grow because the machine is busy. */
static void GC_CALLBACK on_collection_event(GC_EventType event)
{
	static uint64_t began_ns, ended_ns;

	stop_and_start_threads(event);
	if (event == GC_EVENT_START)
		began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	if (event == GC_EVENT_MARK_END)
		settle_references();
	if (event != GC_EVENT_END)
		return;
	uint64_t now_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	uint64_t percent =
	        (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) * 100 / (now_ns - ended_ns + 1);

	ended_ns = now_ns;
	if (percent >= HIGH_PERCENT && pace + 1 < sizeof paces / sizeof *paces)
		set_pace(pace + 1);
	else if (percent < LOW_PERCENT && pace)
		set_pace(pace - 1);
}

static bool check_libgc_is_ours(struct error *error)
{
	/* libgc reads these itself, and would then free live objects or take the runtime's faults. */
	static const char *const unusable[] = {"GC_ENABLE_INCREMENTAL", "GC_FIND_LEAK"};

	if (GC_is_init_called())
		return error_set(error, ERROR_NOT_SUPPORTED, "the host program already uses libgc");
	for (size_t i = 0; i < sizeof unusable / sizeof *unusable; i++)
		if (getenv(unusable[i]))
			return error_set(error, ERROR_NOT_SUPPORTED,
			                 "%s selects a mode of libgc that the runtime cannot use: unset it",
			                 unusable[i]);
	return true;
}

bool heap_init(struct error *error)
{
	if (!check_libgc_is_ours(error))
		return false;

	GC_set_warn_proc(GC_ignore_warn_proc);
	GC_set_no_dls(true);
	GC_set_all_interior_pointers(true);
	GC_set_dont_precollect(true);
	GC_set_markers_count(1);

	if (!thread_init(error))
		return false;
	stop_and_start_threads = GC_get_on_collection_event();
	GC_set_on_collection_event(on_collection_event);
	set_pace(0);
	if (jit_settings.heap_limit && jit_settings.heap_limit < SIZE_MAX - URGENT_RESERVE)
		GC_set_max_heap_size(jit_settings.heap_limit + URGENT_RESERVE);
	GC_set_max_retries(1);
	large_scanned_kind = new_kind(0, true);
	small_scanned_kind = new_kind(GC_MAKE_PROC(GC_new_proc(mark_small_objects), 0), false);
	small_data_kind = new_kind(sizeof(void *), false);
	large_data_kind = new_kind(0, false);
	return true;
}

static void raise_to(_Atomic uint64_t *highest, uint64_t *value)
{
	uint64_t seen = atomic_load(highest);

	while (seen < *value && !atomic_compare_exchange_weak(highest, &seen, *value))
		continue;
	if (seen > *value)
		*value = seen;
}

void heap_read_counters(struct jitcore_counters *counters)
{
	static _Atomic uint64_t most_allocated;
	struct GC_prof_stats_s stats;

	/* Without libgc's lock, which a collection holds: a sample may mix two moments. */
	GC_get_prof_stats_unsafe(&stats, sizeof stats);
	counters->collections = stats.gc_no;
	counters->heap_committed_bytes = stats.heapsize_full - stats.unmapped_bytes;
	counters->heap_bytes =
	        stats.heapsize_full > stats.free_bytes_full ? stats.heapsize_full - stats.free_bytes_full : 0;
	counters->allocated_bytes = stats.allocd_bytes_before_gc + stats.bytes_allocd_since_gc;
	raise_to(&most_allocated, &counters->allocated_bytes);
}

void *heap_root_new(size_t size)
{
	return GC_malloc_uncollectable(size);
}

void heap_root_free(void *root)
{
	GC_free(root);
}

/* Left alone, libgc collects only when the heap is full, which touches all of a heap that has grown. */
static void keep_pace(struct per_thread *state)
{
	finalizer_poll();
	if (state->allocated_bytes < state->next_pace_check)
		return;
	state->next_pace_check = state->allocated_bytes + BYTES_BETWEEN_CHECKS;
	if (GC_get_bytes_since_gc() > paces[pace].least_bytes)
		GC_collect_a_little();
}

/* libgc hands out neighbouring blocks in turn, and clears each under its lock, waiting for every miss. */
static void prefetch_next_block(const void *object)
{
	const char *block = (const char *)((uintptr_t)object | (HEAP_BLOCK_BYTES - 1)) + 1;

	for (unsigned offset = 0; offset < HEAP_BLOCK_BYTES; offset += 64)
		__builtin_prefetch(block + offset, true);
}

/* 0 where the thread has no limit to keep. */
static size_t limited_bytes(void)
{
	struct GC_prof_stats_s stats;

	if (!jit_settings.heap_limit || reserve_openings)
		return 0;
	GC_get_prof_stats(&stats, sizeof stats);
	return stats.heapsize_full - stats.free_bytes_full;
}

/* libgc's own limit includes the reserve. Gaps in blocks that are in use may always be filled. */
static bool took_from_reserve(size_t bytes_before)
{
	size_t bytes = limited_bytes();

	return bytes > bytes_before && bytes > jit_settings.heap_limit;
}

/* As a ring, since a stale pointer that kept only part of the block would leave gaps for anyone to fill. */
static void discard(void **list)
{
	void **last = *list;

	while (last && *last)
		last = *last;
	if (last)
		*last = *list;
	*list = NULL;
}

static void refill(struct per_thread *state, void **list, size_t size, bool is_scanned)
{
	keep_pace(state);
	size_t bytes_before = limited_bytes();

	GC_generic_malloc_many(size, is_scanned ? small_scanned_kind : small_data_kind, list);
	if (took_from_reserve(bytes_before))
		discard(list);
	/* Compiled code takes objects uncounted, so a list counts as allocated when the thread gets it. */
	for (void **link = *list; link; link = *link)
		state->allocated_bytes += size;
	prefetch_next_block(*list);
}

static void *take(struct thread *thread, void **list, size_t size, bool is_scanned)
{
	if (!*list)
		refill(&thread->runtime, list, size, is_scanned);
	return *list ? free_list_take(list) : NULL;
}

static void *take_large(struct per_thread *state, size_t size, bool is_scanned)
{
	state->allocated_bytes += size;
	keep_pace(state);
	size_t bytes_before = limited_bytes();
	char *object = GC_generic_malloc(size, is_scanned ? large_scanned_kind : large_data_kind);

	if (object && !took_from_reserve(bytes_before)) {
		prefetch_next_block(object + size);
		return object;
	}
	GC_free(object);
	state->allocated_bytes -= size;
	return NULL;
}

static void *try_alloc(size_t size, bool is_scanned)
{
	struct thread *thread = thread_current();
	unsigned list = heap_free_list(size, is_scanned);

	if (list)
		return take(thread, &thread->free_lists[list], roundup(size, HEAP_GRANULE), is_scanned);
	if (size > MOST_MEDIUM_BYTES)
		return take_large(&thread->runtime, size, is_scanned);
	unsigned per_block = HEAP_BLOCK_BYTES / (unsigned)roundup(size, HEAP_GRANULE);

	size = MIN(HEAP_BLOCK_BYTES / per_block & -HEAP_GRANULE, MOST_MEDIUM_BYTES);
	return take(thread, &thread->medium_lists[is_scanned][per_block], size, is_scanned);
}

void *heap_alloc(size_t size, bool is_scanned)
{
	void *memory = try_alloc(size, is_scanned);

	for (unsigned tries = 0; !memory && tries < MOST_COLLECTIONS; tries++) {
		size_t total = GC_get_total_bytes();

		GC_gcollect();
		memory = try_alloc(size, is_scanned);
		/* Otherwise other threads may have taken what the collection freed. */
		if (GC_get_total_bytes() - total < size + BYTES_BETWEEN_CHECKS)
			break;
	}
	return memory;
}

void heap_open_reserve(void)
{
	reserve_openings++;
}

void heap_close_reserve(void)
{
	reserve_openings--;
}

void *heap_alloc_urgent(size_t size)
{
	heap_open_reserve();
	void *memory = heap_alloc(size, true);
	heap_close_reserve();
	return memory;
}

size_t heap_scanned_size(const void *object)
{
	size_t size;
	int kind = GC_get_kind_and_size(object, &size);

	return kind == large_scanned_kind || kind == small_scanned_kind ? size : 0;
}

void heap_collect(void)
{
	GC_gcollect();
	/* libgc unmaps a block two collections after freeing it at the soonest, and an idle program has none.
	 */
	if (GC_get_free_bytes() > GC_get_heap_size() / 2 + LEAST_BYTES_TO_RETURN) {
		GC_gcollect();
		GC_gcollect_and_unmap();
	}

	finalizer_poll();
}
