#include "agent/ports.h"

#include <stdlib.h>
#include <string.h>

#include "agent/self.h"
#include "agent/status.h"

#define RETRY_FIRST (10 * MILLISECOND)
#define RETRY_LONGEST (500 * MILLISECOND)

static char *next_trimmed(char **rest)
{
	char *word = strsep(rest, ",");
	word += strspn(word, " ");
	for (size_t length = strlen(word); length && word[length - 1] == ' '; length--)
		word[length - 1] = '\0';
	return word;
}

static enum pitchpipe_status add_port(struct port_list *list, char *entry)
{
	struct port port = {.path = next_trimmed(&entry), .suspends = true, .retry_delay = RETRY_FIRST};
	while (entry) {
		const char *tag = next_trimmed(&entry);
		if (strcasecmp(tag, "nosuspend") == 0)
			port.suspends = false;
		else if (*tag && strcasecmp(tag, "suspend") != 0 && strcasecmp(tag, "connect") != 0)
			return status_fail(
			        PITCHPIPE_ERROR_ARGUMENT,
			        "DOTNET_DiagnosticPorts: '%s' is not suspend, nosuspend or connect", tag);
	}
	if (!*port.path)
		return PITCHPIPE_OK;
	if (list->count == PORTS_MAX)
		return status_fail(PITCHPIPE_ERROR_ARGUMENT,
		                   "DOTNET_DiagnosticPorts lists more than %d ports", PORTS_MAX);
	list->ports[list->count++] = port;
	return PITCHPIPE_OK;
}

enum pitchpipe_status port_list_init(struct port_list *list, const char *setting)
{
	*list = (struct port_list){.text = strdup(setting ? setting : "")};
	enum pitchpipe_status status = list->text ? PITCHPIPE_OK : status_no_memory();
	for (char *rest = list->text; rest && status == PITCHPIPE_OK;)
		status = add_port(list, strsep(&rest, ";"));
	if (status != PITCHPIPE_OK)
		port_list_fini(list);
	return status;
}

void port_list_fini(struct port_list *list)
{
	free(list->text);
	*list = (struct port_list){0};
}

const struct port *port_list_suspending(const struct port_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->ports[i].suspends)
			return &list->ports[i];
	return NULL;
}

void port_redial(struct port *port, bool got_command)
{
	if (got_command) {
		port->dial_at = 0;
		port->retry_delay = RETRY_FIRST;
		return;
	}
	port->dial_at = clock_ns() + port->retry_delay;
	port->retry_delay = port->retry_delay < RETRY_LONGEST / 2 ? port->retry_delay * 2 : RETRY_LONGEST;
}
