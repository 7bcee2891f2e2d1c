/* Class constructors, as ECMA-335 II.10.5.3.3 orders them among threads. */
#include "jitcore/compiler/helpers.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/methods.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"

#include <pthread.h>
#include <utlist.h>

/* A constructor that is running, or that failed. */
struct class_init {
	struct class_init *next;
	struct class_init *outer; /* the one that its runner was running before */
	struct vtable *vtable;
	struct per_thread *runner; /* NULL once it has ended */
	bool has_begun;            /* its code has been entered */
	struct object *failure;    /* the TypeInitializationException, the same every time */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;
static struct class_init **inits; /* a root, which holds the list */

/* Whether the thread runs that constructor, or one that its runner is waiting for. */
static bool would_deadlock(const struct class_init *init, const struct per_thread *self)
{
	while (init && init->runner && init->runner != self)
		init = init->runner->awaited_init;
	return init && init->runner;
}

static void await_end(struct per_thread *self)
{
	thread_begin_blocking();
	pthread_mutex_lock(&lock);
	while (self->awaited_init->runner)
		pthread_cond_wait(&ended, &lock);
	self->awaited_init = NULL;
	pthread_mutex_unlock(&lock);
	thread_end_blocking();
}

static void wrap_failure(void *argument)
{
	struct class_init *init = argument;
	struct object *wrapper = object_new(CORLIB_TYPE("System", "TypeInitializationException"));
	char name[512];

	type_format(init->vtable->type, name, sizeof name);
	INVOKE(CORLIB_METHOD("System", "TypeInitializationException", ".ctor(String,Exception)"), wrapper,
	       string_from_utf8(name), init->failure);
	init->failure = wrapper;
}

static void run_constructor(void *argument)
{
	struct class_init *init = argument;
	struct method *constructor = type_class_constructor(init->vtable->type);
	struct entry_cell *cell = MUST(method_cell(constructor, &error_));

	MUST(method_signature(constructor, &error_));
	if (cell->kind == CELL_METHOD)
		runtime_resolve_call(&cell, NULL);
	init->has_begun = true;
	invoke(constructor, NULL, NULL, NULL);
}

/*
 * The runtime's own shortage is no fault of the class's, but a program counts on its constructor's running
 * only once. Those of mscorlib just fill in their fields, and nothing would work without them.
 */
static bool may_try_again(const struct class_init *init)
{
	return exception_is_shortage(init->failure) &&
	       (!init->has_begun || init->vtable->type->assembly == assembly_corlib());
}

static void run(struct class_init *init)
{
	init->runner->running_init = init;
	init->failure = invoke_protected(run_constructor, init);
	init->runner->running_init = init->outer;
	bool is_final = init->failure && !may_try_again(init);
	if (is_final)
		invoke_protected(wrap_failure, init);
	pthread_mutex_lock(&lock);
	init->runner = NULL;
	if (!init->failure)
		init->vtable->is_initialized = true;
	if (!is_final)
		LL_DELETE(*inits, init);
	pthread_cond_broadcast(&ended);
	pthread_mutex_unlock(&lock);
}

/* Returns the class's entry, or NULL when the caller may go on. `spare` is the entry if there was none. */
static struct class_init *join(struct vtable *vtable, struct per_thread *self, struct class_init *spare)
{
	struct class_init *init = NULL;

	pthread_mutex_lock(&lock);
	if (!vtable->is_initialized) {
		LL_SEARCH_SCALAR(*inits, init, vtable, vtable);
		if (!init) {
			*spare = (struct class_init){*inits, self->running_init, vtable, self, false, NULL};
			init = *inits = spare;
		} else if (would_deadlock(init, self)) {
			init = NULL;
		} else {
			self->awaited_init = init;
		}
	}
	pthread_mutex_unlock(&lock);
	return init;
}

bool class_init_start(struct error *error)
{
	inits = low_alloc(LOW_ROOTS, sizeof *inits);
	return inits || error_set(error, ERROR_OUT_OF_MEMORY, "no room for the runtime's roots");
}

void helper_initialize_class(struct vtable *vtable)
{
	if (vtable->is_initialized)
		return;
	struct per_thread *self = &thread_current()->runtime;

	/* Code that a constructor calls comes here at each use of the class. */
	for (const struct class_init *own = self->running_init; own; own = own->outer)
		if (own->vtable == vtable)
			return;
	struct class_init *spare = scratch_new(sizeof *spare);
	struct class_init *init = join(vtable, self, spare);

	if (!init)
		return;
	if (init == spare)
		run(init);
	else
		await_end(self);
	if (init->failure)
		throw_exception(init->failure);
}

void class_initialize(struct type *type)
{
	helper_initialize_class(vtable_require(type));
}
