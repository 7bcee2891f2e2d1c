/*
 * Each allocation fails in turn, alone and then with all that follow it, in a process of its own for each.
 * The linker puts the wrappers in. NO_MEMORY_STRIDE=1 tries every one of the arenas' objects too.
 */
#include "jitcore/base/low_memory.h"
#include "jitcore/base/scratch.h"
#include "jitcore/code/code.h"
#include "jitcore/code/heap.h"
#include "jitcore/jitcore.h"
#include "jitcore/pitch/pitch.h"
#include "jitcore/runtime/jit/tiering.h"
#include "tests/unit/jitcore/unit.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEFAULT_STRIDE = 5, PATIENCE_SECONDS = 120, RESULT_PER_COUNT = 4 };

/* Shared with the parent. */
static struct trial {
	long failing; /* the number of the allocation; 0 for none */
	bool is_lasting;
	bool may_hold_more; /* as after an exception: describing one loads classes, which stay */
	_Atomic bool is_starving;
	_Atomic long allocations, objects;
	_Atomic long blocks, mappings; /* held now */
	_Atomic long reserved_code_bytes;
} * trial;
static long stride;

static bool fails(bool is_candidate)
{
	if (!trial || !trial->is_starving)
		return false;
	long number = atomic_fetch_add(&trial->allocations, is_candidate) + is_candidate;
	bool is_failing = trial->failing && (trial->is_lasting ? number >= trial->failing
	                                                       : is_candidate && number == trial->failing);
	if (is_failing)
		errno = ENOMEM;
	return is_failing;
}

static void *held(void *block)
{
	if (trial && block)
		trial->blocks++;
	return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chooses these names */
#define WRAPPER(result, name, ...)         \
	result __real_##name(__VA_ARGS__); \
	result __wrap_##name(__VA_ARGS__); \
	result __wrap_##name(__VA_ARGS__)

WRAPPER(void *, malloc, size_t size)
{
	return fails(true) ? NULL : held(__real_malloc(size));
}

WRAPPER(void *, calloc, size_t count, size_t size)
{
	return fails(true) ? NULL : held(__real_calloc(count, size));
}

WRAPPER(void *, realloc, void *block, size_t size)
{
	return fails(true) ? NULL : block ? __real_realloc(block, size) : held(__real_realloc(NULL, size));
}

WRAPPER(void *, reallocarray, void *block, size_t count, size_t size)
{
	return __wrap_realloc(block, count * size);
}

WRAPPER(void, free, void *block)
{
	if (trial && block)
		trial->blocks--;
	__real_free(block);
}

WRAPPER(void *, low_alloc, enum low_area area, size_t size)
{
	return fails(true) ? NULL : __real_low_alloc(area, size);
}

WRAPPER(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
        void *argument)
{
	return fails(true) ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
}

/* Large files may give the system call either name. */
#define FALLOCATE(name, offset_type)                                               \
	WRAPPER(int, name, int fd, int mode, offset_type offset, offset_type size) \
	{                                                                          \
		if (!mode && fails(true))                                          \
			return -1;                                                 \
		trial->reserved_code_bytes += mode ? 0 : (long)size;               \
		return __real_##name(fd, mode, offset, size);                      \
	}
FALLOCATE(fallocate, long)
FALLOCATE(fallocate64, off64_t)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void *map_chunk(size_t size)
{
	if (fails(true))
		return MAP_FAILED;
	trial->mappings++;
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* The real arenas, which here always look full, so that each object is asked for and can be refused. */
void *real_arena_grow(struct arena *arena, size_t size);
void real_arena_reset(struct arena *arena);
#define arena_grow real_arena_grow
#define arena_reset real_arena_reset
#undef mmap
#define mmap(address, size, ...) map_chunk(size)
#define munmap(address, size) ((void)trial->mappings--, munmap(address, size))
#include "jitcore/base/arena.c" /* NOLINT(bugprone-suspicious-include) */
#undef arena_grow
#undef arena_reset
#undef mmap
#undef munmap

void *arena_grow(struct arena *arena, size_t size)
{
	if (fails(trial->is_starving && ++trial->objects % stride == 0))
		return NULL;
	bool fits = arena->chunks &&
	            size + ARENA_GAP < arena->chunks->size - (size_t)(arena->next - (uint8_t *)arena->chunks);
	void *memory = fits ? arena_advance(arena, size) : real_arena_grow(arena, size);
	bool is_local = (uintptr_t)arena - (uintptr_t)__builtin_frame_address(0) < 1 << 20;

	/* A compilation's arena is a local variable. The others hold what has been loaded, which stays. */
	if (memory && !fits && !is_local)
		trial->mappings--;
	arena->end = arena->next;
	return memory;
}

void arena_reset(struct arena *arena)
{
	real_arena_reset(arena);
	arena->end = arena->next;
}

#define REQUIRE(condition) ((condition) ? (void)0 : errx(1, "line %d: not so: %s", __LINE__, #condition))

static struct method *find(const char *name)
{
	static struct assembly *assembly;
	struct error error;

	if (!assembly)
		assembly = jitcore_load_file(STARVED_PROGRAM, &error);
	struct method *method = assembly ? jitcore_find_method(assembly, "Starved", name, &error) : NULL;
	if (!method)
		errx(1, "%s", error.message);
	return method;
}

/* False for an OutOfMemoryException. Any other, or a wrong result, ends the trial. */
static bool call(struct method *method, int count)
{
	struct jitcore_value argument = {.kind = JITCORE_INTEGER, .integer = count}, result;
	struct jitcore_failure failure;

	if (jitcore_call(method, &argument, 1, &result, &failure)) {
		REQUIRE(result.integer == (int64_t)RESULT_PER_COUNT * count);
		return true;
	}
	if (strcmp(failure.type, "System.OutOfMemoryException") != 0)
		errx(1, "%s: %s: %s", method->name, failure.type, failure.message);
	jitcore_failure_fini(&failure);
	trial->may_hold_more = true;
	return false;
}

static bool call_starved(struct method *method, int count)
{
	trial->is_starving = true;
	bool has_returned = call(method, count);
	trial->is_starving = false;
	return has_returned;
}

static enum tier tier_of(const struct entry_cell *cell)
{
	return __atomic_load_n(&cell->body, __ATOMIC_ACQUIRE)->tier;
}

static void await_optimizer(void)
{
	for (;; usleep(200)) {
		bool is_busy = false;

		pthread_mutex_lock(&tiering_lock);
		for (const struct method_tiering *state = tiering_known; state; state = state->next_known)
			is_busy |= state->was_queued &&
			           (state->cell->is_compiling || tier_of(state->cell) != TIER_OPTIMIZED);
		pthread_mutex_unlock(&tiering_lock);
		if (!is_busy)
			return;
	}
}

static void climb_to_the_top(void)
{
	struct method *calls = find("Calls"), *hot = find("Hot");

	while (tier_of(hot->cell) != TIER_OPTIMIZED) {
		REQUIRE(call(calls, 10));
		/* A failure puts the next try off for many calls. */
		if (hot->cell->countdown > 10 && hot->cell->countdown < INT32_MAX / 2)
			hot->cell->countdown = 0;
		await_optimizer();
	}
}

static void first_call(void)
{
	call_starved(find("First"), 1);
	REQUIRE(call(find("First"), 1));
}

static void class_constructor(void)
{
	trial->may_hold_more = true; /* it catches the exception itself */
	call_starved(find("Constructs"), 1);
	REQUIRE(call(find("Constructs"), 1));
}

static void lookups(void)
{
	REQUIRE(call(find("LooksUp"), 1));
	call_starved(find("LooksUp"), 2);
	REQUIRE(call(find("LooksUp"), 2));
}

static void child_processes(void)
{
	siginfo_t child;

	trial->may_hold_more = true; /* a Process is freed when it is finalized */
	REQUIRE(call(find("Spawns"), 1));
	call_starved(find("Spawns"), 1);
	/* Every child is reaped. */
	while (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0)
		usleep(200);
}

static void promotions(void)
{
	struct method *calls = find("Calls");

	REQUIRE(call(calls, 10));
	trial->is_starving = true;
	REQUIRE(call(calls, 700));
	await_optimizer();
	trial->is_starving = false;
	climb_to_the_top();
}

static void loop_entries(void)
{
	struct method *loop = find("Loop");

	REQUIRE(call(loop, 1));
	REQUIRE(call_starved(loop, 30000));
	REQUIRE(call(loop, 30000));
	REQUIRE(tier_of(loop->cell->tiering->loops->cell) == TIER_OPTIMIZED);
}

static void call_after_a_pitch(void)
{
	REQUIRE(call(find("Calls"), 700));
	climb_to_the_top();
	trial->is_starving = true;
	pitch_cycle((struct pitch_request){.all = true});
	trial->is_starving = false;
	pitch_cycle((struct pitch_request){.all = true});
	REQUIRE(!pitch_counters().live_bytes);
	call_starved(find("Calls"), 1);
	REQUIRE(call(find("Calls"), 1));
	REQUIRE(tier_of(find("Hot")->cell) == TIER_OPTIMIZED);
}

static void report(void *context UNUSED, const char *message)
{
	warnx("fatal: %s", message);
}

/* These records are permanent, and how many methods get one depends on the optimizer thread's pace. */
static void discount_tiering(void)
{
	pthread_mutex_lock(&tiering_lock);
	for (const struct method_tiering *state = tiering_known; state; state = state->next_known)
		trial->blocks -= 1 + (state->schema != NULL);
	pthread_mutex_unlock(&tiering_lock);
}

static void run_trial(void (*scene)(void), long failing, bool is_lasting)
{
	struct error error;
	int status;

	*trial = (struct trial){.failing = failing, .is_lasting = is_lasting};
	pid_t child = fork();
	if (!child) {
		alarm(PATIENCE_SECONDS);
		signal(SIGSEGV, SIG_DFL);
		signal(SIGBUS, SIG_DFL);
		REQUIRE(jitcore_start(&(struct jitcore_hooks){.fatal = report}, &error));
		scene();
		/* A write to a page that was not reserved is a SIGBUS when the file can get no more. */
		REQUIRE(trial->reserved_code_bytes >= (long)code_heap.resident);
		await_optimizer();
		scratch_trim();
		discount_tiering();

		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	if (status)
		fail_msg("wait status %#x with allocation %ld failing%s", status, failing,
		         is_lasting ? " for good" : "");
}

static void each_allocation_fails_in(void **state)
{
	void (*scene)(void) = *state;

	run_trial(scene, 0, false);
	long allocations = trial->allocations, blocks = trial->blocks, mappings = trial->mappings;
	assert_true(allocations > 2);
	for (long failing = 1; failing <= allocations; failing++)
		for (int is_lasting = 0; is_lasting < 2; is_lasting++) {
			run_trial(scene, failing, is_lasting);
			if ((trial->blocks > blocks && !trial->may_hold_more) || trial->mappings > mappings)
				fail_msg("allocation %ld leaks: %ld blocks and %ld mappings, not %ld and %ld",
				         failing, (long)trial->blocks, (long)trial->mappings, blocks,
				         mappings);
		}
	print_message("%ld allocations\n", allocations);
}

int main(void)
{
#define SCENE(scene)                                                \
	{                                                           \
#scene, each_allocation_fails_in, NULL, NULL, scene \
	}
	const struct CMUnitTest tests[] = {
	        SCENE(class_constructor), SCENE(lookups),      SCENE(child_processes),   SCENE(first_call),
	        SCENE(promotions),        SCENE(loop_entries), SCENE(call_after_a_pitch)};
	const char *text = getenv("NO_MEMORY_STRIDE");

	stride = text ? strtol(text, NULL, 10) : DEFAULT_STRIDE;
	trial = mmap(NULL, sizeof(*trial), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	return trial == MAP_FAILED || stride < 1 ? EXIT_FAILURE : cmocka_run_group_tests(tests, NULL, NULL);
}
