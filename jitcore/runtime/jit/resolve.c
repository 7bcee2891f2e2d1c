/* Where a call goes that found no code: first calls, calls after a pitch, and first virtual calls. */
#include "jitcore/runtime/boundary.h"
#include "jitcore/runtime/dispatch.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/jit/tiering.h"
#include "jitcore/runtime/methods.h"
#include "jitcore/runtime/reflection/reflection.h"
#include "jitcore/runtime/throw.h"

static _Noreturn void throw_for_method(struct method *method, const struct error *cause)
{
	struct error error;
	char name[160];

	method_format(method, name, sizeof(name));
	error_set(&error, cause->kind, "%s: %s", name, cause->message);
	throw_error(&error);
}

static const void *enter_method(struct entry_cell *cell)
{
	struct type *module = SURELY(assembly_initializer(cell->method->owner->assembly));
	const struct error *missing_assembly = NULL;
	struct error error;

	faults_check_stack();
	if (module)
		class_initialize(module);
	const void *entry = tiering_enter(cell, &missing_assembly, &error);

	while (missing_assembly && assembly_resolve_missing(missing_assembly))
		entry = tiering_compile_again(cell, &missing_assembly, &error);
	if (!entry)
		throw_for_method(cell->method, &error);
	return entry;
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
