/* api_speed Embedded.exe OTHER.exe: times each call of pitchpipe.h. api_speed_mono.c has the cases that Mono
 * has. */
#include <err.h>
#include <pitchpipe.h>

#include "bench/api_timing.h"

#define INTEGER(value)                                \
	{                                             \
		PITCHPIPE_INTEGER, .integer = (value) \
	}
#define REAL(value)                             \
	{                                       \
		PITCHPIPE_REAL, .real = (value) \
	}

static struct pitchpipe_assembly *plugin;

static void must(enum pitchpipe_status status)
{
	if (status != PITCHPIPE_OK)
		errx(1, "%s", pitchpipe_last_error());
}

static struct pitchpipe_method *find(struct pitchpipe_assembly *assembly, const char *type, const char *name)
{
	struct pitchpipe_method *method;
	must(pitchpipe_find_method(assembly, type, name, &method));
	return method;
}

static void call(struct pitchpipe_method *method, const struct pitchpipe_value *arguments, size_t count)
{
	struct pitchpipe_value result;
	must(pitchpipe_call(method, arguments, count, &result));
	pitchpipe_value_free(&result);
}

static void time_call(const char *label, const char *name, const struct pitchpipe_value *arguments,
                      size_t count)
{
	struct pitchpipe_method *method = find(plugin, "Embedded", name);
	TIME(label, call(method, arguments, count));
}

static void time_loading(char **paths)
{
	struct pitchpipe_assembly *large, *other;
	TIME("set", must(pitchpipe_set("heap-limit", "1G")));
	TIME_ONCE("start the runtime", must(pitchpipe_start_runtime()));
	TIME_ONCE("load a small file", must(pitchpipe_load_file(paths[0], &plugin)));
	TIME_ONCE("load a large file", must(pitchpipe_load_file(LARGE_ASSEMBLY, &large)));
	static char bytes[LARGE];
	FILE *file = fopen(paths[1], "rb");
	if (!file)
		err(1, "%s", paths[1]);
	size_t size = fread(bytes, 1, sizeof(bytes), file);
	fclose(file);
	TIME_ONCE("load from memory", must(pitchpipe_load_memory(bytes, size, &other)));
	TIME("assembly name", pitchpipe_assembly_name(plugin));
	TIME("find a method, small type", find(plugin, "Embedded", "Add"));
	TIME("find a method, large type", find(large, "System.Uri", "UnescapeDataString"));
	TIME_ONCE("register a function",
	          must(pitchpipe_register_function("Embedded::Twice", (void (*)(void))host_twice)));
	int exit_code;
	TIME_ONCE("run Main", must(pitchpipe_run_main(plugin, 1, (const char *[]){SMALL_TEXT}, &exit_code)));
}

static void time_calls(void)
{
	typedef struct pitchpipe_value values[];
	char *ascii = repeated(SMALL_TEXT), *mixed = repeated("na\u00efve \u6587\u5b57 ");
	time_call("call, 2 integers", "Add", (values){INTEGER(1), INTEGER(2)}, 2);
	time_call(
	        "call, 8 numbers", "Sum",
	        (values){REAL(1), REAL(2), REAL(3), REAL(4), INTEGER(5), INTEGER(6), INTEGER(7), INTEGER(8)},
	        8);
	time_call("call, 20 letters there and back", "Text",
	          (values){{PITCHPIPE_STRING, .string = SMALL_TEXT}}, 1);
	time_call("call, 1 MB of ASCII there and back", "Text", (values){{PITCHPIPE_STRING, .string = ascii}},
	          1);
	time_call("call, 1 MB of mixed text there and back", "Text",
	          (values){{PITCHPIPE_STRING, .string = mixed}}, 1);
	time_call("call, 16 bytes there and back", "Bytes", (values){{PITCHPIPE_BYTES, .bytes = {ascii, 16}}},
	          1);
	time_call("call, 1 MB of bytes there and back", "Bytes",
	          (values){{PITCHPIPE_BYTES, .bytes = {ascii, LARGE}}}, 1);
	time_call("construct, hold and free an object", ".ctor", NULL, 0);
	struct pitchpipe_value object;
	must(pitchpipe_call(find(plugin, "Embedded", ".ctor"), NULL, 0, &object));
	time_call("call a virtual method", "Virtual", &object, 1);
	time_call("1,000 calls back to the host", "CallBack", (values){INTEGER(CALLBACKS)}, 1);
	struct pitchpipe_method *thrower = find(plugin, "Embedded", "Throw");
	TIME("call that throws, with its text",
	     must(pitchpipe_call(thrower, NULL, 0, NULL) != PITCHPIPE_ERROR_EXCEPTION));
	free(ascii);
	free(mixed);
}

static void skip_counter(void *context, const char *name, double value)
{
	(void)context;
	(void)name;
	(void)value;
}

static void skip_row(void *context, const struct pitchpipe_jit_row *row)
{
	(void)context;
	(void)row;
}

static void time_statistics(void)
{
	struct pitchpipe_counter *counter;
	char name[16];
	double value;
	TIME_ONCE(
	        "create 128 counters", for (int i = 0; i < 128; i++) {
		        snprintf(name, sizeof(name), "counter-%d", i);
		        must(pitchpipe_counter_create(
		                &(struct pitchpipe_counter_spec){.provider = "Bench", .name = name},
		                &counter));
	        });
	TIME("add to a counter", pitchpipe_counter_add(counter, 1));
	TIME("set a counter", pitchpipe_counter_set(counter, 1));
	TIME("read a built-in counter", must(pitchpipe_read_counter("code-bytes-live", &value)));
	TIME("read working-set", must(pitchpipe_read_counter("working-set", &value)));
	TIME("read the last of 128 host counters", must(pitchpipe_read_counter(name, &value)));
	TIME("each counter", pitchpipe_each_counter(skip_counter, NULL));
	TIME("JIT statistics", pitchpipe_read_jit_stats(PITCHPIPE_PROCESS));
	TIME("each JIT row", pitchpipe_each_jit_row(skip_row, NULL));
	TIME("dry pitch", must(pitchpipe_pitch(PITCHPIPE_PITCH_ALL | PITCHPIPE_PITCH_DRY_RUN, NULL)));
	TIME_ONCE("pitch all", must(pitchpipe_pitch(PITCHPIPE_PITCH_ALL, NULL)));
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: api_speed Embedded.exe OTHER.exe");
	time_loading(argv + 1);
	time_calls();
	time_statistics();
	struct pitchpipe_setting setting;
	TIME("version, last error, a setting and both handlers",
	     (pitchpipe_version(), pitchpipe_last_error(), pitchpipe_describe_setting(0, &setting),
	      pitchpipe_on_message(NULL), pitchpipe_on_ending(NULL)));
	TIME("start and stop the agent", (must(pitchpipe_start_agent(NULL)), pitchpipe_stop_agent()));
	TIME_ONCE("finish", must(pitchpipe_finish()));
	return 0;
}
