/* What to call a process, and where it belongs. */
#include "daemon/collect/host_internal.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { CONTAINER_ID_LENGTH = 64, SHORT_CONTAINER_ID_LENGTH = 12, EXTENSION_LENGTH = 4 };

static const char *last_part(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

static bool is_assembly(const char *path)
{
	const char *extension = strrchr(path, '.');
	return extension && (strcasecmp(extension, ".dll") == 0 || strcasecmp(extension, ".exe") == 0);
}

/* An application host has its assembly beside it, under its own name. */
static void name_after_host(const struct host_subject *subject, struct host_identity *identity)
{
	char program[PATH_MAX] = "";
	if (readlinkat(subject->dir, "exe", program, sizeof(program) - 1) <= 0)
		return;
	SCOPED_TEXT assembly = collect_format("%s.dll", program);
	SCOPED_FD handle = procfs_resolve(subject->dir, assembly);
	if (handle >= 0) {
		collect_copy_text(identity->name, sizeof(identity->name), last_part(program));
		identity->name_is_certain = true;
	}
}

/* `arguments` are NUL-terminated, one after another. Returns whether the program is `dotnet`. */
static bool name_after_arguments(const char *arguments, size_t size, struct host_identity *identity)
{
	const char *program = last_part(arguments);
	collect_copy_text(identity->name, sizeof(identity->name), program);
	bool is_dotnet = strcmp(program, "dotnet") == 0;
	if (!is_dotnet && strcmp(program, "pitchpipe-run") != 0)
		return false;
	for (const char *word = arguments; word < arguments + size; word += strlen(word) + 1) {
		if (is_assembly(word)) {
			const char *file = last_part(word);
			SCOPED_TEXT name = collect_format("%.*s", (int)strlen(file) - EXTENSION_LENGTH, file);
			collect_copy_text(identity->name, sizeof(identity->name), name);
			identity->name_is_certain = is_dotnet;
			break;
		}
		/* Any other first word is a command of the SDK, and the assembly after it only an argument.
		 */
		if (is_dotnet && word == arguments + strlen(arguments) + 1 && *word != '-' &&
		    strcmp(word, "exec") != 0 && !is_assembly(word))
			break;
	}
	return is_dotnet;
}

static void note_cgroup(const char *group, struct host_identity *identity)
{
	/* Container engines put the id alone, or as in "docker-ID.scope". */
	const char *dash = strrchr(group, '-');
	const char *id = dash ? dash + 1 : group;
	if (strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH)
		snprintf(identity->container, sizeof(identity->container), "%.*s", SHORT_CONTAINER_ID_LENGTH,
		         id);
	else if (collect_has_suffix(group, ".service"))
		collect_copy_text(identity->unit, sizeof(identity->unit), group);
}

void host_parse_cgroups(char *cgroups, struct host_identity *identity)
{
	for (const char *group; (group = strsep(&cgroups, "/\n"));)
		note_cgroup(group, identity);
}

bool host_describe(const struct host_subject *subject, struct host_identity *identity)
{
	char text[8192];
	procfs_read(subject->dir, "cgroup", text, sizeof(text));
	host_parse_cgroups(text, identity);

	ssize_t size = procfs_read(subject->dir, "cmdline", text, sizeof(text));
	bool is_dotnet = name_after_arguments(text, size < 0 ? 0 : (size_t)size, identity);
	if (!is_dotnet && identity->has_coreclr)
		name_after_host(subject, identity);
	for (ssize_t i = 0; i < size - 1; i++)
		if (!text[i])
			text[i] = ' ';
	collect_copy_text(identity->command_line, sizeof(identity->command_line), text);
	return is_dotnet;
}
