/* Writes Prometheus's text format or OpenMetrics. Samples come in any order, and leave grouped by family. */
#ifndef PITCHPIPE_EXPORT_EXPOSITION_H
#define PITCHPIPE_EXPORT_EXPOSITION_H

#include <event2/buffer.h>

#include "daemon/collect/sample.h"
#include "proto/bytes.h"

/* Starts zeroed but for `open_metrics`. */
struct exposition {
	bool open_metrics;
	uint64_t conflicts; /* samples left out because their family or labels clash with others */
	struct family *families;
	struct builder labels; /* what each sample starts with */
	uint64_t subject;      /* counts changes of those labels */
};

/* Starts the samples of one process or of the daemon, with no labels. */
void exposition_subject(struct exposition *exposition);
/* For the rest of the subject. An empty value gives no label. */
void exposition_label(struct exposition *exposition, const char *name, const char *value);

struct exposed {
	const char *name; /* valid; a total's ends in "_total" */
	const char *help;
	enum metric_kind kind;
	const struct metric
	        *source; /* a subject's samples in one family must have a like source; may be NULL */
	const struct tag *tags;
	size_t tag_count;
	double value;
	const struct distribution *distribution;
	double scale; /* of a distribution's values */
};

void exposition_add(struct exposition *exposition, const struct exposed *sample);

/* The families so far take no more samples. */
void exposition_close_families(struct exposition *exposition);

/* Moves the text to `out`, and frees the rest. */
void exposition_finish(struct exposition *exposition, struct evbuffer *out);

/* Replaces what a metric's or label's name may not hold. */
void exposition_mend_name(char *name);

#endif
