/* System.Diagnostics.Process. A process handle points to a struct process. */
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icalls/spawn.h"
#include "jitcore/runtime/icalls/system.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/threading/threading.h"
#include "jitcore/runtime/throw.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum { STILL_RUNNING = 0x103, WATCHER_STACK_SIZE = 256 << 10, PROC_TEXT_SIZE = 4096 };

struct process {
	_Atomic unsigned users; /* handles, and the watcher */
	pid_t pid;
	bool is_child;
	_Atomic bool is_watched;
	_Atomic int32_t exit_code; /* release order: stored after `ended` */
	int64_t started, ended;    /* file times, of a child */
	intptr_t exit_event;
};

static struct process *process_new(pid_t pid)
{
	intptr_t event = wait_handle_new_event(true, false);
	struct process *process = malloc(sizeof(*process));

	if (!process) {
		wait_handle_close(event);
		throw_out_of_memory();
	}
	*process = (struct process){.users = 1, .pid = pid, .exit_code = STILL_RUNNING, .exit_event = event};
	return process;
}

static bool process_release(struct process *process)
{
	if (--process->users == 0) {
		wait_handle_close(process->exit_event);
		free(process);
	}
	return true;
}

static bool exists(pid_t pid)
{
	return pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
}

static void record_exit(struct process *process, int32_t code)
{
	process->ended = file_time_now();
	process->exit_code = code;
	wait_handle_set_event(process->exit_event);
}

/* Only a parent can wait or learn the exit code. A child is reaped last, so no Kill() meets a reused pid. */
static void watch(void *argument)
{
	struct process *process = argument;
	siginfo_t child = {0};

	if (process->is_child && BLOCKING(waitid(P_PID, process->pid, &child, WEXITED | WNOWAIT)) == 0) {
		record_exit(process, child.si_status + (child.si_code == CLD_EXITED ? 0 : 128));
		waitpid(process->pid, NULL, WNOHANG);
	} else {
		while (exists(process->pid))
			BLOCKING(usleep(50000));
		record_exit(process, -1);
	}
	process_release(process);
}

static void start_watching(struct process *process)
{
	struct error error;

	if (process->pid == getpid() || atomic_exchange(&process->is_watched, true))
		return;
	process->users++;
	if (!thread_start("process-watch", WATCHER_STACK_SIZE, watch, process, &error)) {
		process->users--;
		process->is_watched = false;
		throw_error(&error);
	}
}

struct adoption {
	pid_t pid;
	struct process *process;
};

static void watch_child(void *argument)
{
	struct adoption *child = argument;

	child->process = process_new(child->pid);
	child->process->is_child = true;
	child->process->started = file_time_now();
	start_watching(child->process);
}

/* A Start() that throws must leave no child, since nothing could reach or reap it. */
static struct process *adopt(pid_t pid)
{
	struct adoption child = {pid, NULL};
	struct object *exception = invoke_protected(watch_child, &child);

	if (!exception)
		return child.process;
	if (kill(pid, SIGKILL) == 0)
		BLOCKING(waitpid(pid, NULL, 0));
	if (child.process)
		process_release(child.process);
	rethrow_exception(exception);
}

/* Fills a Process.ProcInfo, whose pid is a negated Windows error number after a failure. */
static bool start_redirected(struct object *start_info, intptr_t input, intptr_t output, intptr_t errors,
                             void *info)
{
	struct assembly *system = icall_method()->owner->assembly;
	struct type *layout =
	        MUST(assembly_find_type(system, "System.Diagnostics", "Process/ProcInfo", &error_));

	if (STRUCT_FIELD(info, layout, struct string *, "UserName"))
		throw_new("System", "NotSupportedException", "A process cannot be started as another user.");

	int32_t *reported_pid = &STRUCT_FIELD(info, layout, int32_t, "pid");
	struct process **handle = &STRUCT_FIELD(info, layout, struct process *, "process_handle");
	pid_t pid = spawn(start_info, STRUCT_FIELD(info, layout, struct array *, "envVariables"),
	                  (int[]){(int)input, (int)output, (int)errors});

	*reported_pid = pid < 0 ? -windows_error(errno) : pid;
	if (pid < 0)
		return false;
	*handle = adopt(pid);
	return true;
}

static bool start_plainly(struct object *start_info, void *info)
{
	return start_redirected(start_info, STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, info);
}

static bool create_pipe(intptr_t *reader, intptr_t *writer, int32_t *error)
{
	int ends[2] = {-1, -1};

	*error = pipe2(ends, O_CLOEXEC) < 0 ? windows_error(errno) : 0;
	*reader = ends[0];
	*writer = ends[1];
	return !*error;
}

/* A read of a child's output cannot be cancelled; it ends when the child closes the pipe. */
static bool cancel_read(intptr_t handle, int32_t *error)
{
	(void)handle;
	*error = windows_error(ENOTSUP);
	return false;
}

static struct process *open_process(int32_t pid)
{
	return exists(pid) ? process_new(pid) : NULL;
}

static struct process *current_process(void)
{
	return ONCE(process_new(getpid()));
}

/* The class library asks for a handle to wait on in one way, and for another process handle in another. */
static bool duplicate_handle(void *owner, struct process *process, void *receiver, intptr_t *copy,
                             int32_t access, int32_t inherit, int32_t options, int32_t *error)
{
	enum { FOR_WAITING = 2 };

	(void)owner, (void)receiver, (void)access, (void)inherit;
	if (options == FOR_WAITING) {
		start_watching(process);
		*copy = wait_handle_duplicate(process->exit_event);
	} else {
		process->users++;
		*copy = (intptr_t)process;
	}
	*error = 0;
	return true;
}

static bool get_exit_code(struct process *process, int32_t *code)
{
	*code = process->is_watched || exists(process->pid) ? process->exit_code : -1;
	return true;
}

/* Process.Kill() asks for the code -1, and CloseMainWindow() for another. */
static bool terminate(struct process *process, int32_t code)
{
	return process->exit_code != STILL_RUNNING || kill(process->pid, code == -1 ? SIGKILL : SIGTERM) == 0;
}

/* Empty if the process has gone. Collected. */
static char *read_proc_file(pid_t pid, const char *name)
{
	char path[64], *text = scratch_new_data(PROC_TEXT_SIZE);

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);

	int descriptor = open(path, O_RDONLY | O_CLOEXEC);

	if (descriptor < 0) {
		throw_if_exhausted(errno, path);
		return text;
	}
	BLOCKING(read(descriptor, text, PROC_TEXT_SIZE - 1));
	close(descriptor);
	return text;
}

static struct string *get_name(struct process *process)
{
	if (process->pid == getpid() && runtime_entry_assembly())
		return string_from_utf8(assembly_simple_name(runtime_entry_assembly()));

	const char *name = read_proc_file(process->pid, "comm");

	return *name ? string_from_utf8_sized(name, strcspn(name, "\n")) : NULL;
}

/* Only the main module: the executable. */
static struct array *get_modules(struct object *self, struct process *process)
{
	struct type *type = MUST(assembly_find_type(icall_method()->owner->assembly, "System.Diagnostics",
	                                            "ProcessModule", &error_));
	char link[64], path[PATH_MAX] = "";

	(void)self;
	snprintf(link, sizeof(link), "/proc/%d/exe", process->pid);
	if (readlink(link, path, sizeof(path) - 1) < 0)
		return vector_new(type, 0);

	struct array *modules = vector_new(type, 1);
	struct object *module = ARRAY_AT(modules, struct object *, 0) = object_new(type);

	FIELD(module, struct string *, "filename") = string_from_utf8(path);
	FIELD(module, struct string *, "modulename") = string_from_utf8(basename(path));
	return modules;
}

static int64_t get_figure(int32_t pid, int32_t which, int32_t *error)
{
	static const char *const labels[] = {
	        [0] = "\nThreads:", [4] = "\nVmRSS:",  [5] = "\nVmHWM:",  [6] = "\nVmData:",
	        [7] = "\nVmSize:",  [8] = "\nVmPeak:", [12] = "\nVmSwap:"};
	const char *label = (uint32_t)which < sizeof(labels) / sizeof(*labels) ? labels[which] : NULL;
	const char *line = label ? strstr(read_proc_file(pid, "status"), label) : NULL;

	*error = !line;
	return line ? strtoll(line + strlen(label), NULL, 10) * (which == 0 ? 1 : 1024) : 0;
}

/* Field `number`, from 3, of /proc/PID/stat, in ticks. */
static int64_t time_in_stat(const char *after_name, int number)
{
	for (int field = 2; after_name && field < number; field++)
		after_name = strchr(after_name + 1, ' ');
	return after_name ? strtoll(after_name, NULL, 10) * TICKS_PER_SECOND / sysconf(_SC_CLK_TCK) : 0;
}

static bool get_times(struct process *process, int64_t *started, int64_t *ended, int64_t *kernel,
                      int64_t *user)
{
	enum { USER_FIELD = 14, KERNEL_FIELD = 15, START_FIELD = 22 };
	bool has_ended = process->exit_code != STILL_RUNNING;
	const char *fields = has_ended ? NULL : strrchr(read_proc_file(process->pid, "stat"), ')');
	int64_t boot = file_time_now() - (int64_t)(clock_read_ns(CLOCK_BOOTTIME) / NS_PER_TICK);

	*started = process->is_child ? process->started : boot + time_in_stat(fields, START_FIELD);
	*ended = has_ended ? process->ended : 0;
	*kernel = time_in_stat(fields, KERNEL_FIELD);
	*user = time_in_stat(fields, USER_FIELD);
	return fields || process->is_child;
}

struct listing {
	glob_t folders;
	struct array *pids;
};

static void read_pids(void *argument)
{
	struct listing *listing = argument;

	listing->pids = vector_new(type_primitive(TYPE_I4), (intptr_t)listing->folders.gl_pathc);
	for (size_t i = 0; i < listing->pids->length; i++)
		ARRAY_AT(listing->pids, int32_t, i) =
		        (int32_t)strtol(listing->folders.gl_pathv[i] + strlen("/proc/"), NULL, 10);
}

static struct array *list_processes(void)
{
	struct listing listing = {0};
	int failure = glob("/proc/[0-9]*", GLOB_NOSORT | GLOB_ERR, NULL, &listing.folders), cause = errno;
	struct object *exception = failure ? NULL : invoke_protected(read_pids, &listing);

	globfree(&listing.folders);
	if (exception)
		rethrow_exception(exception);
	if (failure)
		throw_if_exhausted(cause, "/proc");
	return listing.pids;
}

const struct icall process_icalls[] = {
        ICALL_TYPE("Microsoft.Win32.NativeMethods"),
        ICALL("GetCurrentProcessId", getpid),
        ICALL("GetCurrentProcess", current_process),
        ICALL("GetExitCodeProcess", get_exit_code),
        ICALL("GetProcessTimes", get_times),
        ICALL("TerminateProcess", terminate),
        ICALL("CloseProcess", process_release),
        ICALL_TYPE("System.Diagnostics.Process"),
        ICALL("CreateProcess_internal", start_redirected),
        ICALL("ShellExecuteEx_internal", start_plainly),
        ICALL("GetProcess_internal", open_process),
        ICALL("GetProcesses_internal", list_processes),
        ICALL("ProcessName_icall", get_name),
        ICALL("GetModules_icall", get_modules),
        ICALL("GetProcessData", get_figure),
        ICALL_TYPE("System.IO.MonoIO"),
        ICALL("CreatePipe", create_pipe),
        ICALL("DuplicateHandle", duplicate_handle),
        ICALL("Cancel_internal", cancel_read),
        ICALL_END,
};
