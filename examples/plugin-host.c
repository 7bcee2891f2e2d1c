/*
 * A C program that loads a managed plugin, calls it, lets it call back, and then frees its machine code.
 *
 *   mcs -target:library Plugin.cs
 *   plugin-host Plugin.dll
 */
#include <inttypes.h>
#include <pitchpipe.h>
#include <stdio.h>
#include <stdlib.h>

static void check(enum pitchpipe_status status)
{
	if (status != PITCHPIPE_OK) {
		fprintf(stderr, "plugin-host: %s\n", pitchpipe_last_error());
		exit(EXIT_FAILURE);
	}
}

/* The plugin declares this with [DllImport("__Internal")]. */
static void host_log(const char *text)
{
	printf("plugin says: %s\n", text);
}

static void greet(struct pitchpipe_method *method, const char *name)
{
	struct pitchpipe_value argument = {.kind = PITCHPIPE_STRING, .string = name};
	struct pitchpipe_value result;
	if (pitchpipe_call(method, &argument, 1, &result) == PITCHPIPE_OK)
		printf("%s\n", result.string);
	else
		printf("the plugin failed, and the host goes on: %s\n", pitchpipe_last_error());
	pitchpipe_value_free(&result);
}

int main(int argc, char **argv)
{
	if (argc != 2) {
		fprintf(stderr, "usage: plugin-host PLUGIN.dll\n");
		return EXIT_FAILURE;
	}
	check(pitchpipe_set("heap-limit", "64M"));
	check(pitchpipe_start_runtime());
	check(pitchpipe_start_agent("plugin-host"));
	check(pitchpipe_register_function("host_log", (void (*)(void))host_log));

	struct pitchpipe_assembly *plugin;
	struct pitchpipe_method *method;
	check(pitchpipe_load_file(argv[1], &plugin));
	check(pitchpipe_find_method(plugin, "Example.Plugin", "Greet", &method));
	greet(method, "world");
	greet(method, "");

	struct pitchpipe_jit_stats stats = pitchpipe_read_jit_stats(PITCHPIPE_PROCESS);
	printf("compiled %" PRIu64 " methods, %" PRIu64 " bytes of IL\n", stats.methods, stats.il_bytes);
	struct pitchpipe_pitch_report report;
	check(pitchpipe_pitch(PITCHPIPE_PITCH_ALL, &report));
	printf("pitched %" PRIu64 " methods, %" PRIu64 " bytes of code\n", report.methods_pitched,
	       report.bytes_pitched);
	greet(method, "again");
	return EXIT_SUCCESS;
}
