/*
 * libpitchpipe: run CIL inside a C program, and show it and the program's own counters to Pitchpipe's
 * tools and to .NET's. Build with `pkg-config --cflags --libs pitchpipe`.
 *
 * A process has one agent and one runtime, and may start either or both. The library never exits or
 * prints. Any thread may call any function, but no signal handler may. Text is UTF-8.
 */
#ifndef PITCHPIPE_H
#define PITCHPIPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The library's release, such as "0.1.0". */
const char *pitchpipe_version(void);

/* ---- Errors and messages ---- */

enum pitchpipe_status {
	PITCHPIPE_OK,
	PITCHPIPE_ERROR_ARGUMENT,  /* an argument or a setting is invalid */
	PITCHPIPE_ERROR_STATE,     /* the call is not possible now, as before the runtime has started */
	PITCHPIPE_ERROR_SYSTEM,    /* memory ran out, or the system refused something */
	PITCHPIPE_ERROR_NOT_FOUND, /* no such file, type, method or counter */
	PITCHPIPE_ERROR_BAD_IMAGE, /* the file is damaged, or is not an assembly that this runtime can run */
	PITCHPIPE_ERROR_EXCEPTION, /* managed code threw; the text has the type, message and stack */
	PITCHPIPE_ERROR_EXITED,    /* managed code called Environment.Exit */
	PITCHPIPE_ERROR_STACK_OVERFLOW,
	PITCHPIPE_ERROR_TIMEOUT, /* a thread did not answer a pitch cycle, so nothing was freed */
};

/* Why the calling thread's latest failed call failed. Valid until its next one fails; never NULL. */
const char *pitchpipe_last_error(void);

/* Takes warnings and log lines, without a newline, on any thread. It must not call this library. */
typedef void (*pitchpipe_message_handler)(const char *line);
void pitchpipe_on_message(pitchpipe_message_handler handler);

/* ---- Settings ---- */

/*
 * Sets what the flag --NAME of pitchpipe-run sets: pitchpipe_set("code-budget", "2M"). A switch takes
 * "on" or "off". Each setting starts from the variable PITCHPIPE_NAME, and this call overrides that.
 * Only code-budget and diagnostics can change once the runtime has started.
 */
enum pitchpipe_status pitchpipe_set(const char *name, const char *value);

struct pitchpipe_setting {
	const char *name;
	const char *argument; /* such as "SIZE"; NULL for a switch */
	const char *help;
};

/* For a host's own flags or help text. False past the last setting. */
bool pitchpipe_describe_setting(size_t index, struct pitchpipe_setting *setting);

/* ---- The agent ---- */

/*
 * Opens the diagnostics socket in TMPDIR and starts the thread that serves it. Tools list the process
 * as `name`, or by the program's name if that is NULL. With diagnostics off, this does nothing. If
 * DOTNET_DiagnosticPorts names a port that suspends, this returns when its tool says so.
 *
 * A forked child has no agent until it calls this itself.
 */
enum pitchpipe_status pitchpipe_start_agent(const char *name);

/* Sends the last samples and removes the socket. The agent may be started again. */
void pitchpipe_stop_agent(void);

/*
 * Ends automatic pitching, writes the profile if profile-out is set, and stops the agent. It runs by itself
 * at exit(), so a host calls it only to learn the result, or when it ends in another way. Managed code can
 * still run afterwards.
 */
enum pitchpipe_status pitchpipe_finish(void);

/* ---- The runtime ---- */

/* What would end a managed program. The host decides whether it ends this one. */
enum pitchpipe_ending {
	/* Environment.Exit. If the handler returns, the thread's call fails with PITCHPIPE_ERROR_EXITED. */
	PITCHPIPE_ENDING_EXIT,
	/* An exception that no call can return, as on a managed thread. If the handler returns, all else goes
	   on. */
	PITCHPIPE_ENDING_UNHANDLED,
	/*
	 * The handler may be inside a signal handler. If it returns after a stack overflow in managed code,
	 * the call fails with PITCHPIPE_ERROR_STACK_OVERFLOW; after any other cause the process aborts.
	 */
	PITCHPIPE_ENDING_FATAL,
};

/* Runs on the thread concerned. `exit_code` is for PITCHPIPE_ENDING_EXIT, and `text` for the others. */
typedef void (*pitchpipe_ending_handler)(enum pitchpipe_ending ending, int exit_code, const char *text);
/* Without a handler, unhandled exceptions go to the message handler. */
void pitchpipe_on_ending(pitchpipe_ending_handler handler);

/*
 * Loads the class library and starts the collector; once in a process, and for good. Signal handlers that
 * the host has set by now still get the faults of its own code. A forked child cannot use its parent's
 * runtime: calls fail with PITCHPIPE_ERROR_STATE.
 */
enum pitchpipe_status pitchpipe_start_runtime(void);

/* Both last as long as the process. */
struct pitchpipe_assembly;
struct pitchpipe_method;

/* What the assembly refers to is looked for beside it, and in the class library. */
enum pitchpipe_status pitchpipe_load_file(const char *path, struct pitchpipe_assembly **assembly);
/* Copies the bytes. */
enum pitchpipe_status pitchpipe_load_memory(const void *bytes, size_t size,
                                            struct pitchpipe_assembly **assembly);
const char *pitchpipe_assembly_name(const struct pitchpipe_assembly *assembly);

/* Runs the entry point with Main's arguments, and waits for the program's foreground threads. */
enum pitchpipe_status pitchpipe_run_main(struct pitchpipe_assembly *assembly, int count,
                                         const char *const *arguments, int *exit_code);

/*
 * `type` is "Space.Name" or "Space.Outer/Inner". `name` is "Add", or "Add(Int32,String[])" to choose among
 * overloads. A constructor is ".ctor".
 */
enum pitchpipe_status pitchpipe_find_method(struct pitchpipe_assembly *assembly, const char *type,
                                            const char *name, struct pitchpipe_method **method);

enum pitchpipe_value_kind {
	PITCHPIPE_VOID,
	PITCHPIPE_INTEGER, /* any integer, bool, char or enum; an argument out of range is refused */
	PITCHPIPE_REAL,    /* float or double */
	PITCHPIPE_POINTER, /* IntPtr, a pointer, or a `ref` or `out` of a type that holds no references */
	PITCHPIPE_STRING,  /* copied; may be NULL */
	PITCHPIPE_BYTES,   /* byte[], copied; `data` is NULL for a null array */
	PITCHPIPE_OBJECT,  /* a handle that keeps an object alive; 0 is null */
};

struct pitchpipe_value {
	enum pitchpipe_value_kind kind;
	union {
		int64_t integer;
		double real;
		void *pointer;
		const char *string;
		struct {
			const void *data;
			size_t size;
		} bytes;
		uint32_t object;
	};
};

enum { PITCHPIPE_ARGUMENTS_MAX = 64 };

/*
 * Calls a method on this thread, which needs no setting up. An instance method takes its object first, and
 * is dispatched virtually; a constructor takes none, and returns the new one. `result` may be NULL.
 */
enum pitchpipe_status pitchpipe_call(struct pitchpipe_method *method, const struct pitchpipe_value *arguments,
                                     size_t count, struct pitchpipe_value *result);
/* Frees the string, bytes or handle in a result. */
void pitchpipe_value_free(struct pitchpipe_value *result);

/*
 * Makes a C function the body of each [DllImport("__Internal")] method whose entry point is `name`, or of
 * the internal call "Space.Type::Method". Arguments are marshalled as for any P/Invoke.
 */
enum pitchpipe_status pitchpipe_register_function(const char *name, void (*function)(void));

/* ---- Statistics and pitching ---- */

/* As System.Runtime.JitInfo gives them. They never tear and never go back. */
struct pitchpipe_jit_stats {
	uint64_t il_bytes;
	uint64_t methods;
	uint64_t ticks; /* of 100 ns */
};

enum pitchpipe_scope { PITCHPIPE_PROCESS, PITCHPIPE_THIS_THREAD };

struct pitchpipe_jit_stats pitchpipe_read_jit_stats(enum pitchpipe_scope scope);

enum pitchpipe_jit_group { PITCHPIPE_BY_TIER, PITCHPIPE_BY_PHASE, PITCHPIPE_BY_QUERY };

/* A line of the JIT report. Later releases may add members at the end. */
struct pitchpipe_jit_row {
	enum pitchpipe_jit_group group;
	const char *name;
	const char *tier; /* NULL for a query */
	uint64_t count;   /* methods compiled, times that the phase was entered, or queries asked */
	uint64_t ticks;
	uint64_t query_ticks;            /* the part of `ticks` in which the runtime answered the compiler */
	uint64_t il_bytes, native_bytes; /* for a tier */
};

/* Gives each tier followed by its phases, then the queries. Phases and queries need the setting jit-details.
 */
typedef void (*pitchpipe_jit_visitor)(void *context, const struct pitchpipe_jit_row *row);
void pitchpipe_each_jit_row(pitchpipe_jit_visitor visit, void *context);

enum pitchpipe_pitch_flags {
	PITCHPIPE_PITCH_ALL = 1,     /* everything that is on no stack, however recently used */
	PITCHPIPE_PITCH_DRY_RUN = 2, /* report, and change nothing */
};

struct pitchpipe_pitch_report {
	uint64_t methods_pitched;
	uint64_t bytes_pitched;
	uint64_t bytes_returned; /* whole pages given back to the kernel */
	uint64_t methods_kept;   /* for any reason, the three below among them */
	uint64_t kept_on_stack;
	uint64_t kept_recently_used;
	uint64_t kept_too_small;
	uint64_t live_bytes;       /* after the cycle */
	double pause_seconds;      /* the longest time that a thread was held */
	double suspension_seconds; /* the slowest thread's time to stop */
	double cycle_seconds;
	uint64_t unresponsive_thread; /* with PITCHPIPE_ERROR_TIMEOUT: the id of the thread that did not
	                                 answer */
	uint64_t reserved[4];
};

/* Frees the machine code of methods that are not in use; their next call compiles them again. `report` may be
 * NULL. */
enum pitchpipe_status pitchpipe_pitch(unsigned flags, struct pitchpipe_pitch_report *report);

/* ---- Counters ---- */

/*
 * A built-in counter, such as "code-bytes-live", as a snapshot would show it. One of the host's goes by
 * "provider/name", and here also by its name alone.
 */
enum pitchpipe_status pitchpipe_read_counter(const char *name, double *value);

typedef void (*pitchpipe_counter_visitor)(void *context, const char *name, double value);
void pitchpipe_each_counter(pitchpipe_counter_visitor visit, void *context);

enum pitchpipe_counter_kind {
	PITCHPIPE_GAUGE, /* a level, which may fall */
	PITCHPIPE_TOTAL, /* a running total; dotnet-counters shows its rate */
};

struct pitchpipe_counter_spec {
	const char
	        *provider; /* the group that tools select; this and `name` are 1 to 63 of A-Z a-z 0-9 . _ - */
	const char *name;  /* unique in the process */
	enum pitchpipe_counter_kind kind;
	const char *unit; /* up to 31 bytes, or NULL */
	const char *help; /* up to 200 bytes, or NULL */
};

struct pitchpipe_counter;

/* Publishes a counter that starts at 0 and lasts as long as the process; 128 at most. The text is copied. */
enum pitchpipe_status pitchpipe_counter_create(const struct pitchpipe_counter_spec *spec,
                                               struct pitchpipe_counter **counter);

/*
 * These two take no lock and make no system call, and are safe even in a signal handler. They ignore a
 * NULL counter, a result that is not finite, and one that would make a total fall.
 */
void pitchpipe_counter_add(struct pitchpipe_counter *counter, double amount);
void pitchpipe_counter_set(struct pitchpipe_counter *counter, double value);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
