/* Names, labels and numbers as Prometheus's text format and OpenMetrics spell them. */
#ifndef PITCHPIPE_EXPORT_SPELLING_H
#define PITCHPIPE_EXPORT_SPELLING_H

#include "daemon/collect/sample.h"
#include "proto/bytes.h"

/* Tells apart a process's series whose tags differ, but not once they are labels. */
#define VARIANT_LABEL "pitchpipe_variant"

enum { SPELLED_NAME_SIZE = 1024, SPELLED_NUMBER_SIZE = 32 };

/* Replaces what a metric's or label's name may not hold. */
void spell_name(char *name);

/* These return the end of the text, which is not terminated. A bound is a bucket's or a quantile. */
char *spell_number(char *out, double value);
char *spell_bound(char *out, double value);

void spell_text(struct builder *out, const char *text, bool escapes_quotes);

/* As `name="value",`, or nothing for an empty value, which readers take for no label. */
void spell_label(struct builder *out, const char *name, const char *value);

/* As labels with distinct names that are not ours. `digest`, if not NULL, is equal for equal sets of them. */
void spell_tags(struct builder *out, const struct tag *tags, size_t count, uint64_t *digest);

#endif
