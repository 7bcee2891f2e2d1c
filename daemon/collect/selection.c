#include "daemon/collect/selection.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/collect/collect.h"
#include "daemon/collect/support.h"
#include "daemon/collect/tracing.h"

#define EVENT_COUNTERS_PREFIX "EventCounters\\"
#define SPACES " \t\r\n"

/* Ends the word at the next mark of the syntax, which goes to `*mark`, and trims it. */
static char *next_word(char **at, char *mark)
{
	char *word = *at + strspn(*at, SPACES);
	char *end = word + strcspn(word, ",[]");
	*mark = *end;
	*at = *end ? end + 1 : end;
	while (end > word && strchr(SPACES, end[-1]))
		end--;
	*end = '\0';
	return word;
}

/* These would end or change an argument of the session. */
static bool has_reserved_character(const char *word)
{
	for (; *word; word++)
		if ((unsigned char)*word < ' ' || strchr(";=\"\\", *word))
			return true;
	return false;
}

static const char *add_entry(struct selection *selection, const char *provider, const char *name)
{
	bool has_prefix = strncasecmp(provider, EVENT_COUNTERS_PREFIX, strlen(EVENT_COUNTERS_PREFIX)) == 0;
	provider += has_prefix ? strlen(EVENT_COUNTERS_PREFIX) : 0;
	bool is_pattern = collect_has_suffix(provider, "*");
	if (!*provider)
		return "a provider's name is missing";
	if (has_reserved_character(provider) || (name && has_reserved_character(name)))
		return "a name holds one of ; = \" \\ or a control character";
	if (tracing_is_native_provider(provider) || strcasecmp(provider, TRACING_METERS_PROVIDER) == 0)
		return "that provider publishes events, not counters";
	if (has_prefix && is_pattern)
		return "only Meters can be chosen with *";
	if (strcasecmp(provider, TRACING_RUNTIME_COUNTERS) == 0)
		provider = TRACING_RUNTIME_COUNTERS;
	selection->entries[selection->count++] = (struct selection_entry){.provider = provider,
	                                                                  .name = name,
	                                                                  .wants_event_counters = !is_pattern,
	                                                                  .wants_meter = !has_prefix};
	return NULL;
}

/* Reads from after the "[" to after the "]". An empty list stands for all. */
static const char *parse_names(struct selection *selection, const char *provider, char **at)
{
	size_t before = selection->count;
	for (char mark = ','; mark != ']';) {
		if (mark != ',')
			return "a [ is not closed";
		const char *name = next_word(at, &mark);
		const char *error = *name ? add_entry(selection, provider, name) : NULL;
		if (error)
			return error;
	}
	return selection->count == before ? add_entry(selection, provider, NULL) : NULL;
}

static const char *parse_providers(struct selection *selection)
{
	const char *error = NULL;
	for (char *at = selection->text; *at && !error;) {
		char mark;
		const char *provider = next_word(&at, &mark);
		if (mark == '[') {
			error = parse_names(selection, provider, &at);
			if (!error && (*next_word(&at, &mark) || mark == '['))
				error = "a comma must follow ]";
		} else if (*provider) {
			error = add_entry(selection, provider, NULL);
		}
		if (!error && mark == ']')
			error = "a ] has no [";
	}
	return error;
}

bool selection_parse(struct selection *selection, const char *text, char reason[HOST_REASON_SIZE])
{
	*selection = (struct selection){0};
	const char *error =
	        text && strlen(text) > SELECTION_MAX_LENGTH ? "it is longer than 4096 bytes" : NULL;
	if (text && !error) {
		size_t most = 1;
		for (const char *comma = text; (comma = strchr(comma, ',')); comma++)
			most++;
		selection->text = collect_allocated(strdup(text));
		selection->entries = collect_zeroed(most * sizeof(*selection->entries));
		error = parse_providers(selection);
	}
	if (error) {
		snprintf(reason, HOST_REASON_SIZE, "bad counter selection: %s", error);
		selection_fini(selection);
	}
	return !error;
}

void selection_fini(struct selection *selection)
{
	free(selection->text);
	free(selection->entries);
	*selection = (struct selection){0};
}

bool collect_selection_check(const char *counters, char reason[HOST_REASON_SIZE])
{
	struct selection selection;
	bool valid = selection_parse(&selection, counters, reason);
	selection_fini(&selection);
	return valid;
}

bool selection_entry_matches(const struct selection_entry *entry, const struct metric *metric)
{
	if (metric->origin == METRIC_METER && !entry->wants_meter)
		return false;
	size_t length = strlen(entry->provider);
	bool same_provider = entry->provider[length - 1] == '*'
	                             ? strncasecmp(entry->provider, metric->provider, length - 1) == 0
	                             : strcasecmp(entry->provider, metric->provider) == 0;
	return same_provider && (!entry->name || strcasecmp(entry->name, metric->name) == 0);
}
