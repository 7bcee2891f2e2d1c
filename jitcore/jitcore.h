/*
 * The CIL runtime as its embedder sees it. There is one runtime in a process, and it is never shut down.
 * It neither exits nor prints. Once it has started, any thread may call any function here.
 */
#pragma once

#include "jitcore/base/error.h"

#include <stddef.h>
#include <stdint.h>

struct assembly;
struct method;

enum jitcore_failure_kind {
	JITCORE_EXCEPTION,      /* a managed exception; the runtime's own errors are reported as these too */
	JITCORE_EXITED,         /* managed code called Environment.Exit */
	JITCORE_STACK_OVERFLOW, /* the call's frames were abandoned, and no handler ran */
};

/* The texts are UTF-8 and never NULL. */
struct jitcore_failure {
	enum jitcore_failure_kind kind;
	int exit_code;       /* JITCORE_EXITED */
	const char *type;    /* "System.InvalidOperationException" */
	const char *message; /* Exception.Message */
	const char *stack;   /* Exception.StackTrace */
	const char *text;    /* Exception.ToString(): all three, with the inner exceptions */
	char *storage;       /* holds the texts */
};

/* Frees the texts of a failure that a function here filled in. */
void jitcore_failure_fini(struct jitcore_failure *failure);

/* Each runs on the thread concerned, outside managed code, and may be NULL. */
struct jitcore_hooks {
	void *context;
	/*
	 * Environment.Exit, after the ProcessExit handlers. If the hook returns, the thread's managed frames
	 * are abandoned, and its outermost call fails with JITCORE_EXITED.
	 */
	void (*exit)(void *context, int exit_code);
	/* An exception ended a thread of the runtime's, a finalizer or a callback, where no caller can get
	 * it. */
	void (*unhandled_exception)(void *context, const struct jitcore_failure *failure);
	/*
	 * Stack overflow, Environment.FailFast, or no memory for the runtime's own needs. May run in a signal
	 * handler. If the hook returns from an overflow in compiled code, the outermost call fails with
	 * JITCORE_STACK_OVERFLOW; in the other cases the process aborts.
	 */
	void (*fatal)(void *context, const char *message);
};

/* Once in a process, with the settings in `jit_settings` (settings.h). Copies the hooks. */
bool jitcore_start(const struct jitcore_hooks *hooks, struct error *error);

/* Assemblies and methods stay valid for the life of the process. */
struct assembly *jitcore_load_file(const char *path, struct error *error);
struct assembly *jitcore_load_bytes(const void *bytes, size_t size, struct error *error); /* copies */
const char *jitcore_assembly_name(const struct assembly *assembly);
bool jitcore_has_main(struct assembly *assembly, struct error *error);

/*
 * Runs the entry point, waits for foreground threads, and runs the ProcessExit handlers. `arguments` are
 * Main's. An exception that leaves Main is given to the UnhandledException handlers, then to `failure`.
 */
bool jitcore_run_main(struct assembly *assembly, int count, const char *const *arguments, int *exit_code,
                      struct jitcore_failure *failure);

/*
 * `type` is "Space.Name" or "Space.Outer/Inner". `name` is "Add" or, to choose among overloads,
 * "Add(Int32,String[])". Constructors are ".ctor".
 */
struct method *jitcore_find_method(struct assembly *assembly, const char *type, const char *name,
                                   struct error *error);

enum jitcore_value_kind {
	JITCORE_VOID,
	JITCORE_INTEGER, /* any integer, bool, char or enum; an argument out of range is refused */
	JITCORE_REAL,    /* float or double */
	JITCORE_POINTER, /* IntPtr, UIntPtr, a pointer, or a `ref` or `out` of a type without references */
	JITCORE_STRING,  /* UTF-8, or NULL */
	JITCORE_BYTES,   /* byte[], copied; `data` is NULL for a null array */
	JITCORE_OBJECT,  /* a handle that keeps an object or a boxed struct alive, or 0 */
};

struct jitcore_value {
	enum jitcore_value_kind kind;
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

/*
 * An instance method takes its object as the first argument, and is dispatched virtually. A constructor
 * takes none, and gives the new object. `result` may be NULL.
 */
bool jitcore_call(struct method *method, const struct jitcore_value *arguments, unsigned count,
                  struct jitcore_value *result, struct jitcore_failure *failure);

/* Frees the string, bytes or handle in a result. */
void jitcore_value_fini(struct jitcore_value *value);

/*
 * Makes a C function the body of each [DllImport("__Internal")] with the entry point `name`, or of the
 * InternalCall method "Space.Type::Method". Arguments are marshalled as for any P/Invoke.
 */
bool jitcore_register_function(const char *name, void (*function)(void), struct error *error);

struct jitcore_counters {
	uint64_t collections;
	uint64_t heap_bytes;           /* in objects, live or not yet collected */
	uint64_t heap_committed_bytes; /* held from the kernel */
	uint64_t allocated_bytes;      /* since the start */
	uint64_t collection_nanoseconds;
	uint64_t exceptions;
	uint64_t assemblies;
	uint64_t pool_threads;
	uint64_t pool_completed_items;
	uint64_t lock_contentions;
};

/* Attaches no thread and waits for no collection. All zero before the start. */
void jitcore_read_counters(struct jitcore_counters *counters);

/*
 * For pthread_atfork()'s child handler. The child has one thread and shares nothing that it may write, so
 * every later call here that needs the runtime fails with a message that says so.
 */
void jitcore_after_fork_in_child(void);
