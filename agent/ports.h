/* Diagnostic ports: the sockets of tools that the agent dials, listed in DOTNET_DiagnosticPorts. */
#ifndef AGENT_PORTS_H
#define AGENT_PORTS_H

#include "agent/pitchpipe.h"

enum { PORTS_MAX = 16 };

struct port {
	const char *path; /* into the list's text */
	bool suspends;    /* the host waits until this port's tool sends ResumeRuntime */
	uint64_t dial_at; /* NEVER while a connection waits for a command */
	uint64_t retry_delay;
};

struct port_list {
	char *text;
	size_t count;
	struct port ports[PORTS_MAX];
};

/* `setting` is PATH[,suspend|nosuspend][,connect];... or NULL. */
enum pitchpipe_status port_list_init(struct port_list *list, const char *setting);
void port_list_fini(struct port_list *list);
/* Whether the host still waits for one of them. */
bool port_list_suspends(const struct port_list *list);

/* Schedules the next call: at once after a command, or else after a delay that grows. */
void port_redial(struct port *port, bool got_command);

#endif
