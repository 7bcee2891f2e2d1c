/* The daemon's settings. A flag beats the environment, which beats the file. See docs/configuration.md. */
#ifndef PITCHPIPE_DAEMON_SETTINGS_H
#define PITCHPIPE_DAEMON_SETTINGS_H

#include <obstack.h>
#include <stdio.h>

#include "daemon/arguments.h"
#include "daemon/collect/collect.h"

struct text_list {
	const char *text;
	struct text_list *next;
};

/* A [process PATTERN] section. */
struct process_rule {
	const char *pattern;
	const char *counters;
	unsigned interval_ms;
	unsigned max_histograms;
	unsigned max_time_series;
	bool gc_events;
	struct process_rule *next;
};

/* Text that was not given is NULL. */
struct config {
	struct obstack arena; /* owns everything below */
	const char *path;     /* of the file read */

	const char *socket;
	const char *scan_dir;
	const char *reverse_port;
	const char *user;
	const char *admin_group;
	unsigned interval_ms;
	bool gc_events;
	bool ebpf;
	bool verbose;

	struct text_list *include;
	struct text_list *exclude;
	struct process_rule *rules;

	const char *listen;
	const char *token_file;
	const char *tls_certificate;
	const char *tls_key;
	struct text_list *allowed_hosts;
	bool dotnet_monitor_names;

	struct otlp_settings {
		const char *endpoint;         /* "/v1/metrics" is added */
		const char *metrics_endpoint; /* used as it is */
		const char *protocol;
		const char *compression;
		const char *certificate;
		const char *client_certificate;
		const char *client_key;
		struct text_list *headers; /* both lists hold "key=value", percent-encoded */
		struct text_list *resource_attributes;
		unsigned interval_ms;
		unsigned timeout_ms;
		size_t queue_bytes;
	} otlp;
};

/* Reads `copy`, if that is not NULL, in place of the file. Returns NULL and the cause, with its line. */
struct config *config_load(const struct arguments *arguments, const char *copy,
                           char error[CONFIG_ERROR_SIZE]);
void config_free(struct config *config);
/* Every setting in force, in the file's syntax. Headers may be secret, and are left out. */
void config_print(const struct config *config, FILE *out);

/* The files that a configuration is or names. The privileged part reads them for the rest. */
enum config_file {
	FILE_CONFIG,
	FILE_TOKEN,
	FILE_TLS_CERTIFICATE,
	FILE_TLS_KEY,
	FILE_OTLP_CERTIFICATE,
	FILE_OTLP_CLIENT_CERTIFICATE,
	FILE_OTLP_CLIENT_KEY,
	FILE_COUNT,
};

const char *config_file_path(const struct config *config, enum config_file file);

#endif
