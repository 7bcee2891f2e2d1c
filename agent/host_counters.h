/* The counters that the host publishes. They are never removed, so reading them takes no lock. */
#ifndef AGENT_HOST_COUNTERS_H
#define AGENT_HOST_COUNTERS_H

#include "agent/pitchpipe.h"

/* These limits keep a sample within one frame. */
enum { HOST_COUNTERS_MAX = 128, HOST_NAME_SIZE = 64, HOST_UNIT_SIZE = 32, HOST_HELP_SIZE = 201 };

/* The provider under which .NET's tools find the catalogue's counters. */
#define RUNTIME_PROVIDER "System.Runtime"

struct pitchpipe_counter {
	_Atomic double value; /* all else is constant */
	bool is_total;
	char provider[HOST_NAME_SIZE];
	char name[HOST_NAME_SIZE];
	char full_name[2 * HOST_NAME_SIZE]; /* provider/name */
	char unit[HOST_UNIT_SIZE];
	char help[HOST_HELP_SIZE];
};

/* In order of creation; NULL past the last. */
struct pitchpipe_counter *host_counter_at(size_t index);
/* By either of its names; or NULL. */
struct pitchpipe_counter *host_counter_named(const char *name);

#endif
