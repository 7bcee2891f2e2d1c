#include "jitcore/compiler/backend/backend.h"
#include "jitcore/compiler/import/import.h"
#include "jitcore/compiler/optimizer/optimizer.h"
#include "jitcore/compiler/split.h"

static void run_passes(struct unit *unit, struct code_image *image)
{
	unit_enter_phase(unit, PHASE_import);
	unit_begin(unit, unit->request);
	import_method(unit);
	unit_enter_phase(unit, unit->is_optimizing ? PHASE_optimize : PHASE_allocate);
	if (unit->is_optimizing) {
		optimize(unit);
	} else {
		if (IR_POINTER == IR_I32) {
			struct splitter splitter = split_vregs(unit);

			for (struct block *block = unit->first_block; block; block = block->next)
				split_block(&splitter, block);
		}
		allocate_registers_quickly(unit);
	}
	unit_enter_phase(unit, PHASE_generate);
	generate_code(unit, image);
	image->il_size = unit->il_size;
	image->tier = unit->request->tier;
}

static bool attempt(struct unit unit, struct code_image *image)
{
	jmp_buf failure;

	unit.failure = &failure;
	if (setjmp(failure))
		return false;
	*image = (struct code_image){0};
	run_passes(&unit, image);
	return true;
}

bool compile_method(const struct compile_request *request, const struct runtime_layout *layout,
                    struct compiler_host *host, struct arena *scratch, struct code_image *image,
                    struct error *error)
{
	struct refusals refusals = {0};
	struct unit unit = {.request = request,
	                    .layout = layout,
	                    .host = host,
	                    .arena = scratch,
	                    .error = error,

	                    .refusals = &refusals};

	for (struct refusals known = refusals; !attempt(unit, image); known = refusals)
		if (refusals.count == known.count && refusals.is_too_complex == known.is_too_complex)
			return false;
	return true;
}
