#include "jitcore/runtime/interop/symbols.h"

#include "jitcore/runtime/icall.h"
#include "jitcore/runtime/interop/library_map.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Never removed, so the list is read without a lock. The latest registration of a name wins. */
struct registration {
	struct registration *next;
	void (*function)(void);
	char name[];
};

static struct registration *_Atomic registrations;

bool symbols_register(const char *name, void (*function)(void), struct error *error)
{
	size_t size = strlen(name) + 1;
	struct registration *entry = malloc(sizeof *entry + size);

	if (!entry)
		return error_set(error, ERROR_OUT_OF_MEMORY, "no room for the function %s", name);
	entry->function = function;
	memcpy(entry->name, name, size);
	entry->next = registrations;
	while (!atomic_compare_exchange_weak(&registrations, &entry->next, entry))
		continue;
	return true;
}

static void (*find_registered(const char *name))(void)
{
	for (const struct registration *entry = registrations; entry; entry = entry->next)
		if (!strcmp(entry->name, name))
			return entry->function;
	return NULL;
}

void (*symbols_find_internal_call(struct method *method))(void)
{
	char owner[256], name[512];

	icall_format_owner(method, owner, sizeof owner);
	snprintf(name, sizeof name, "%s::%s", owner, method->name);
	return find_registered(name);
}

/* The C library's unversioned names are linker scripts, which dlopen() cannot read. */
static const char *system_name(const char *library)
{
	static const char *const names[][2] = {
	        {"c", LIBC_SO},   {"m", LIBM_SO}, {"dl", LIBDL_SO}, {"pthread", LIBPTHREAD_SO},
	        {"rt", LIBRT_SO},
	};
	const char *stem = library + (strncmp(library, "lib", 3) ? 0 : 3);

	for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
		size_t length = strlen(names[i][0]);

		if (!strncmp(stem, names[i][0], length) && (!stem[length] || !strcmp(stem + length, ".so")))
			return names[i][1];
	}
	return library;
}

enum { CAUSE_BYTES = 300 };

/* Keeps dlopen()'s reason, unless it is only that nothing has that name. */
static void note_cause(const char *path, char cause[CAUSE_BYTES])
{
	const char *reason = dlerror();

	if (!*cause && (strncmp(reason, path, strlen(path)) != 0 || !strstr(reason, strerror(ENOENT))))
		snprintf(cause, CAUSE_BYTES, " %s", reason);
}

/* Beside the assembly, then on the system's path; as it is named, then as NAME.so and libNAME.so. */
static void *open_library(const char *library, const char *assembly, char cause[CAUSE_BYTES])
{
	static const char *const affixes[][2] = {{"", ""}, {"", ".so"}, {"lib", ".so"}, {"lib", ""}};
	const char *slash = strrchr(assembly, '/');
	int folders[] = {slash && library[0] != '/' ? (int)(slash - assembly) + 1 : 0, 0};
	size_t length = strlen(library);

	for (size_t i = 0; i < 2; i++) {
		for (size_t j = 0; j < sizeof affixes / sizeof *affixes; j++) {
			bool drops_dll = j && length > 4 && !strcmp(library + length - 4, ".dll");
			char path[PATH_MAX];

			snprintf(path, sizeof path, "%.*s%s%.*s%s", folders[i], assembly, affixes[j][0],
			         (int)length - (drops_dll ? 4 : 0), library, affixes[j][1]);
			void *handle = dlopen(path, RTLD_LAZY);
			if (handle)
				return handle;
			note_cause(path, cause);
		}
	}
	return NULL;
}

static void (*find_in_library(const struct native_import *import, struct method *method))(void)
{
	const char *name = system_name(import->library);
	char cause[CAUSE_BYTES] = "";

	if (name == import->library)
		name = system_name(library_map_find(method->owner->assembly, name));
	/* A library's constructors are foreign code. */
	thread_begin_blocking();
	void *library = open_library(name, assembly_path(method->owner->assembly), cause);
	void *function = library ? dlsym(library, import->name) : NULL;
	thread_end_blocking();
	if (!library)
		throw_new("System", "DllNotFoundException", "Unable to load shared library '%s'.%s",
		          import->library, cause);
	return (void (*)(void))function;
}

/* A thread that went back to managed code with these blocked could be neither stopped nor told of a fault. */
static int mask_other_signals(int how, const sigset_t *signals, sigset_t *before)
{
	sigset_t others;

	if (!signals || how == SIG_UNBLOCK)
		return pthread_sigmask(how, signals, before);
	/* The kernel reads only this much, and so some callers pass no more. */
	sigemptyset(&others);
	memcpy(&others, signals, _NSIG / 8);
	thread_remove_needed_signals(&others);
	return pthread_sigmask(how, &others, before);
}

static int mask_other_signals_with_errno(int how, const sigset_t *signals, sigset_t *before)
{
	int failure = mask_other_signals(how, signals, before);

	if (failure)
		errno = failure;
	return failure ? -1 : 0;
}

void (*symbols_bind(struct method *method))(void)
{
	struct native_import import = {"__Internal", method->name, 0};
	void (*function)(void);

	if (!method_native_import(method, &import))
		function = symbols_find_internal_call(method);
	else if (!strcmp(import.library, "__Internal"))
		function = find_registered(import.name) ?: (void (*)(void))dlsym(RTLD_DEFAULT, import.name);
	else if (!(function = icall_find_entry_point(import.library, import.name)) &&
	         strcmp(import.library, "System.Native") != 0)
		function = find_in_library(&import, method);
	if (!function)
		throw_new("System", "EntryPointNotFoundException",
		          "Unable to find an entry point named '%s' in shared library '%s'.", import.name,
		          import.library);
	if (!strcmp(import.name, "pthread_sigmask"))
		return (void (*)(void))mask_other_signals;
	return strcmp(import.name, "sigprocmask") ? function : (void (*)(void))mask_other_signals_with_errno;
}
