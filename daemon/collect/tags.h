/* Tags as a runtime publishes them: joined by commas, and not escaped. */
#ifndef PITCHPIPE_COLLECT_TAGS_H
#define PITCHPIPE_COLLECT_TAGS_H

#include "daemon/collect/sample.h"

enum tags_style {
	TAGS_OF_METER = '=', /* sorted by key */
	TAGS_OF_EVENT_COUNTER = ':',
};

enum { TAGS_MAX_COUNT = 32 };

/* Returns one allocation that holds the tags and their text; NULL if there are none. */
struct tag *tags_parse(const char *text, enum tags_style style, size_t *count);

#endif
