/* System.Environment, the clocks, and what a program may ask about the machine and the runtime. */
#include "jitcore/base/low_memory.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icalls/system.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/threading/threading.h"
#include "jitcore/runtime/throw.h"

#include <libgen.h>
#include <pthread.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static char **_Atomic *variables_root;

static void make_variables_root(void)
{
	variables_root = low_alloc(LOW_ROOTS, sizeof(*variables_root));
}

/*
 * setenv() would race with the host's getenv(), so managed code changes a copy. Each change makes a new
 * list, which readers use without a lock. NULL until the first change.
 */
static char **_Atomic *changed_variables(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_variables_root);
	if (!variables_root)
		throw_out_of_memory();
	return variables_root;
}

static char **variables_or_initial(char **changed)
{
	static char *none[] = {NULL};

	return changed ? changed : environ ? environ : none;
}

char **managed_environment(void)
{
	return variables_or_initial(*changed_variables());
}

static size_t count_of(char **variables)
{
	size_t count = 0;

	while (variables[count])
		count++;
	return count;
}

static const char *value_if_named(const char *entry, const char *name)
{
	size_t length = strlen(name);

	return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

static const char *variable(const char *name)
{
	const char *value = NULL;

	for (char **entry = managed_environment(); name && *entry && !value; entry++)
		value = value_if_named(*entry, name);
	return value;
}

static const char *variable_or(const char *name, const char *otherwise)
{
	const char *value = variable(name);

	return value && *value ? value : otherwise;
}

static struct string *get_variable(const char *name)
{
	return string_from_utf8(variable(name));
}

/* An empty value removes the variable. */
static void set_variable(const uint16_t *name_utf16, int32_t name_length, const uint16_t *value_utf16,
                         int32_t value_length)
{
	const char *name = utf16_to_utf8(name_utf16, name_length, NULL);
	const char *value = value_length ? utf16_to_utf8(value_utf16, value_length, NULL) : "";
	char *added = scratch_new_data(strlen(name) + strlen(value) + sizeof("="));
	char **seen = *changed_variables(), **fresh;

	sprintf(added, "%s=%s", name, value);
	do {
		char **old = variables_or_initial(seen);
		size_t count = count_of(old), kept = 0;

		fresh = scratch_new((count + 2) * sizeof(*fresh));
		for (size_t i = 0; i < count; i++) {
			if (!value_if_named(old[i], name))
				fresh[kept++] = old[i];
		}
		fresh[kept] = *value ? added : NULL;
	} while (!atomic_compare_exchange_strong(changed_variables(), &seen, fresh));
}

static struct array *get_variable_names(void)
{
	char **variables = managed_environment();
	struct array *names = vector_new(type_primitive(TYPE_STRING), (intptr_t)count_of(variables));

	for (size_t i = 0; i < names->length; i++)
		ARRAY_AT(names, struct string *, i) =
		        string_from_utf8_sized(variables[i], strcspn(variables[i], "="));
	return names;
}

/* An account that the system does not know has no name, and the root folder for a home. */
static struct passwd account_of(uid_t user)
{
	enum { TEXT_SIZE = 16384 };
	static char no_name[] = "", root[] = "/";
	struct passwd account, *found = NULL;

	throw_if_exhausted(getpwuid_r(user, &account, scratch_new_data(TEXT_SIZE), TEXT_SIZE, &found),
	                   "the accounts");
	return found ? account : (struct passwd){.pw_name = no_name, .pw_dir = root};
}

static intptr_t get_user(void)
{
	return geteuid();
}

static struct string *name_of_user(intptr_t user)
{
	return string_from_utf8(account_of((uid_t)user).pw_name);
}

static struct string *get_user_name(void)
{
	return name_of_user(get_user());
}

static struct string *get_home(void)
{
	const char *home = variable_or("HOME", NULL);

	return string_from_utf8(home ? home : account_of(geteuid()).pw_dir);
}

static struct string *get_temporary_folder(void)
{
	return string_from_utf8(variable_or("TMPDIR", "/tmp"));
}

static struct utsname system_names(void)
{
	struct utsname names = {0};

	uname(&names);
	return names;
}

static bool get_host_name(struct string **name)
{
	*name = string_from_utf8(system_names().nodename);
	return true;
}

static struct string *get_machine_name(void)
{
	struct utsname names = system_names();

	return string_from_utf8_sized(names.nodename, strcspn(names.nodename, "."));
}

static struct string *get_system_version(void)
{
	return string_from_utf8(system_names().release);
}

static bool is_64_bit_system(void)
{
	return sizeof(void *) == 8 || strstr(system_names().machine, "64");
}

static struct string *get_system_name(void)
{
	return string_from_utf8("linux");
}

static struct string *get_architecture(void)
{
#if defined(__x86_64__)
	return string_from_utf8("x86-64");
#else
	return string_from_utf8(sizeof(void *) == 8 ? "armv8" : "arm");
#endif
}

static int32_t get_platform(void)
{
	enum { PLATFORM_UNIX = 4 };

	return PLATFORM_UNIX;
}

static struct string *get_new_line(void)
{
	return string_from_utf8("\n");
}

static struct string *get_runtime_name(void)
{
	return string_from_utf8("class library on " PACKAGE_STRING);
}

/* The folder that holds mono/gac, where the class library is in mono/4.5. */
static struct string *get_assembly_cache_root(void)
{
	return string_from_utf8(dirname(dirname(dirname(strdupa(assembly_path(assembly_corlib()))))));
}

static struct string *get_machine_config_path(void)
{
	return string_from_utf8("/etc/mono/4.5/machine.config");
}

static struct array *get_command_line(void)
{
	struct array *arguments = runtime_command_line();

	if (!arguments)
		return vector_new(type_primitive(TYPE_STRING), 0);
	return (struct array *)object_clone(&arguments->header);
}

static int32_t get_exit_code(void)
{
	return runtime_exit_code;
}

static void set_exit_code(int32_t code)
{
	runtime_exit_code = code;
}

static bool has_shutdown_started(void)
{
	return runtime_is_shutting_down;
}

static void fail_fast(struct string *message)
{
	char line[512];

	snprintf(line, sizeof(line), "the program called Environment.FailFast: %s",
	         message ? string_to_utf8(message) : "no message");
	runtime_fatal(line);
}

static int64_t get_timestamp(void)
{
	return (int64_t)(clock_ns() / NS_PER_TICK);
}

static int32_t get_milliseconds(void)
{
	return (int32_t)(clock_ns() / NS_PER_MS);
}

const struct icall environment_icalls[] = {
        ICALL_TYPE("System.Environment"),
        ICALL("get_Platform", get_platform),
        ICALL("GetNewLine", get_new_line),
        ICALL("internalGetEnvironmentVariable_native", get_variable),
        ICALL("InternalSetEnvironmentVariable", set_variable),
        ICALL("GetEnvironmentVariableNames", get_variable_names),
        ICALL("GetCommandLineArgs", get_command_line),
        ICALL("get_TickCount", get_milliseconds),
        ICALL("get_ProcessorCount", threading_processor_count),
        ICALL("GetPageSize", getpagesize),
        ICALL("get_ExitCode", get_exit_code),
        ICALL("set_ExitCode", set_exit_code),
        ICALL("get_HasShutdownStarted", has_shutdown_started),
        ICALL("Exit", runtime_exit),
        ICALL("FailFast", fail_fast),
        ICALL("get_MachineName", get_machine_name),
        ICALL("get_UserName", get_user_name),
        ICALL("internalGetHome", get_home),
        ICALL("GetOSVersionString", get_system_version),
        ICALL("GetIs64BitOperatingSystem", is_64_bit_system),
        ICALL("internalGetGacPath", get_assembly_cache_root),
        ICALL("GetMachineConfigPath", get_machine_config_path),
        ICALL("get_bundled_machine_config", icall_null),
        ICALL_TYPE("System.Configuration.DefaultConfig"),
        ICALL("get_machine_config_path", get_machine_config_path),
        ICALL("get_bundled_machine_config", icall_null),
        ICALL_TYPE("System.Configuration.InternalConfigurationHost"),
        ICALL("get_bundled_machine_config", icall_null),
        ICALL("get_bundled_app_config", icall_null),
        ICALL_TYPE("System.DateTime"),
        ICALL("GetSystemTimeAsFileTime", file_time_now),
        ICALL_TYPE("System.Diagnostics.Stopwatch"),
        ICALL("GetTimestamp", get_timestamp),
        ICALL_TYPE("System.Threading.Timer"),
        ICALL("GetTimeMonotonic", get_timestamp),
        ICALL_TYPE("System.IO.Path"),
        ICALL("get_temp_path", get_temporary_folder),
        ICALL_TYPE("System.Net.Dns"),
        ICALL("GetHostName_internal", get_host_name),
        ICALL_TYPE("System.Runtime.InteropServices.RuntimeInformation"),
        ICALL("GetRuntimeArchitecture", get_architecture),
        ICALL("GetOSName", get_system_name),
        ICALL_TYPE("Mono.Runtime"),
        ICALL("GetDisplayName", get_runtime_name),
        ICALL_TYPE("System.Diagnostics.Debugger"),
        ICALL("IsAttached_internal", icall_false),
        ICALL("IsLogging", icall_false),
        ICALL("Log", icall_ignore),
        ICALL_TYPE("System.CLRConfig"),
        ICALL("CheckThrowUnobservedTaskExceptions", icall_false),
        ICALL_TYPE("System.Security.SecurityManager"),
        ICALL("get_SecurityEnabled", icall_false),
        ICALL("set_SecurityEnabled", icall_ignore),
        ICALL_TYPE("System.Security.Policy.Evidence"),
        ICALL("IsAuthenticodePresent", icall_false),
        ICALL_TYPE("System.Security.Principal.WindowsIdentity"),
        ICALL("GetCurrentToken", get_user),
        ICALL("GetTokenName", name_of_user),
        ICALL_END,
};
