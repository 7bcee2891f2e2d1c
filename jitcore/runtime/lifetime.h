/* How the program starts and ends: what reaches the embedder's hooks. */
#pragma once

#include "jitcore/runtime/object.h"

/* Environment.Exit and Environment.ExitCode. */
_Noreturn void runtime_exit(int exit_code);
extern _Atomic int runtime_exit_code;
extern _Atomic bool runtime_is_shutting_down;

/* For the outermost C function of a thread that the runtime started, with what invoke_catching() gave. */
void runtime_report_unhandled(struct object *exception);

/* Async-signal-safe. */
_Noreturn void runtime_fatal(const char *message);

/* NULL, and no arguments, until Main runs. The first argument is the assembly's path. */
struct assembly *runtime_entry_assembly(void);
struct array *runtime_command_line(void);

/* The one AppDomain, made when it is first asked for. */
struct object *runtime_domain(void);

/* For jitcore_read_counters(). Whoever causes the event adds to these, in relaxed order. */
struct runtime_counters {
	_Atomic uint64_t exceptions, pool_threads, pool_completed_items, lock_contentions;
};
extern struct runtime_counters runtime_counters;

/* For the embedder's API. */
struct jitcore_hooks;
void runtime_set_hooks(const struct jitcore_hooks *given);
void runtime_report_fatal(const char *message); /* only calls the hook */

/* Runs Main, waits for foreground threads and runs the ProcessExit handlers. Throws what leaves Main. */
int runtime_run_main(struct assembly *assembly, int count, const char *const *arguments);
