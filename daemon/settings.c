#include "daemon/settings.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <ini.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "daemon/log.h"
#include "daemon/service/convert.h"
#include "daemon/service/endpoint.h"
#include "daemon/service/parse.h"
#include "daemon/service/wire.h"
#include "daemon/values.h"

#define DEFAULT_CONFIG_PATH SYSCONFDIR "/pitchpipe/pitchpiped.conf"
#define OTLP_VARIABLE "OTEL_EXPORTER_OTLP_"

/* inih cuts section names at 49 bytes. */
enum { CONFIG_LINE_MAX = 8192, SECTION_NAME_MAX = 48 };

enum setting_type { TEXT, LIST, BOOLEAN, DURATION, SIZE, NUMBER };

/* Returns NULL, or what is wrong with the text or list item. */
typedef const char *check_fn(const char *value, char scratch[HOST_REASON_SIZE]);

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

static const struct setting {
	const char *section;
	const char *key;
	enum setting_type type;
	size_t offset;
	const char *argument; /* with `help`, makes it a flag too */
	const char *help;
	const char *variable;
	check_fn *check;
} settings[] = {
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

enum { SETTING_COUNT = sizeof(settings) / sizeof(*settings) };
_Static_assert((int)SETTING_COUNT <= SETTINGS_MAX, "struct arguments has a value for each");

static bool is_of_rule(const struct setting *setting)
{
	return strcmp(setting->section, "process") == 0;
}

struct loader {
	struct config *config;
	char *error;
	FILE *file;
	unsigned line;
	char place[320]; /* where the current value comes from */
	struct process_rule *rule;
	unsigned set_at_line[SETTING_COUNT];
};

__attribute__((format(printf, 2, 3))) static bool refuse(struct loader *loader, const char *format, ...)
{
	int used = snprintf(loader->error, CONFIG_ERROR_SIZE, "%s: ", loader->place);
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(loader->error + used, CONFIG_ERROR_SIZE - (size_t)used, format, arguments);
	va_end(arguments);
	return false;
}

static char *keep(struct config *config, const char *text)
{
	return value_trim(obstack_copy0(&config->arena, text, (int)strlen(text)));
}

static bool passes_check(struct loader *loader, const struct setting *setting, const char *text)
{
	char scratch[HOST_REASON_SIZE];
	const char *problem = setting->check ? setting->check(text, scratch) : NULL;
	return !problem || refuse(loader, "%s: %s", setting->key, problem);
}

static bool add_items(struct loader *loader, const struct setting *setting, char *text,
                      struct text_list **list)
{
	for (char *item; (item = strsep(&text, ","));) {
		if (!*(item = value_trim(item)))
			continue;
		if (!passes_check(loader, setting, item))
			return false;
		struct text_list *entry = ARENA_ARRAY(&loader->config->arena, struct text_list, 1);
		entry->text = item;
		LL_APPEND(*list, entry);
	}
	return true;
}

static bool apply(struct loader *loader, const struct setting *setting, const char *value, bool bare_is_ms)
{
	char *owner = is_of_rule(setting) ? (char *)loader->rule : (char *)loader->config;
	void *member = owner + setting->offset;
	char *text = keep(loader->config, value);
	const char *expected = NULL;
	switch (setting->type) {
	case TEXT:
		*(const char **)member = *text ? text : NULL;
		return !*text || passes_check(loader, setting, text);
	case LIST:
		return add_items(loader, setting, text, member);
	case BOOLEAN:
		expected = !parse_boolean(text, member) ? NULL : "yes or no";
		break;
	case DURATION:
		expected = value_duration(text, bare_is_ms, member)
		                   ? NULL
		                   : "a duration from 10ms to 24h, such as 0.5, 5s or 2min";
		break;
	case SIZE:
		expected = value_size(text, member) ? NULL : "a size from 1 KiB to 1 GiB, such as 8M";
		break;
	case NUMBER:
		expected = !parse_count(text, member) ? NULL : "a whole number above 0";
		break;
	}
	return !expected || refuse(loader, "%s is '%s', but must be %s", setting->key, text, expected);
}

/* Case, and the choice among "-", "_" and a space, make no difference. */
static bool same_name(const char *typed, size_t length, const char *name)
{
	for (; length && *name; typed++, name++, length--)
		if (tolower((unsigned char)*typed) != *name && !(*name == '-' && strchr("_ ", *typed)))
			return false;
	return !length && !*name;
}

static bool enter_rule(struct loader *loader, const char *pattern)
{
	if (!*pattern)
		return refuse(loader, "a [process] section needs a pattern, such as [process *]");
	if (loader->rule && strcmp(loader->rule->pattern, pattern) == 0)
		return true;
	loader->rule = ARENA_ARRAY(&loader->config->arena, struct process_rule, 1);
	*loader->rule = (struct process_rule){.pattern = pattern};
	LL_APPEND(loader->config->rules, loader->rule);
	for (size_t i = 0; i < SETTING_COUNT; i++)
		if (is_of_rule(&settings[i]))
			loader->set_at_line[i] = 0;
	return true;
}

static int on_entry(void *context, const char *header, const char *key, const char *value)
{
	struct loader *loader = context;
	if (strlen(header) > SECTION_NAME_MAX)
		return refuse(loader, "this section's name is longer than %d bytes: shorten it with *",
		              SECTION_NAME_MAX);
	char *section = keep(loader->config, header);
	size_t length = strlen(section), first_word = strcspn(section, " \t");
	if (same_name(section, first_word, "process") &&
	    !enter_rule(loader, value_trim(section + (length = first_word))))
		return false;

	const struct setting *elsewhere = NULL;
	for (size_t i = 0; i < SETTING_COUNT; i++) {
		const struct setting *setting = &settings[i];
		if (!same_name(key, strlen(key), setting->key))
			continue;
		elsewhere = elsewhere ? elsewhere : setting;
		if (!same_name(section, length, setting->section))
			continue;
		if (loader->set_at_line[i] && setting->type != LIST)
			return refuse(loader, "%s is already set on line %u", key, loader->set_at_line[i]);
		loader->set_at_line[i] = loader->line;
		return apply(loader, setting, value, false);
	}
	if (elsewhere)
		return refuse(loader, "%s belongs in [%s], not in [%s]", key, elsewhere->section, header);
	return refuse(loader, "there is no setting '%s' in [%s]", key, header);
}

static char *next_line(char *line, int size, void *context)
{
	struct loader *loader = context;
	long start = ftell(loader->file);
	if (!fgets(line, size, loader->file))
		return NULL;
	snprintf(loader->place, sizeof(loader->place), "%s:%u", loader->config->path, ++loader->line);
	size_t length = strlen(line);
	if (start >= 0 && ftell(loader->file) - start != (long)length)
		refuse(loader, "the file is not UTF-8 text (UTF-16, perhaps): save it as UTF-8");
	else if (length + 1 == (size_t)size)
		refuse(loader, "the line is longer than %d bytes", size - 2);
	else if (line[strcspn(line, "\r") + strspn(line + strcspn(line, "\r"), "\r\n")])
		refuse(loader, "lines end with a lone carriage return: save the file with LF or CRLF");
	value_plain_spaces(line);
	return *loader->error ? NULL : line;
}

static bool read_file(struct loader *loader, const char *path)
{
	snprintf(loader->place, sizeof(loader->place), "%s", loader->config->path);
	loader->file = fopen(path, "re");
	if (!loader->file)
		return refuse(loader, "%s", strerror(errno));
	ini_max_line = CONFIG_LINE_MAX;
	ini_allow_multiline = false;
	ini_stop_on_first_error = true;
	ini_inline_comment_prefixes = (char *)";#";
	int bad_line = ini_parse_stream(next_line, loader, on_entry, loader);
	if (ferror(loader->file))
		refuse(loader, "%s", strerror(errno));
	else if (bad_line && !*loader->error)
		refuse(loader, "expected [section] or name = value");
	fclose(loader->file);
	return !*loader->error;
}

static bool override(struct loader *loader, const struct setting *setting, const char *value, bool bare_is_ms)
{
	if (setting->type == LIST)
		*(struct text_list **)(void *)((char *)loader->config + setting->offset) = NULL;
	return apply(loader, setting, value, bare_is_ms);
}

static const char *variable_value(const char *name)
{
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

/* OpenTelemetry's variables give durations in milliseconds, and have a form for metrics that comes first. */
static bool read_variable(struct loader *loader, const struct setting *setting)
{
	const char *name = setting->variable;
	size_t prefix = strlen(OTLP_VARIABLE);
	bool has_metrics_form = strncmp(name, OTLP_VARIABLE, prefix) == 0 && setting->check != check_url;
	if (has_metrics_form)
		snprintf(loader->place, sizeof(loader->place), OTLP_VARIABLE "METRICS_%s", name + prefix);
	if (!has_metrics_form || !variable_value(loader->place))
		snprintf(loader->place, sizeof(loader->place), "%s", name);
	const char *value = variable_value(loader->place);
	return !value || override(loader, setting, value, true);
}

static const char *default_reverse_port(struct config *config)
{
	const char *dot = strrchr(config->socket, '.');
	size_t stem =
	        dot && strcmp(dot, ".sock") == 0 ? (size_t)(dot - config->socket) : strlen(config->socket);
	obstack_printf(&config->arena, "%.*s.port%c", (int)stem, config->socket, '\0');
	return obstack_finish(&config->arena);
}

static bool complete(struct loader *loader)
{
	struct config *config = loader->config;
	config->socket = config->socket ? config->socket : CONTROL_DEFAULT_SOCKET;
	config->listen = !config->listen                ? "127.0.0.1:9477"
	                 : value_is_off(config->listen) ? NULL
	                                                : config->listen;
	config->reverse_port = !config->reverse_port                ? default_reverse_port(config)
	                       : value_is_off(config->reverse_port) ? NULL
	                                                            : config->reverse_port;
	snprintf(loader->place, sizeof(loader->place), "%s", config->path ? config->path : "settings");
	if (!config->tls_certificate != !config->tls_key)
		return refuse(loader, "tls-certificate and tls-key go together");
	if (!config->otlp.client_certificate != !config->otlp.client_key)
		return refuse(loader, "OTLP's client-certificate and client-key go together");
	return true;
}

struct config *config_load(const struct arguments *arguments, const char *copy, char error[CONFIG_ERROR_SIZE])
{
	struct config *config = must(malloc(sizeof(*config)));
	*config =
	        (struct config){.path = arguments_config_path(arguments),
	                        .interval_ms = 1000,
	                        .ebpf = true,
	                        .otlp = {.interval_ms = 60000, .timeout_ms = 10000, .queue_bytes = 8 << 20}};
	arena_init(&config->arena);
	struct loader loader = {.config = config, .error = error};
	*error = '\0';
	bool good = !config->path || read_file(&loader, copy ? copy : config->path);
	for (size_t i = 0; good && i < SETTING_COUNT; i++) {
		good = !settings[i].variable || read_variable(&loader, &settings[i]);
		snprintf(loader.place, sizeof(loader.place), "--%s", settings[i].key);
		good = good && (!arguments->values[i] ||
		                override(&loader, &settings[i], arguments->values[i], false));
	}
	if (good && complete(&loader))
		return config;
	config_free(config);
	return NULL;
}

void config_free(struct config *config)
{
	if (config)
		obstack_free(&config->arena, NULL);
	free(config);
}

static void print_setting(const struct setting *setting, const void *member, FILE *out)
{
	switch (setting->type) {
	case TEXT:
		if (*(const char *const *)member)
			fprintf(out, "%s = %s\n", setting->key, *(const char *const *)member);
		else if (setting->offset == IN_CONFIG(listen) || setting->offset == IN_CONFIG(reverse_port))
			fprintf(out, "%s = off\n", setting->key);
		break;
	case LIST:
		for (const struct text_list *item = *(struct text_list *const *)member; item;
		     item = item->next)
			if (setting->offset != IN_CONFIG(otlp.headers))
				fprintf(out, "%s = %s\n", setting->key, item->text);
		break;
	case BOOLEAN:
		fprintf(out, "%s = %s\n", setting->key, *(const bool *)member ? "yes" : "no");
		break;
	case DURATION:
		if (*(const unsigned *)member)
			fprintf(out, "%s = %.9gs\n", setting->key, *(const unsigned *)member / 1e3);
		break;
	case SIZE:
		fprintf(out, "%s = %zu\n", setting->key, *(const size_t *)member);
		break;
	case NUMBER:
		if (*(const unsigned *)member)
			fprintf(out, "%s = %u\n", setting->key, *(const unsigned *)member);
		break;
	}
}

void config_print(const struct config *config, FILE *out)
{
	for (size_t i = 0; i < SETTING_COUNT; i++) {
		if (is_of_rule(&settings[i]))
			continue;
		if (!i || strcmp(settings[i].section, settings[i - 1].section) != 0)
			fprintf(out, "[%s]\n", settings[i].section);
		print_setting(&settings[i], (const char *)config + settings[i].offset, out);
	}
	for (const struct process_rule *rule = config->rules; rule; rule = rule->next) {
		fprintf(out, "[process %s]\n", rule->pattern);
		for (size_t i = 0; i < SETTING_COUNT; i++)
			if (is_of_rule(&settings[i]))
				print_setting(&settings[i], (const char *)rule + settings[i].offset, out);
	}
}

const char *config_file_path(const struct config *config, enum config_file file)
{
	const char *const paths[FILE_COUNT] = {[FILE_CONFIG] = config->path,
	                                       [FILE_TOKEN] = config->token_file,
	                                       [FILE_TLS_CERTIFICATE] = config->tls_certificate,
	                                       [FILE_TLS_KEY] = config->tls_key,
	                                       [FILE_OTLP_CERTIFICATE] = config->otlp.certificate,
	                                       [FILE_OTLP_CLIENT_CERTIFICATE] =
	                                               config->otlp.client_certificate,
	                                       [FILE_OTLP_CLIENT_KEY] = config->otlp.client_key};
	return paths[file];
}

bool pattern_matches(const char *pattern, const struct process *process)
{
	char uid[16];
	snprintf(uid, sizeof(uid), "%u", process->uid);
	const struct {
		const char *prefix, *subject;
	} forms[] = {{"unit:", process->unit},
	             {"container:", process->container},
	             {"uid:", uid},
	             {"runtime:", runtime_kind_name(process->runtime)},
	             {"", process->name}};
	size_t form = 0;
	while (strncmp(pattern, forms[form].prefix, strlen(forms[form].prefix)) != 0)
		form++;
	pattern += strlen(forms[form].prefix);
	return fnmatch(pattern + strspn(pattern, " "), forms[form].subject, 0) == 0;
}

static bool any_matches(const struct text_list *patterns, const struct process *process)
{
	while (patterns && !pattern_matches(patterns->text, process))
		patterns = patterns->next;
	return patterns;
}

bool config_watches(const struct config *config, const struct process *process)
{
	return (!config->include || any_matches(config->include, process)) &&
	       !any_matches(config->exclude, process);
}

/* The command line. */

enum {
	OPTION_CONFIG = 'c',
	OPTION_CHECK = 't',
	OPTION_HELP = 'h',
	OPTION_VERSION = 'V',
	OPTION_SETTING = 256
};

bool arguments_parse(struct arguments *arguments, int argc, char **argv, char error[CONFIG_ERROR_SIZE])
{
	struct option options[SETTING_COUNT + 5] = {{"config", required_argument, NULL, OPTION_CONFIG},
	                                            {"check-config", no_argument, NULL, OPTION_CHECK},
	                                            {"help", no_argument, NULL, OPTION_HELP},
	                                            {"version", no_argument, NULL, OPTION_VERSION}};
	struct option *option = options + 4;
	for (int i = 0; i < SETTING_COUNT; i++)
		if (settings[i].help)
			*option++ = (struct option){settings[i].key,
			                            settings[i].type == BOOLEAN ? optional_argument
			                                                        : required_argument,
			                            NULL, OPTION_SETTING + i};
	*arguments = (struct arguments){0};
	*error = '\0';
	optind = 0;
	for (int found; !*error && (found = getopt_long(argc, argv, ":c:hV", options, NULL)) != -1;) {
		if (found >= OPTION_SETTING)
			arguments->values[found - OPTION_SETTING] = optarg ? optarg : "yes";
		else if (found == OPTION_CONFIG)
			arguments->config_path = optarg;
		else if (found == ':' || found == '?')
			snprintf(error, CONFIG_ERROR_SIZE,
			         found == ':' ? "%s needs a value" : "%s is not an option; see --help",
			         argv[optind - 1]);
		else
			arguments->action = found == OPTION_CHECK  ? ACTION_CHECK_CONFIG
			                    : found == OPTION_HELP ? ACTION_HELP
			                                           : ACTION_VERSION;
	}
	if (arguments->action == ACTION_CHECK_CONFIG && !arguments->config_path && optind < argc)
		arguments->config_path = argv[optind++];
	if (!*error && optind < argc)
		snprintf(error, CONFIG_ERROR_SIZE, "unexpected argument '%s'; see --help", argv[optind]);
	return !*error;
}

const char *arguments_config_path(const struct arguments *arguments)
{
	if (arguments->config_path)
		return arguments->config_path;
	return access(DEFAULT_CONFIG_PATH, F_OK) == 0 || errno != ENOENT ? DEFAULT_CONFIG_PATH : NULL;
}

void arguments_print_help(FILE *out)
{
	fputs("Usage: pitchpiped [OPTION]...\n"
	      "Watches the JIT compilers of every .NET and Pitchpipe runtime on this host.\n\n"
	      "  --config FILE             the configuration (" DEFAULT_CONFIG_PATH ")\n"
	      "  --check-config            check it and the files that it names, and print the result\n",
	      out);
	for (size_t i = 0; i < SETTING_COUNT; i++)
		if (settings[i].help)
			fprintf(out, "  --%s %-*s%s\n", settings[i].key, 23 - (int)strlen(settings[i].key),
			        settings[i].argument, settings[i].help);
	fputs("  --help, --version\n", out);
}
