#include "daemon/settings.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "daemon/collect/support.h"
#include "daemon/log.h"
#include "daemon/service/convert.h"
#include "daemon/service/parse.h"
#include "daemon/service/wire.h"
#include "daemon/values.h"

/* inih cuts section names at 49 bytes. */
enum { CONFIG_LINE_MAX = 8192, SECTION_NAME_MAX = 48 };

struct loader {
	struct config *config;
	char *error;
	FILE *file;
	unsigned line;
	char place[320]; /* where the current value comes from */
	struct process_rule *rule;
	unsigned set_at_line[SETTINGS_MAX];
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

/* A name in another encoding would match no process, and nothing would say why. */
static bool is_utf8(struct loader *loader, const char *text)
{
	SCOPED_TEXT valid = collect_keep_text(text, SIZE_MAX);
	return strcmp(valid, text) == 0 ||
	       refuse(loader, "'%s' is not UTF-8 text: save the file as UTF-8", valid);
}

static bool add_items(struct loader *loader, const struct setting *setting, char *text,
                      struct text_list **list)
{
	for (char *item; (item = strsep(&text, ","));) {
		if (!*(item = value_trim(item)))
			continue;
		if (!is_utf8(loader, item) || !passes_check(loader, setting, item))
			return false;
		struct text_list *entry = ARENA_ARRAY(&loader->config->arena, struct text_list, 1);
		entry->text = item;
		LL_APPEND(*list, entry);
	}
	return true;
}

static bool apply(struct loader *loader, const struct setting *setting, const char *value, bool bare_is_ms)
{
	char *owner = setting_is_of_rule(setting) ? (char *)loader->rule : (char *)loader->config;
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
	if (!is_utf8(loader, pattern))
		return false;
	if (loader->rule && strcmp(loader->rule->pattern, pattern) == 0)
		return true;
	loader->rule = ARENA_ARRAY(&loader->config->arena, struct process_rule, 1);
	*loader->rule = (struct process_rule){.pattern = pattern};
	LL_APPEND(loader->config->rules, loader->rule);
	for (size_t i = 0; i < setting_count; i++)
		if (setting_is_of_rule(&setting_table[i]))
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
	for (size_t i = 0; i < setting_count; i++) {
		const struct setting *setting = &setting_table[i];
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
	bool has_metrics_form =
	        strncmp(name, OTLP_VARIABLE, prefix) == 0 && !collect_has_suffix(name, "ENDPOINT");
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
	for (size_t i = 0; good && i < setting_count; i++) {
		good = !setting_table[i].variable || read_variable(&loader, &setting_table[i]);
		snprintf(loader.place, sizeof(loader.place), "--%s", setting_table[i].key);
		good = good && (!arguments->values[i] ||
		                override(&loader, &setting_table[i], arguments->values[i], false));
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
