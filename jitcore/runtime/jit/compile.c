#include "jitcore/runtime/jit/compile.h"

#include "jitcore/base/scratch.h"
#include "jitcore/compiler/recording/recorder.h"
#include "jitcore/runtime/jit/host.h"
#include "jitcore/runtime/jit/meter.h"
#include "jitcore/runtime/methods.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/settings.h"

enum { RECORDED_NAME_SIZE = 512 };

static struct runtime_layout layout;

bool jit_init(struct error *error)
{
#define AS_FUNCTION(name, result, parameters) (void (*)(void)) helper_##name,
	static void (*const helpers[])(void) = {HELPERS(AS_FUNCTION)};
#undef AS_FUNCTION
	unsigned shortages = error_shortages;
	struct delegate_layout delegate = delegate_layout();

	if (error_shortages != shortages)
		return error_set(error, ERROR_OUT_OF_MEMORY, "no memory to load the class Delegate");
	for (unsigned i = 0; i < HELPER_COUNT; i++) {
		struct entry_cell *cell = cell_new(CELL_NATIVE, NULL, arch_exit_thunk, error);

		if (!cell)
			return false;
		cell->function = helpers[i];
		layout.helper_cells[i] = to_low(cell);
	}
	layout.resolve_cell = to_low(cell_new(CELL_SLOT, NULL, arch_resolve_thunk, error));
	layout.object_vtable = to_low(vtable_of(type_primitive(TYPE_OBJECT), error));
	layout.thread_offset = arch_thread_offset();
	layout.thread_free_lists = offsetof(struct thread, free_lists);
	layout.thread_statics = offsetof(struct thread, runtime.statics);
	layout.thread_static_count = offsetof(struct thread, runtime.static_block_count);
	layout.vtable_is_initialized = offsetof(struct vtable, is_initialized);
	layout.vtable_element = offsetof(struct vtable, element);
	layout.vtable_ancestors = offsetof(struct vtable, ancestors);
	layout.vtable_type = offsetof(struct vtable, type);
	layout.type_object = offsetof(struct type, reflection_object);
	layout.delegate_cell = delegate.cell;
	layout.delegate_receiver = delegate.receiver;
	return layout.resolve_cell && layout.object_vtable &&
	       (!jit_settings.jit_record || recorder_open(jit_settings.jit_record, &layout, error));
}

/* With the wrappers that the settings ask for. */
static __attribute__((noinline)) bool compile_observed(struct method *method,
                                                       const struct compile_request *request,
                                                       struct host *host, struct code_image *image,
                                                       struct error *error)
{
	struct compiler_host *outer = &host->compiler;
	struct recorder recorder;
	struct meter meter;

	if (jit_settings.jit_record)
		outer = recorder_begin(&recorder, outer);
	if (jit_settings.jit_details)
		outer = meter_begin(&meter, outer, host->timing);
	bool is_compiled = compile_method(request, &layout, outer, host->scratch, image, error);
	if (jit_settings.jit_details)
		meter_end(&meter, request->tier);
	if (jit_settings.jit_record) {
		char name[RECORDED_NAME_SIZE];

		method_format(method, name, sizeof(name));
		recorder_end(&recorder, name, request, is_compiled ? image : NULL);
	}
	return is_compiled;
}

const void *jit_compile(struct entry_cell *cell, const struct compile_request *request,
                        const struct error **missing_assembly, struct error *error)
{
	struct jit_timing timing;
	struct code_image image;
	struct host host;
	const void *entry = NULL;
	unsigned shortages = error_shortages;

	jit_stats_begin(&timing);
	struct arena scratch = scratch_take();
	host_init(&host, &scratch, &timing, request->tier);
	bool is_compiled =
	        jit_settings.jit_details || jit_settings.jit_record
	                ? compile_observed(cell->method, request, &host, &image, error)
	                : compile_method(request, &layout, &host.compiler, &scratch, &image, error);
	/* An answer given during a shortage would stay in the code when that is over. */
	if (error_shortages != shortages) {
		is_compiled = error_set(error, ERROR_OUT_OF_MEMORY, "the compiler ran out of memory");
		if (host.unopened_assembly)
			*error = *host.unopened_assembly;
	}
	image.compile_ticks = jit_stats_end(&timing, request->tier, is_compiled ? image.il_size : 0,
	                                    is_compiled ? image.code_size : 0);
	if (is_compiled)
		entry = code_install(cell, &image, error);
	scratch_give_back(&scratch);
	*missing_assembly = host.missing_assembly;
	return entry;
}
