#include "daemon/collect/tags.h"

#include <string.h>

#include "daemon/collect/support.h"

/* A comma may also be part of a value. It starts a tag only where a possible next key follows. */
static bool starts_tag(const char *text, enum tags_style style, const struct tag *tags, size_t count)
{
	size_t length = strcspn(text, style == TAGS_OF_METER ? "=," : ":,");
	if (count == TAGS_MAX_COUNT || length == 0 || text[length] != (char)style)
		return false;
	for (size_t i = 0; i < count; i++) {
		int order = strncmp(text, tags[i].key, length);
		if (style == TAGS_OF_METER ? order <= 0 : order == 0 && !tags[i].key[length])
			return false;
	}
	return true;
}

struct tag *tags_parse(const char *text, enum tags_style style, size_t *count)
{
	*count = 0;
	if (!*text)
		return NULL;
	size_t most = 1, size = strlen(text) + 1;
	for (const char *comma = text; most < TAGS_MAX_COUNT && (comma = strchr(comma, ',')); comma++)
		most++;
	struct tag *tags = collect_zeroed(most * sizeof(*tags) + size);
	for (char *at = memcpy(tags + most, text, size); at;) {
		char *mark = strchrnul(at, (char)style);
		tags[(*count)++] = (struct tag){at, *mark ? mark + 1 : mark};
		*mark = '\0';
		at = strchr(tags[*count - 1].value, ',');
		while (at && !starts_tag(at + 1, style, tags, *count))
			at = strchr(at + 1, ',');
		if (at)
			*at++ = '\0';
	}
	return tags;
}
