#include "jitcore/compiler/backend/backend.h"
#include "jitcore/compiler/import/import.h"

static void run_passes(struct unit *unit, struct code_image *image)
{
	/* Number 0 means none. */
	unit_new_vreg(unit, IR_VOID);
	unit_new_slot(unit, 0);
	import_method(unit);
	allocate_registers_quickly(unit);
	generate_code(unit, image);
	image->il_size = unit->il_size;
}

bool compile_method(const struct compile_request *request, const struct runtime_layout *layout,
                    struct compiler_host *host, struct arena *scratch, struct code_image *image,
                    struct error *error)
{
	jmp_buf failure;
	struct unit unit = {.request = request,
	                    .layout = layout,
	                    .host = host,
	                    .arena = scratch,
	                    .error = error,
	                    .failure = &failure,
	                    .is_optimizing = request->tier == TIER_OPTIMIZED};

	if (setjmp(failure))
		return false;
	*image = (struct code_image){.tier = request->tier};
	run_passes(&unit, image);
	return true;
}
