/*
 * A host of libpitchpipe, for tests/e2e/test_embedding.py. A process has one runtime, so each run is one
 * scenario: embedding SCENARIO Hosted.dll. It prints nothing unless a check fails.
 */
#include <glob.h>
#include <math.h>
#include <pitchpipe.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) check((condition), #condition, __LINE__)
#define OK(call) CHECK((call) == PITCHPIPE_OK)
#define FAILS(call, status, text) \
	CHECK((call) == PITCHPIPE_ERROR_##status && strstr(pitchpipe_last_error(), text))
#define VALUE(KIND, member, ...) (&(struct pitchpipe_value){.kind = PITCHPIPE_##KIND, .member = __VA_ARGS__})
#define INTEGER(value) VALUE(INTEGER, integer, value)

static const char *assembly_path;
static struct pitchpipe_assembly *assembly;
static struct pitchpipe_value result;

static void check(bool holds, const char *condition, int line)
{
	if (!holds) {
		fprintf(stderr, "line %d: %s\nlast error: %s\n", line, condition, pitchpipe_last_error());
		_exit(EXIT_FAILURE);
	}
}

static void start(void)
{
	OK(pitchpipe_start_runtime());
	OK(pitchpipe_load_file(assembly_path, &assembly));
}

static struct pitchpipe_method *find(const char *type, const char *name)
{
	struct pitchpipe_method *method;
	OK(pitchpipe_find_method(assembly, type, name, &method));
	return method;
}

static enum pitchpipe_status call(const char *name, const struct pitchpipe_value *argument)
{
	pitchpipe_value_free(&result);
	return pitchpipe_call(find("Hosted", name), argument, argument != NULL, &result);
}

static int64_t combine(struct pitchpipe_method *method, int a, int b)
{
	struct pitchpipe_value combined;
	OK(pitchpipe_call(method, (struct pitchpipe_value[]){*INTEGER(a), *INTEGER(b)}, 2, &combined));
	return combined.integer;
}

static double counter(const char *name)
{
	double value;
	OK(pitchpipe_read_counter(name, &value));
	return value;
}

static size_t count_sockets(void)
{
	glob_t found = {0};
	glob("dotnet-diagnostic-*", 0, NULL, &found); /* the test makes TMPDIR our folder */
	size_t count = found.gl_pathc;
	globfree(&found);
	return count;
}

static int host_twice(int value)
{
	OK(pitchpipe_pitch(PITCHPIPE_PITCH_ALL, NULL)); /* the caller is on the stack, and must stay */
	return (int)combine(find("Hosted", "Add"), value, value);
}

static void values(void)
{
	start();
	CHECK(strcmp(pitchpipe_assembly_name(assembly), "Hosted") == 0);
	CHECK(combine(find("Hosted", "Add(Int32,Int32)"), -5, 3) == -2);
	OK(call("Halve", VALUE(REAL, real, 5)));
	CHECK(result.kind == PITCHPIPE_REAL && result.real == 2.5);
	OK(call("Echo", VALUE(STRING, string, "\u00e9\U0001F600")));
	CHECK(strcmp(result.string, "\u00e9\U0001F6003") == 0);
	for (int before = 0; before <= 17; before++) {
		char text[64], expected[80];
		snprintf(text, sizeof(text), "%.*s\u0100ABCDEFGHI\xC2\x80", before, "abcdefghijklmnopq");
		snprintf(expected, sizeof(expected), "%s%d", text, before + 11);
		OK(call("Echo", VALUE(STRING, string, text)));
		CHECK(strcmp(result.string, expected) == 0);
	}
	OK(call("Echo", VALUE(STRING, string, NULL)));
	CHECK(!result.string);
	OK(call("Reverse", VALUE(BYTES, bytes, {"a\0c", 3})));
	CHECK(result.bytes.size == 3 && memcmp(result.bytes.data, "c\0a", 3) == 0);
	int64_t place = 0;
	OK(call("Store", VALUE(POINTER, pointer, &place)));
	CHECK(result.kind == PITCHPIPE_VOID && place == INT64_MIN);

	struct pitchpipe_value arguments[] = {{0}, *INTEGER(2)};
	OK(pitchpipe_call(find("Tally", ".ctor"), INTEGER(40), 1, &arguments[0]));
	OK(call("Collect", NULL));
	OK(pitchpipe_call(find("Tally", "Add"), arguments, 2, &result));
	CHECK(result.integer == 42);
	pitchpipe_value_free(&arguments[0]);

	OK(pitchpipe_register_function("host_twice", (void (*)(void))host_twice));
	OK(call("ThroughHost", INTEGER(10)));
	CHECK(result.integer == 21);
}

static void from_memory(void)
{
	static char bytes[64 * 1024];
	FILE *file = fopen(assembly_path, "rb");
	size_t size = fread(bytes, 1, sizeof(bytes), file);
	fclose(file);
	OK(pitchpipe_start_runtime());
	FAILS(pitchpipe_load_memory(bytes, size / 4, &assembly), BAD_IMAGE, "");
	OK(pitchpipe_load_memory(bytes, size, &assembly));
	memset(bytes, 0, size);
	CHECK(combine(find("Hosted", "Multiply"), 6, 7) == 42);
}

static void errors(void)
{
	FAILS(pitchpipe_load_file(assembly_path, &assembly), STATE, "not been started");
	FAILS(pitchpipe_pitch(0, NULL), STATE, "not been started");
	FAILS(pitchpipe_set("no-such-setting", "1"), ARGUMENT, "no-such-setting");
	FAILS(pitchpipe_set("code-budget", "lots"), ARGUMENT, "lots");
	start();
	FAILS(pitchpipe_start_runtime(), STATE, "already");
	FAILS(pitchpipe_set("tier", "baseline"), STATE, "tier");
	struct pitchpipe_assembly *other;
	struct pitchpipe_method *method;
	int exit_code;
	FAILS(pitchpipe_load_file("missing.dll", &other), NOT_FOUND, "missing.dll");
	FAILS(pitchpipe_load_file(NULL, &other), ARGUMENT, "NULL");
	FAILS(pitchpipe_run_main(assembly, 0, NULL, &exit_code), NOT_FOUND, "entry point");
	FAILS(pitchpipe_find_method(assembly, "Absent", "Add", &method), NOT_FOUND, "Absent");
	FAILS(pitchpipe_find_method(assembly, "Hosted", "Absent", &method), NOT_FOUND, "Absent");
	FAILS(pitchpipe_find_method(assembly, "Hosted", "Equals", &method), ARGUMENT, "fits both");
	FAILS(pitchpipe_find_method(assembly, "Hosted", "Equals(Int32)", &method), NOT_FOUND, "Equals");
	OK(pitchpipe_find_method(assembly, "Hosted", "Equals(Object,Object)", &method));
	FAILS(call("Throw", NULL), EXCEPTION, "System.InvalidOperationException: on purpose");
	CHECK(strstr(pitchpipe_last_error(), "Hosted.Throw"));
	FAILS(call("Add", INTEGER(1)), EXCEPTION, "ArgumentException");
	FAILS(call("Halve", VALUE(STRING, string, "1")), EXCEPTION, "ArgumentException");
	FAILS(call("ThroughHost", INTEGER(1)), EXCEPTION, "host_twice");
	CHECK(counter("exception-count") >= 1 && counter("assembly-count") >= 2);
}

static _Atomic unsigned endings[PITCHPIPE_ENDING_FATAL + 1];

static void count_ending(enum pitchpipe_ending ending, int exit_code, const char *text)
{
	CHECK(ending != PITCHPIPE_ENDING_EXIT || exit_code == 7);
	CHECK(ending != PITCHPIPE_ENDING_UNHANDLED || strstr(text, "on purpose"));
	endings[ending]++;
}

static void outlives_the_program(void)
{
	start();
	for (int with_handler = 0; with_handler < 2; with_handler++) {
		pitchpipe_on_ending(with_handler ? count_ending : NULL);
		OK(call("ThrowOnThread", NULL));
		FAILS(call("Recurse", INTEGER(0)), STACK_OVERFLOW, "overflow");
		FAILS(call("Exit", NULL), EXITED, "7");
		CHECK(combine(find("Hosted", "Add"), 1, 2) == 3);
	}
	for (size_t i = 0; i <= PITCHPIPE_ENDING_FATAL; i++)
		CHECK(endings[i] == 1);
	FAILS(call("RecurseAllocating", INTEGER(0)), STACK_OVERFLOW, "overflow");
	FAILS(call("RecurseReflecting", NULL), STACK_OVERFLOW, "overflow");
	CHECK(combine(find("Hosted", "Add"), 1, 2) == 3);
}

static void settings(void)
{
	OK(pitchpipe_set("heap-limit", "32M"));
	OK(pitchpipe_set("diagnostics", "off"));
	setenv("PITCHPIPE_HEAP_LIMIT", "1G", 1);
	start();
	OK(pitchpipe_start_agent(NULL));
	CHECK(count_sockets() == 0);
	OK(call("Hoard", INTEGER(4)));
	FAILS(call("Hoard", INTEGER(64)), EXCEPTION, "OutOfMemoryException");
	OK(pitchpipe_set("code-budget", "3M"));
	CHECK(counter("code-budget") == 3 << 20);
	OK(pitchpipe_set("diagnostics", "on"));
	for (int i = 0; i < 2; i++) {
		OK(pitchpipe_start_agent(NULL));
		FAILS(pitchpipe_start_agent(NULL), STATE, "already");
		CHECK(count_sockets() == 1);
		pitchpipe_stop_agent();
		CHECK(count_sockets() == 0);
	}
}

static void missing_class_library(void)
{
	OK(pitchpipe_set("class-library", "nowhere"));
	FAILS(pitchpipe_start_runtime(), NOT_FOUND, "nowhere");
	OK(pitchpipe_start_agent(NULL));
}

static void *compile_one_method(void *method)
{
	CHECK(combine(method, 6, 7) == 42);
	struct pitchpipe_jit_stats own = pitchpipe_read_jit_stats(PITCHPIPE_THIS_THREAD);
	CHECK(own.methods == 1 && own.il_bytes == 4 && own.ticks > 0);
	return NULL;
}

/* It ends by printing the totals and waiting, so that the test can compare them with the tools'. */
static void statistics(void)
{
	start();
	OK(pitchpipe_start_agent("statistics"));
	CHECK(combine(find("Hosted", "Add"), 1, 2) == 3);
	struct pitchpipe_method *multiply = find("Hosted", "Multiply");
	struct pitchpipe_jit_stats own = pitchpipe_read_jit_stats(PITCHPIPE_THIS_THREAD);
	struct pitchpipe_jit_stats before = pitchpipe_read_jit_stats(PITCHPIPE_PROCESS);
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, compile_one_method, multiply) == 0 &&
	      pthread_join(thread, NULL) == 0);
	struct pitchpipe_jit_stats after = pitchpipe_read_jit_stats(PITCHPIPE_PROCESS);
	CHECK(after.methods == before.methods + 1 && after.il_bytes == before.il_bytes + 4 &&
	      after.ticks > before.ticks);
	struct pitchpipe_jit_stats own_after = pitchpipe_read_jit_stats(PITCHPIPE_THIS_THREAD);
	CHECK(memcmp(&own, &own_after, sizeof(own)) == 0);
	printf("%.0f %.0f %.0f\n", (double)after.methods, (double)after.il_bytes, (double)after.ticks);
	fflush(stdout);
	getchar();
}

static void pitching(void)
{
	start();
	struct pitchpipe_method *add = find("Hosted", "Add");
	CHECK(combine(add, 1, 2) == 3);
	double live = counter("code-bytes-live");
	struct pitchpipe_pitch_report report;
	OK(pitchpipe_pitch(PITCHPIPE_PITCH_ALL | PITCHPIPE_PITCH_DRY_RUN, &report));
	CHECK(report.methods_pitched > 0 && counter("code-bytes-live") == live &&
	      counter("methods-pitched-count") == 0);
	OK(pitchpipe_pitch(PITCHPIPE_PITCH_ALL, &report));
	CHECK(report.bytes_pitched > 0 && counter("code-bytes-live") == live - (double)report.bytes_pitched);
	CHECK(combine(add, 1, 2) == 3 && counter("methods-rejitted-count") == 1);
}

static sigjmp_buf after_fault;

static void on_host_fault(int number)
{
	siglongjmp(after_fault, number);
}

static void chains_handlers(void)
{
	signal(SIGSEGV, on_host_fault);
	start();
	FAILS(call("Length", VALUE(STRING, string, NULL)), EXCEPTION, "NullReferenceException");
	if (sigsetjmp(after_fault, 1) == 0) {
		volatile int *volatile nowhere = NULL;
		*nowhere = 1;
		CHECK(!"the fault was swallowed");
	}
	FAILS(call("Length", VALUE(STRING, string, NULL)), EXCEPTION, "NullReferenceException");
}

static void *stay_busy(void *method)
{
	for (;;) {
		CHECK(combine(method, 6, 7) == 42);
		OK(pitchpipe_pitch(PITCHPIPE_PITCH_ALL, NULL));
	}
	return NULL;
}

static void forks(void)
{
	start();
	OK(pitchpipe_start_agent(NULL));
	struct pitchpipe_method *add = find("Hosted", "Add");
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, stay_busy, find("Hosted", "Multiply")) == 0);
	for (int i = 0; i < 50; i++) {
		pid_t child = fork();
		if (child == 0) {
			FAILS(pitchpipe_call(add, NULL, 0, NULL), STATE, "forked");
			FAILS(pitchpipe_pitch(PITCHPIPE_PITCH_ALL, NULL), STATE, "forked");
			CHECK(counter("working-set") > 0);
			if (i % 2)
				OK(pitchpipe_start_agent("child"));
			CHECK(count_sockets() == 1U + i % 2);
			exit(EXIT_SUCCESS);
		}
		int status;
		CHECK(waitpid(child, &status, 0) == child && status == 0);
		CHECK(count_sockets() == 1 && combine(add, i, 1) == i + 1);
	}
}

/* A budget with no page to spare makes the runtime take a lock that a fork takes too. */
static void *start_then_set_budgets(void *has_set)
{
	start();
	CHECK(combine(find("Hosted", "Add"), 1, 2) == 3);
	char bytes[32];
	snprintf(bytes, sizeof(bytes), "%.0f", counter("code-bytes-resident"));
	for (;;) {
		OK(pitchpipe_set("code-budget", bytes));
		*(_Atomic bool *)has_set = true;
	}
	return NULL;
}

static void forks_while_settings_change(void)
{
	static _Atomic bool has_set;
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, start_then_set_budgets, (void *)&has_set) == 0);
	for (int i = 0; i < 30; i += has_set) {
		bool may_set = has_set;
		pid_t child = fork();
		if (child == 0)
			_exit(may_set && pitchpipe_set("diagnostics", "off") != PITCHPIPE_OK);
		int status;
		CHECK(waitpid(child, &status, 0) == child && status == 0);
	}
}

static sem_t sleeper_ready;
static int sleeper_pipe[2];

static void *call_then_sleep(void *blocks_signals)
{
	CHECK(combine(find("Hosted", "Add"), 1, 2) == 3);
	sigset_t all;
	sigfillset(&all);
	if (blocks_signals)
		pthread_sigmask(SIG_SETMASK, &all, NULL);
	sem_post(&sleeper_ready);
	CHECK(poll(&(struct pollfd){.fd = sleeper_pipe[0], .events = POLLIN}, 1, -1) == 1);
	/* It was never signalled, so nothing can have waited for it. */
	sigset_t pending;
	CHECK(sigpending(&pending) == 0 && sigisemptyset(&pending));
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		CHECK(!sigismember(&pending, number));
	pthread_sigmask(SIG_UNBLOCK, &all, NULL);
	CHECK(combine(find("Hosted", "Add"), 2, 2) == 4);
	return NULL;
}

static void leaves_idle_threads_alone(void)
{
	enum { SLEEPERS = 4, ROUNDS = 1000 };
	start();
	CHECK(pipe(sleeper_pipe) == 0 && sem_init(&sleeper_ready, 0, 0) == 0);
	pthread_t sleepers[SLEEPERS];
	for (size_t i = 0; i < SLEEPERS; i++)
		CHECK(pthread_create(&sleepers[i], NULL, call_then_sleep, i % 2 ? sleepers : NULL) == 0 &&
		      sem_wait(&sleeper_ready) == 0);
	for (int i = 0; i < ROUNDS; i++) {
		OK(call("Collect", NULL));
		OK(pitchpipe_pitch(PITCHPIPE_PITCH_ALL, NULL));
	}
	CHECK(counter("gen-2-gc-count") >= ROUNDS && counter("pitch-cycles-count") >= ROUNDS);
	CHECK(write(sleeper_pipe[1], "", 1) == 1);
	for (size_t i = 0; i < SLEEPERS; i++)
		CHECK(pthread_join(sleepers[i], NULL) == 0);
}

static void *count_up(void *total)
{
	for (int i = 0; i < 100000; i++)
		pitchpipe_counter_add(total, 1);
	return NULL;
}

/* It ends with as many counters as there may be, as long as they may be, for the test to read. */
static void host_counters(void)
{
	struct pitchpipe_counter *total;
	struct pitchpipe_counter_spec spec = {.provider = "Test", .name = "total", .kind = PITCHPIPE_TOTAL};
	OK(pitchpipe_counter_create(&spec, &total));
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, count_up, total) == 0 && !count_up(total) &&
	      pthread_join(thread, NULL) == 0);
	pitchpipe_counter_add(total, -1);
	pitchpipe_counter_set(total, NAN);
	CHECK(counter("total") == 200000);
	FAILS(pitchpipe_counter_create(&spec, &total), ARGUMENT, "exists");
	spec.name = "two words";
	FAILS(pitchpipe_counter_create(&spec, &total), ARGUMENT, "letters");
	spec.name = "working-set";
	FAILS(pitchpipe_counter_create(&spec, &total), ARGUMENT, "built-in");

	char name[64];
	char text[202] = {0};
	memset(text, 'x', 201);
	spec = (struct pitchpipe_counter_spec){text + 201 - 63, "long", PITCHPIPE_TOTAL, text + 201 - 31,
	                                       text};
	FAILS(pitchpipe_counter_create(&spec, &total), ARGUMENT, "help");
	spec.help++;
	spec.name = name;
	for (int i = 1; i < 128; i++) {
		snprintf(name, sizeof(name), "%063d", i);
		OK(pitchpipe_counter_create(&spec, &total));
		pitchpipe_counter_set(total, i);
	}
	spec.name = "extra";
	FAILS(pitchpipe_counter_create(&spec, &total), STATE, "128");
	OK(pitchpipe_start_agent(NULL));
	getchar();
}

int main(int argc, char **argv)
{
#define SCENARIO(name)      \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
	        SCENARIO(values),
	        SCENARIO(from_memory),
	        SCENARIO(errors),
	        SCENARIO(outlives_the_program),
	        SCENARIO(settings),
	        SCENARIO(missing_class_library),
	        SCENARIO(statistics),
	        SCENARIO(pitching),
	        SCENARIO(chains_handlers),
	        SCENARIO(forks),
	        SCENARIO(forks_while_settings_change),
	        SCENARIO(leaves_idle_threads_alone),
	        SCENARIO(host_counters),
	};
	CHECK(argc == 3);
	assembly_path = argv[2];
	for (size_t i = 0; i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (strcmp(argv[1], scenarios[i].name) == 0) {
			scenarios[i].run();
			return EXIT_SUCCESS;
		}
	}
	CHECK(!"there is no such scenario");
}
