#include "agent/self.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STAT_START_TIME = 22, STAT_SIZE = 1024, STATM_SIZE = 128, VARIABLE_NAME_SIZE = 64 };

/*
 * Reads a file of /proc/self, and returns the length of the text, which is 0 on failure. Given the whole
 * path, qemu-user would make up a start time that collectors do not recognise.
 */
static size_t read_text(const char *name, char *text, size_t size)
{
	int folder = open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC);
	int fd = folder < 0 ? -1 : openat(folder, name, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : read(fd, text, size - 1);
	if (fd >= 0)
		close(fd);
	if (folder >= 0)
		close(folder);
	size_t length = got < 0 ? 0 : (size_t)got;
	text[length] = '\0';
	return length;
}

/* The number that follows the given count of spaces. */
static bool read_field(const char *text, int spaces, unsigned long long *value)
{
	for (; text && spaces; spaces--)
		text = strchr(text + 1, ' ');
	if (!text) {
		errno = EPROTO;
		return false;
	}
	*value = strtoull(text, NULL, 10);
	return true;
}

bool self_start_time(unsigned long long *ticks)
{
	char text[STAT_SIZE];
	/* The second field is the process's name, which may hold spaces and brackets. */
	return read_text("stat", text, sizeof(text)) &&
	       read_field(strrchr(text, ')'), STAT_START_TIME - 2, ticks);
}

bool self_resident_bytes(uint64_t *bytes)
{
	char text[STATM_SIZE];
	unsigned long long pages;
	if (!read_text("statm", text, sizeof(text)) || !read_field(text, 1, &pages))
		return false;
	*bytes = pages * (uint64_t)getpagesize();
	return true;
}

unsigned self_cpus(void)
{
	cpu_set_t cpus;
	if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0)
		return (unsigned)CPU_COUNT(&cpus);
	return (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
}

bool self_dotnet_switch(const char *name, bool otherwise)
{
	static const char *const prefixes[] = {"DOTNET_", "COMPlus_"};
	for (size_t i = 0; i < sizeof(prefixes) / sizeof(*prefixes); i++) {
		char variable[VARIABLE_NAME_SIZE];
		snprintf(variable, sizeof(variable), "%s%s", prefixes[i], name);
		const char *value = secure_getenv(variable);
		if (value && *value >= '0' && *value <= '9')
			return strtoul(value, NULL, 16) != 0;
	}
	return otherwise;
}

void self_command_line(char *text, size_t size)
{
	ssize_t path = readlink("/proc/self/exe", text, size / 2);
	char *arguments = text + (path < 0 ? 0 : path);
	size_t length = read_text("cmdline", arguments, size - (size_t)(arguments - text));
	if (path > 0) {
		size_t name = strlen(arguments);
		length -= name;
		memmove(arguments, arguments + name, length + 1);
	}
	for (size_t i = 0; i + 1 < length; i++)
		if (!arguments[i])
			arguments[i] = ' ';
}
