#include "daemon/patterns.h"

#include <fnmatch.h>
#include <string.h>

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
