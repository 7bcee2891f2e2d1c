/* The cases of api_speed.c on Mono's embedding API. Results are copied out to C, as Pitchpipe's are. */
#include <err.h>
#include <mono/jit/jit.h>
#include <mono/metadata/assembly.h>

#include "bench/api_timing.h"

static MonoDomain *domain;
static MonoAssembly *plugin;

static void *must(void *result)
{
	if (!result)
		errx(1, "a call of Mono's failed");
	return result;
}

static MonoMethod *find(MonoAssembly *assembly, const char *space, const char *type, const char *name)
{
	MonoClass *owner = must(mono_class_from_name(mono_assembly_get_image(assembly), space, type));
	return must(mono_class_get_method_from_name(owner, name, -1));
}

static MonoObject *call(MonoMethod *method, void *self, void **arguments)
{
	MonoObject *exception = NULL, *result = mono_runtime_invoke(method, self, arguments, &exception);
	if (exception)
		errx(1, "%s threw", mono_method_get_name(method));
	return result;
}

static void time_numbers(const char *label, const char *name, void **arguments)
{
	MonoMethod *method = find(plugin, "", "Embedded", name);
	TIME(label, mono_object_unbox(call(method, NULL, arguments)));
}

static void time_text(const char *label, const char *text)
{
	MonoMethod *method = find(plugin, "", "Embedded", "Text");
	TIME(label, mono_free(mono_string_to_utf8(
	                    (MonoString *)call(method, NULL, (void *[]){mono_string_new(domain, text)}))));
}

static void time_bytes(const char *label, const char *bytes, size_t size)
{
	MonoMethod *method = find(plugin, "", "Embedded", "Bytes");
	TIME(label, {
		MonoArray *array = mono_array_new(domain, mono_get_byte_class(), size);
		memcpy(mono_array_addr_with_size(array, 1, 0), bytes, size);
		array = (MonoArray *)call(method, NULL, (void *[]){array});
		mono_free(memcpy(malloc(size), mono_array_addr_with_size(array, 1, 0), size));
	});
}

static uint32_t construct(MonoMethod *constructor)
{
	MonoObject *object = mono_object_new(domain, mono_method_get_class(constructor));
	call(constructor, object, NULL);
	return mono_gchandle_new(object, 0);
}

static void time_objects(void)
{
	MonoMethod *constructor = find(plugin, "", "Embedded", ".ctor"),
	           *declared = find(plugin, "", "Embedded", "Virtual"),
	           *thrower = find(plugin, "", "Embedded", "Throw");
	TIME("construct, hold and free an object", mono_gchandle_free(construct(constructor)));
	uint32_t handle = construct(constructor);
	TIME("call a virtual method", {
		MonoObject *object = mono_gchandle_get_target(handle);
		mono_object_unbox(call(mono_object_get_virtual_method(object, declared), object, NULL));
	});
	TIME("call that throws, with its text", {
		MonoObject *exception = NULL;
		mono_runtime_invoke(thrower, NULL, NULL, &exception);
		mono_free(mono_string_to_utf8(mono_object_to_string(must(exception), NULL)));
	});
}

static void time_loading(char **paths)
{
	MonoAssembly *large;
	TIME_ONCE("start the runtime", domain = must(mono_jit_init_version("bench", "v4.0.30319")));
	TIME_ONCE("load a small file", plugin = must(mono_domain_assembly_open(domain, paths[0])));
	TIME_ONCE("load a large file", large = must(mono_domain_assembly_open(domain, LARGE_ASSEMBLY)));
	static char bytes[LARGE];
	FILE *file = must(fopen(paths[1], "rb"));
	uint32_t size = (uint32_t)fread(bytes, 1, sizeof(bytes), file);
	fclose(file);
	MonoImageOpenStatus status;
	TIME_ONCE("load from memory",
	          must(mono_assembly_load_from(must(mono_image_open_from_data(bytes, size, 1, &status)),
	                                       "other", &status)));
	TIME("assembly name", mono_assembly_name_get_name(mono_assembly_get_name(plugin)));
	TIME("find a method, small type", find(plugin, "", "Embedded", "Add"));
	TIME("find a method, large type", find(large, "System", "Uri", "UnescapeDataString"));
	TIME_ONCE("register a function", mono_add_internal_call("Embedded::Twice", (const void *)host_twice));
	TIME_ONCE("run Main", mono_jit_exec(domain, plugin, 2, (char *[]){paths[0], (char *)SMALL_TEXT}));
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: api_speed_mono Embedded.exe OTHER.exe");
	time_loading(argv + 1);
	char *ascii = repeated(SMALL_TEXT), *mixed = repeated("na\u00efve \u6587\u5b57 ");
	int32_t small = 1, callbacks = CALLBACKS;
	int64_t wide = 1;
	double real = 1;
	time_numbers("call, 2 integers", "Add", (void *[]){&small, &small});
	time_numbers("call, 8 numbers", "Sum",
	             (void *[]){&real, &real, &real, &real, &wide, &wide, &wide, &wide});
	time_numbers("1,000 calls back to the host", "CallBack", (void *[]){&callbacks});
	time_text("call, 20 letters there and back", SMALL_TEXT);
	time_text("call, 1 MB of ASCII there and back", ascii);
	time_text("call, 1 MB of mixed text there and back", mixed);
	time_bytes("call, 16 bytes there and back", ascii, 16);
	time_bytes("call, 1 MB of bytes there and back", ascii, LARGE);
	time_objects();
	free(ascii);
	free(mixed);
	return 0;
}
