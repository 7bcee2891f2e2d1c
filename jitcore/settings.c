#include "jitcore/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PLACEHOLDER_SWITCH NULL
#define PLACEHOLDER_NUMBER "N"
#define PLACEHOLDER_SIZE "SIZE"
#define PLACEHOLDER_PERCENT "PERCENT"
#define PLACEHOLDER_MILLISECONDS "MS"
#define PLACEHOLDER_TIER "auto|baseline|optimized"
#define PLACEHOLDER_PATH "PATH"

#define AS_INFO(member, name, kind, initial, least, most, help) \
	{name, PLACEHOLDER_##kind, help, SETTING_##kind, offsetof(struct settings, member), least, most},
const struct setting_info setting_table[SETTING_COUNT] = {SETTINGS(AS_INFO)};

#define AS_DEFAULT(member, name, kind, initial, ...) .member = initial,
const struct settings settings_defaults = {SETTINGS(AS_DEFAULT)};
struct settings jit_settings = {SETTINGS(AS_DEFAULT)};

/* A unit after a number, or a word that stands for a value. A list ends with a NULL text. */
struct word {
	const char *text;
	uint32_t value;
};

static const struct syntax {
	const char *expected;
	const struct word *words;
} syntaxes[] = {
        [SETTING_SWITCH] = {"1 or 0", (const struct word[]){{"1", 1},
                                                            {"true", 1},
                                                            {"yes", 1},
                                                            {"on", 1},
                                                            {"0", 0},
                                                            {"false", 0},
                                                            {"no", 0},
                                                            {"off", 0},
                                                            {0}}},
        [SETTING_NUMBER] = {"a whole number", (const struct word[]){{"", 1}, {0}}},
        [SETTING_SIZE] = {"a size such as 4096, 256K or 1.5M", (const struct word[]){{"", 1},
                                                                                     {"b", 1},
                                                                                     {"k", 1 << 10},
                                                                                     {"kb", 1 << 10},
                                                                                     {"kib", 1 << 10},
                                                                                     {"m", 1 << 20},
                                                                                     {"mb", 1 << 20},
                                                                                     {"mib", 1 << 20},
                                                                                     {"g", 1 << 30},
                                                                                     {"gb", 1 << 30},
                                                                                     {"gib", 1 << 30},
                                                                                     {0}}},
        [SETTING_PERCENT] = {"a percentage", (const struct word[]){{"", 1}, {"%", 1}, {0}}},
        [SETTING_MILLISECONDS] = {"a time such as 50, 50ms or 2s",
                                  (const struct word[]){{"", 1}, {"ms", 1}, {"s", 1000}, {0}}},
        [SETTING_TIER] = {"auto, baseline or optimized",
                          (const struct word[]){{"auto", TIERING_AUTO},
                                                {"baseline", TIERING_BASELINE},
                                                {"optimized", TIERING_OPTIMIZED},
                                                {0}}},
        [SETTING_PATH] = {"a path", NULL},
};

/* Ignores case, and white space on either side. */
static const struct word *find_word(const struct word *words, const char *text)
{
	text += strspn(text, " \t");
	for (; words->text; words++) {
		size_t length = strlen(words->text);

		if (strncasecmp(text, words->text, length) == 0 &&
		    !text[length + strspn(text + length, " \t\r\n")])
			return words;
	}
	return NULL;
}

/* Digits are read here because strtod() would take its decimal point from the host's locale. */
static bool parse_quantity(const struct setting_info *info, const char *text, double *quantity)
{
	double digits = 0, scale = 1;

	text += strspn(text, " \t");
	if (!isdigit((unsigned char)*text))
		return false;
	for (; isdigit((unsigned char)*text); text++)
		digits = digits * 10 + (*text - '0');
	if (*text == '.') {
		for (text++; isdigit((unsigned char)*text); text++) {
			digits = digits * 10 + (*text - '0');
			scale *= 10;
		}
	}
	const struct word *unit = find_word(syntaxes[info->kind].words, text);
	if (!unit || (scale > 1 && unit->value == 1 && info->kind != SETTING_PERCENT))
		return false;
	*quantity = digits * unit->value / scale;
	return true;
}

/* `label` is how the user spelt the setting's name. */
static bool apply(struct settings *settings, const struct setting_info *info, const char *label,
                  const char *value, struct error *error)
{
	void *member = (char *)settings + info->offset;
	const struct word *word;
	double quantity;

	if (!value)
		value = info->kind == SETTING_SWITCH ? "1" : "";
	switch (info->kind) {
	case SETTING_PATH:
		if (!*value)
			break;
		value = strdup(value);
		if (!value)
			return error_set(error, ERROR_OUT_OF_MEMORY, "out of memory");
		*(const char **)member = value;
		return true;
	case SETTING_SWITCH:
	case SETTING_TIER:
		word = find_word(syntaxes[info->kind].words, value);
		if (!word)
			break;
		if (info->kind == SETTING_SWITCH)
			*(bool *)member = word->value;
		else
			*(enum tiering_choice *)member = word->value;
		return true;
	default:
		if (!parse_quantity(info, value, &quantity))
			break;
		if (!(quantity >= (double)info->least && quantity <= (double)info->most && quantity < 0x1p64))
			return error_set(error, ERROR_ARGUMENT,
			                 "%s must be from %" PRIu64 " to %" PRIu64 ", not '%s'", label,
			                 info->least, info->most, value);
		if (info->kind == SETTING_PERCENT)
			*(double *)member = quantity;
		else
			*(uint64_t *)member = (uint64_t)quantity;
		return true;
	}
	return error_set(error, ERROR_ARGUMENT, "%s takes %s, not '%s'", label, syntaxes[info->kind].expected,
	                 value);
}

bool settings_set(struct settings *settings, const char *name, const char *value, struct error *error)
{
	for (unsigned i = 0; i < SETTING_COUNT; i++) {
		if (strcmp(setting_table[i].name, name) == 0)
			return apply(settings, &setting_table[i], name, value, error);
	}
	return error_set(error, ERROR_ARGUMENT, "there is no setting '%s'", name);
}

bool settings_read_environment(struct settings *settings, struct error *error)
{
	for (unsigned i = 0; i < SETTING_COUNT; i++) {
		char variable[64];

		snprintf(variable, sizeof(variable), "PITCHPIPE_%s", setting_table[i].name);
		for (char *c = variable; *c; c++) {
			if (*c == '-')
				*c = '_';
			else if (*c >= 'a')
				*c -= 'a' - 'A';
		}
		const char *value = secure_getenv(variable);
		if (value && *value && !apply(settings, &setting_table[i], variable, value, error))
			return false;
	}
	return true;
}
