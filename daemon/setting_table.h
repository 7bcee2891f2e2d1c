/* Every setting once: its place in the file, its flag, its variable, its type and its check. */
#ifndef PITCHPIPE_DAEMON_SETTING_TABLE_H
#define PITCHPIPE_DAEMON_SETTING_TABLE_H

#include "daemon/collect/host.h"

#define OTLP_VARIABLE "OTEL_EXPORTER_OTLP_"

enum { SETTINGS_MAX = 40 };

enum setting_type { TEXT, LIST, BOOLEAN, DURATION, SIZE, NUMBER };

/* Returns NULL, or what is wrong with the text or list item. */
typedef const char *check_fn(const char *value, char scratch[HOST_REASON_SIZE]);

struct setting {
	const char *section;
	const char *key;
	enum setting_type type;
	size_t offset;
	const char *argument; /* with `help`, makes it a flag too */
	const char *help;
	const char *variable;
	check_fn *check;
};

extern const struct setting setting_table[];
extern const size_t setting_count;

/* Whether its offset is in a struct process_rule, rather than in a struct config. */
bool setting_is_of_rule(const struct setting *setting);

#endif
