/* Writes a configuration back in the file's syntax. */
#include <string.h>

#include "daemon/settings.h"

static void print_setting(const struct setting *setting, const void *member, FILE *out)
{
	switch (setting->type) {
	case TEXT:
		if (*(const char *const *)member)
			fprintf(out, "%s = %s\n", setting->key, *(const char *const *)member);
		else if (setting->offset == offsetof(struct config, listen) ||
		         setting->offset == offsetof(struct config, reverse_port))
			fprintf(out, "%s = off\n", setting->key);
		break;
	case LIST:
		for (const struct text_list *item = *(struct text_list *const *)member; item;
		     item = item->next)
			if (setting->offset != offsetof(struct config, otlp.headers))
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
	for (size_t i = 0; i < setting_count; i++) {
		if (setting_is_of_rule(&setting_table[i]))
			continue;
		if (!i || strcmp(setting_table[i].section, setting_table[i - 1].section) != 0)
			fprintf(out, "[%s]\n", setting_table[i].section);
		print_setting(&setting_table[i], (const char *)config + setting_table[i].offset, out);
	}
	for (const struct process_rule *rule = config->rules; rule; rule = rule->next) {
		fprintf(out, "[process %s]\n", rule->pattern);
		for (size_t i = 0; i < setting_count; i++)
			if (setting_is_of_rule(&setting_table[i]))
				print_setting(&setting_table[i], (const char *)rule + setting_table[i].offset,
				              out);
	}
}
