/* Where a call goes that found no code: first calls, calls after a pitch, and first virtual calls. */
#include "jitcore/runtime/dispatch.h"
#include "jitcore/runtime/jit/compile.h"
#include "jitcore/runtime/jit/host.h"
#include "jitcore/runtime/methods.h"
#include "jitcore/runtime/reflection/reflection.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"
#include "jitcore/settings.h"

#include <pthread.h>

/* Only for sleeping while another thread compiles the same method. */
static pthread_mutex_t wait_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t compiled = PTHREAD_COND_INITIALIZER;
static _Atomic unsigned waiters;

static void wait_for_compiler(struct entry_cell *cell)
{
	thread_begin_blocking();
	pthread_mutex_lock(&wait_lock);
	waiters++;
	while (cell->is_compiling)
		pthread_cond_wait(&compiled, &wait_lock);
	waiters--;
	pthread_mutex_unlock(&wait_lock);
	thread_end_blocking();
}

/* Sequentially consistent, like the waiter's side: one of the two sees the other's store. */
static void release_claim(struct entry_cell *cell)
{
	cell->is_compiling = false;
	if (!waiters)
		return;
	pthread_mutex_lock(&wait_lock);
	pthread_cond_broadcast(&compiled);
	pthread_mutex_unlock(&wait_lock);
}

static _Noreturn void throw_for_method(struct method *method, const struct error *cause)
{
	struct error error;
	char name[160];

	method_format(method, name, sizeof(name));
	error_set(&error, cause->kind, "%s: %s", name, cause->message);
	throw_error(&error);
}

static const void *compile_claimed(struct entry_cell *cell, const struct error **missing_assembly,
                                   struct error *error)
{
	struct implementation implementation;

	if (!method_implementation(cell->method, &implementation, error))
		return NULL;
	struct compile_request request = {
	        .method = to_handle(implementation.il),
	        .tier = jit_settings.tier == TIERING_OPTIMIZED ? TIER_OPTIMIZED : TIER_BASELINE,
	        .cell = to_low(cell),
	};
	return jit_compile(cell, &request, missing_assembly, error);
}

/* If the program's AssemblyResolve handlers supply an assembly that was missing, compiles again. */
static const void *enter_method(struct entry_cell *cell)
{
	for (bool is_first_try = true;; is_first_try = false) {
		const struct error *missing_assembly = NULL;
		struct error error;

		while (atomic_exchange(&cell->is_compiling, true))
			wait_for_compiler(cell);
		const void *entry = is_first_try ? code_relink(cell) : NULL;
		if (!entry)
			entry = compile_claimed(cell, &missing_assembly, &error);
		release_claim(cell);
		if (missing_assembly && assembly_resolve_missing(missing_assembly))
			continue;
		if (!entry)
			throw_for_method(cell->method, &error);
		return entry;
	}
}

static struct entry_cell *find_override(const struct entry_cell *cell, struct vtable *vtable)
{
	struct method *declared = cell->kind == CELL_SLOT
	                                  ? MUST(type_slot_declaration(vtable->type, cell->slot, &error_))
	                                  : cell->method;
	struct method *method = MUST(type_resolve_virtual(vtable->type, declared, &error_));
	struct entry_cell *found = MUST(method_object_cell(method, &error_));

	if (cell->kind == CELL_SLOT)
		atomic_store_explicit(&vtable->slots[cell->slot], to_low(found), memory_order_release);
	else
		dispatch_insert(vtable, to_low(cell), to_low(found));
	return found;
}

const void *runtime_resolve_call(struct entry_cell **cell, void *first_argument)
{
	if ((*cell)->kind == CELL_SLOT || (*cell)->kind == CELL_DISPATCH) {
		*cell = find_override(*cell, object_vtable(first_argument));
		const void *code = atomic_load_explicit(&(*cell)->code, memory_order_acquire);
		if (code != arch_resolve_thunk)
			return code;
	}
	return enter_method(*cell);
}
