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
};

/* Why the calling thread's latest failed call failed. Valid until its next one fails; never NULL. */
const char *pitchpipe_last_error(void);

/* Takes warnings and log lines, without a newline, on any thread. It must not call this library. */
typedef void (*pitchpipe_message_handler)(const char *line);
void pitchpipe_on_message(pitchpipe_message_handler handler);

/* ---- The agent ---- */

/*
 * Opens the diagnostics socket in TMPDIR and starts the thread that serves it. Tools list the process
 * as `name`, or by the program's name if that is NULL. With diagnostics off, this does nothing. If
 * DOTNET_DiagnosticPorts names a port that suspends, this returns when its tool says so.
 *
 * A forked child has no agent until it calls this itself.
 */
enum pitchpipe_status pitchpipe_start_agent(const char *name);

/* Sends the last samples and removes the socket. It also runs at exit(). The agent may be started again. */
void pitchpipe_stop_agent(void);

/* ---- Counters ---- */

/* A built-in counter, such as "code-bytes-live", or one of the host's, as a snapshot would show it. */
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
