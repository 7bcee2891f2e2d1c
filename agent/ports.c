#include "agent/ports.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "agent/self.h"
#include "agent/status.h"

#define RETRY_FIRST (10 * MILLISECOND)
#define RETRY_LONGEST (500 * MILLISECOND)

enum { WARNING_SIZE = 384 };

static char *next_trimmed(char **rest)
{
	char *word = strsep(rest, ",");
	word += strspn(word, " ");
	for (size_t length = strlen(word); length && word[length - 1] == ' '; length--)
		word[length - 1] = '\0';
	return word;
}

static void warn(const char *path, const char *problem, const char *word)
{
	char line[WARNING_SIZE];
	snprintf(line, sizeof(line), "DOTNET_DiagnosticPorts: %.200s: %s%.40s", path, problem, word);
	status_message(line);
}

/* As in .NET, the first tag of a kind counts, and a mistake does not stop the agent. */
static void add_port(struct port_list *list, char *entry)
{
	struct port port = {.path = next_trimmed(&entry), .suspends = true, .retry_delay = RETRY_FIRST};
	for (bool has_mode = false; entry;) {
		const char *tag = next_trimmed(&entry);
		bool suspends = strcasecmp(tag, "suspend") == 0;
		if (suspends || strcasecmp(tag, "nosuspend") == 0) {
			port.suspends = has_mode ? port.suspends : suspends;
			has_mode = true;
		} else if (*tag && strcasecmp(tag, "connect") != 0) {
			/* .NET would keep the port, and a mistyped nosuspend would hang the program. */
			warn(port.path, "left out, since a tag is not suspend, nosuspend or connect: ", tag);
			return;
		}
	}
	if (*port.path && list->count == PORTS_MAX)
		warn(port.path, "left out, since it is past the limit of 16 ports", "");
	else if (*port.path)
		list->ports[list->count++] = port;
}

enum pitchpipe_status port_list_init(struct port_list *list, const char *setting)
{
	*list = (struct port_list){.text = strdup(setting ? setting : "")};
	for (char *rest = list->text; rest;)
		add_port(list, strsep(&rest, ";"));
	return list->text ? PITCHPIPE_OK : status_no_memory();
}

void port_list_fini(struct port_list *list)
{
	free(list->text);
	*list = (struct port_list){0};
}

bool port_list_suspends(const struct port_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->ports[i].suspends)
			return true;
	return false;
}

void port_redial(struct port *port, bool got_command)
{
	if (got_command) {
		port->dial_at = 0;
		port->retry_delay = RETRY_FIRST;
		return;
	}
	port->dial_at = clock_ns() + port->retry_delay;
	port->retry_delay = MIN(port->retry_delay + port->retry_delay / 4, RETRY_LONGEST);
}
