/*
 * Writes Prometheus's text format or OpenMetrics. Samples come in any order, and leave grouped by family.
 * They are kept as numbers, in a fifth of the text's size, and spelled only as the reader takes them.
 */
#ifndef PITCHPIPE_EXPORT_EXPOSITION_H
#define PITCHPIPE_EXPORT_EXPOSITION_H

#include <event2/buffer.h>

#include "daemon/collect/sample.h"

struct exposition;

/* `conflicts` counts what is left out, because its family clashes with another or the format forbids it. */
struct exposition *exposition_new(bool open_metrics, uint64_t *conflicts);
void exposition_free(struct exposition *exposition);

/* Starts the samples of one process or of the daemon. An empty value gives no label. */
void exposition_subject(struct exposition *exposition, const struct tag *labels, size_t count);

struct exposed {
	const char *name; /* valid; a total's ends in "_total" */
	const char *help;
	enum metric_kind kind;
	const struct tag *tags;
	size_t tag_count;
	double value;
	const struct distribution *distribution;
	double scale; /* of a distribution's values */
	/* A subject's samples in one family must have a like source. May be NULL. */
	const struct metric *source;
};

/* Copies all that it needs. */
void exposition_add(struct exposition *exposition, const struct exposed *sample);

/* The families so far take no more samples. */
void exposition_close_families(struct exposition *exposition);

/* About how much memory the samples take. */
size_t exposition_size(const struct exposition *exposition);

/* Once all samples are added: appends the next piece of the text, and returns whether more follows. */
bool exposition_write(struct exposition *exposition, struct evbuffer *out);

#endif
