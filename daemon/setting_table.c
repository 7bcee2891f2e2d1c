#include "daemon/setting_table.h"

#include <string.h>

#include "daemon/collect/support.h"
#include "daemon/service/endpoint.h"
#include "daemon/service/wire.h"
#include "daemon/settings.h"
#include "daemon/values.h"

static const char *check_listen(const char *value, char scratch[HOST_REASON_SIZE])
{
	unsigned port;
	return value_is_off(value) || value_host_port(value, scratch, HOST_REASON_SIZE, &port)
	               ? NULL
	               : "expected HOST:PORT, such as 127.0.0.1:9477 or [::]:9477, or off";
}

static const char *check_counters(const char *value, char scratch[HOST_REASON_SIZE])
{
	return collect_selection_check(value, scratch) ? NULL : scratch;
}

static const char *check_url(const char *value, char scratch[ENDPOINT_REASON_SIZE])
{
	struct endpoint endpoint;
	if (!endpoint_init(&endpoint, value, NULL, scratch))
		return scratch;
	endpoint_fini(&endpoint);
	return NULL;
}

static const char *check_protocol(const char *value, __attribute__((unused)) char scratch[HOST_REASON_SIZE])
{
	return strcasecmp(value, "http/protobuf") == 0 ? NULL : "only http/protobuf is supported";
}

static const char *check_compression(const char *value,
                                     __attribute__((unused)) char scratch[HOST_REASON_SIZE])
{
	return strcasecmp(value, "gzip") == 0 || value_is_off(value) ? NULL : "expected gzip or none";
}

static const char *check_pair(const char *value, __attribute__((unused)) char scratch[HOST_REASON_SIZE])
{
	return *value != '=' && strchr(value, '=') ? NULL : "expected key=value, key=value";
}

#define IN_CONFIG(member) offsetof(struct config, member)
#define IN_RULE(member) offsetof(struct process_rule, member)

const struct setting setting_table[] = {
        {"daemon", "socket", TEXT, IN_CONFIG(socket), "PATH",
         "the control socket (" CONTROL_DEFAULT_SOCKET ")", .variable = "PITCHPIPE_SOCKET"},
        {"daemon", "scan-dir", TEXT, IN_CONFIG(scan_dir), "DIR", "see only processes whose socket is in DIR",
         .variable = "PITCHPIPE_SCAN_DIR"},
        {"daemon", "reverse-port", TEXT, IN_CONFIG(reverse_port), "PATH",
         .help = "for DOTNET_DiagnosticPorts, or off (the socket, ending in .port)"},
        {"daemon", "interval", DURATION, IN_CONFIG(interval_ms), "SECONDS", .help = "between samples (1)"},
        {"daemon", "gc-events", BOOLEAN, IN_CONFIG(gc_events), "",
         .help = "follow every .NET process's collections"},
        {"daemon", "ebpf", BOOLEAN, IN_CONFIG(ebpf), "",
         .help = "trace suspensions where that is allowed (yes)"},
        {"daemon", "user", TEXT, IN_CONFIG(user), "NAME",
         .help = "to become when started as root (pitchpipe, or nobody)"},
        {"daemon", "admin-group", TEXT, IN_CONFIG(admin_group), "NAME",
         .help = "may see and pitch every process (pitchpipe)"},
        {"daemon", "verbose", BOOLEAN, IN_CONFIG(verbose), "",
         .help = "log each process that comes and goes"},
        {"watch", "include", LIST, .offset = IN_CONFIG(include)},
        {"watch", "exclude", LIST, .offset = IN_CONFIG(exclude)},
        {"process", "counters", TEXT, IN_RULE(counters), .check = check_counters},
        {"process", "interval", DURATION, .offset = IN_RULE(interval_ms)},
        {"process", "gc-events", BOOLEAN, .offset = IN_RULE(gc_events)},
        {"process", "max-histograms", NUMBER, .offset = IN_RULE(max_histograms)},
        {"process", "max-time-series", NUMBER, .offset = IN_RULE(max_time_series)},
        {"http", "listen", TEXT, IN_CONFIG(listen), "HOST:PORT", "for HTTP, or off (127.0.0.1:9477)",
         .check = check_listen},
        {"http", "token-file", TEXT, IN_CONFIG(token_file), "FILE",
         .help = "the bearer token that allows pitching over HTTP"},
        {"http", "tls-certificate", TEXT, IN_CONFIG(tls_certificate), "FILE",
         .help = "serve HTTPS with this PEM chain"},
        {"http", "tls-key", TEXT, IN_CONFIG(tls_key), "FILE", .help = "and this PEM key"},
        {"http", "allowed-hosts", LIST, IN_CONFIG(allowed_hosts), "NAMES",
         .help = "DNS names by which plain HTTP may be called"},
        {"http", "dotnet-monitor-names", BOOLEAN, IN_CONFIG(dotnet_monitor_names), "",
         .help = "export dotnet-monitor's metrics too"},
        {"otlp", "endpoint", TEXT, IN_CONFIG(otlp.endpoint), .variable = OTLP_VARIABLE "ENDPOINT", check_url},
        {"otlp", "metrics-endpoint", TEXT, IN_CONFIG(otlp.metrics_endpoint),
         .variable = OTLP_VARIABLE "METRICS_ENDPOINT", check_url},
        {"otlp", "protocol", TEXT, IN_CONFIG(otlp.protocol), .variable = OTLP_VARIABLE "PROTOCOL",
         check_protocol},
        {"otlp", "compression", TEXT, IN_CONFIG(otlp.compression), .variable = OTLP_VARIABLE "COMPRESSION",
         check_compression},
        {"otlp", "certificate", TEXT, IN_CONFIG(otlp.certificate), .variable = OTLP_VARIABLE "CERTIFICATE"},
        {"otlp", "client-certificate", TEXT, IN_CONFIG(otlp.client_certificate),
         .variable = OTLP_VARIABLE "CLIENT_CERTIFICATE"},
        {"otlp", "client-key", TEXT, IN_CONFIG(otlp.client_key), .variable = OTLP_VARIABLE "CLIENT_KEY"},
        {"otlp", "headers", LIST, IN_CONFIG(otlp.headers), .variable = OTLP_VARIABLE "HEADERS", check_pair},
        {"otlp", "resource-attributes", LIST, IN_CONFIG(otlp.resource_attributes),
         .variable = "OTEL_RESOURCE_ATTRIBUTES", check_pair},
        {"otlp", "interval", DURATION, IN_CONFIG(otlp.interval_ms),
         .variable = "OTEL_METRIC_EXPORT_INTERVAL"},
        {"otlp", "timeout", DURATION, IN_CONFIG(otlp.timeout_ms), .variable = OTLP_VARIABLE "TIMEOUT"},
        {"otlp", "queue-size", SIZE, .offset = IN_CONFIG(otlp.queue_bytes)},
};

const size_t setting_count = LENGTH_OF(setting_table);
_Static_assert(LENGTH_OF(setting_table) <= SETTINGS_MAX, "struct arguments has a value for each");

bool setting_is_of_rule(const struct setting *setting)
{
	return strcmp(setting->section, "process") == 0;
}
