#include "daemon/export/exposition.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <uthash.h>

#include "daemon/export/spelling.h"
#include "daemon/log.h"

enum { PIECE_SIZE = 56 << 10 };

struct family {
	enum metric_kind kind;
	bool closed;
	uint64_t subject; /* the last to add a sample, and from which source */
	const struct metric *source;
	struct family *follower; /* what came after it last time: most subjects have the same order */
	struct builder header;
	struct builder records;
	size_t name_size;
	UT_hash_handle hh; /* by the name without a total's "_total" */
	char name[];
};

/* One sample. A distribution's has its count as the value, and is followed by its sum and its points. */
struct record {
	uint32_t subject_start;
	uint16_t subject_size;
	uint16_t tags_size; /* they come first after the record */
	double value;
};

struct record_tail {
	double sum; /* NaN for none */
	uint32_t point_count;
	uint32_t has_count;
};

/* A set of labels that the subject has used in a family. */
struct used_labels {
	struct used_key {
		uint64_t family, digest;
	} key;
	unsigned times;
	UT_hash_handle hh;
};

struct exposition {
	bool open_metrics;
	uint64_t *conflicts;
	struct family *families;
	struct family *latest;
	struct builder labels; /* every subject's */
	uint64_t subject;      /* counts them */
	size_t subject_start;
	struct used_labels *used;
	struct builder text; /* scratch: a sample's tags, and later a piece */

	bool is_writing;
	struct family *writing;
	size_t written; /* of its records */
	/* Distributions nearly always have the same points as the one before, so each is spelled once. */
	struct point_label {
		enum metric_kind kind;
		double at;
		size_t size;
		char text[SPELLED_NUMBER_SIZE + 16];
	} point_labels[DISTRIBUTION_MAX_POINTS];
};

struct exposition *exposition_new(bool open_metrics, uint64_t *conflicts)
{
	struct exposition *exposition = must(calloc(1, sizeof(*exposition)));
	exposition->open_metrics = open_metrics;
	exposition->conflicts = conflicts;
	return exposition;
}

static void forget_used_labels(struct exposition *exposition)
{
	struct used_labels *used = exposition->used;
	HASH_CLEAR(hh, exposition->used);
	for (struct used_labels *next; used; used = next) {
		next = used->hh.next;
		free(used);
	}
}

void exposition_free(struct exposition *exposition)
{
	struct family *family = exposition->families;
	HASH_CLEAR(hh, exposition->families);
	for (struct family *next; family; family = next) {
		next = family->hh.next;
		builder_fini(&family->header);
		builder_fini(&family->records);
		free(family);
	}
	forget_used_labels(exposition);
	builder_fini(&exposition->labels);
	builder_fini(&exposition->text);
	free(exposition);
}

/* Families. */

static const struct suffix {
	const char *text;
	bool of_total, of_distribution;
} suffixes[] = {{"_count", false, true},
                {"_sum", false, true},
                {"_bucket", false, true},
                {"_total", true, false},
                {"_created", true, true}};

static bool has_suffix(enum metric_kind kind, const struct suffix *suffix)
{
	return kind == METRIC_TOTAL ? suffix->of_total : kind != METRIC_GAUGE && suffix->of_distribution;
}

static struct family *find(const struct exposition *exposition, const char *name, size_t length)
{
	struct family *family;
	HASH_FIND(hh, exposition->families, name, length, family);
	return family;
}

/* The length of what comes before `suffix`, or 0. */
static size_t stem_length(const char *name, const char *suffix)
{
	size_t length = strlen(name), suffix_length = strlen(suffix);
	return length > suffix_length && strcmp(name + length - suffix_length, suffix) == 0
	               ? length - suffix_length
	               : 0;
}

/* Whether one family's sample names, such as x_count, would be another's. */
static bool names_overlap(const struct exposition *exposition, const char *name, enum metric_kind kind)
{
	for (size_t i = 0; i < sizeof(suffixes) / sizeof(*suffixes); i++) {
		const struct family *stem = find(exposition, name, stem_length(name, suffixes[i].text));
		char longer[SPELLED_NAME_SIZE + 16];
		size_t length = (size_t)(stpcpy(stpcpy(longer, name), suffixes[i].text) - longer);
		if ((stem && has_suffix(stem->kind, &suffixes[i])) ||
		    (has_suffix(kind, &suffixes[i]) && find(exposition, longer, length)))
			return true;
	}
	return false;
}

/* Prometheus keeps some endings for distributions, but OpenTelemetry's gauges have them too. */
static const char *type_name(const struct exposition *exposition, const struct exposed *sample)
{
	static const char *const names[] = {[METRIC_GAUGE] = "gauge",
	                                    [METRIC_TOTAL] = "counter",
	                                    [METRIC_HISTOGRAM] = "histogram",
	                                    [METRIC_SUMMARY] = "summary"};
	for (size_t i = 0; i < sizeof(suffixes) / sizeof(*suffixes); i++)
		if (!exposition->open_metrics && sample->kind == METRIC_GAUGE && !suffixes[i].of_total &&
		    stem_length(sample->name, suffixes[i].text))
			return "untyped";
	return names[sample->kind];
}

static struct family *find_or_make(struct exposition *exposition, const struct exposed *sample)
{
	size_t name_size = strlen(sample->name);
	size_t length = sample->kind == METRIC_TOTAL ? stem_length(sample->name, "_total") : name_size;
	struct family *family = find(exposition, sample->name, length);
	if (family || !length || length >= SPELLED_NAME_SIZE)
		return family;
	char stem[SPELLED_NAME_SIZE];
	*(char *)mempcpy(stem, sample->name, length) = '\0';
	if (names_overlap(exposition, stem, sample->kind))
		return NULL;
	family = must(calloc(1, sizeof(*family) + name_size + 1));
	memcpy(family->name, sample->name, name_size);
	family->name_size = name_size;
	family->kind = sample->kind;
	HASH_ADD_KEYPTR(hh, exposition->families, family->name, length, family);

	const char *name = exposition->open_metrics ? stem : sample->name;
	const char *const header[] = {"# TYPE ",   name, " ", type_name(exposition, sample),
	                              "\n# HELP ", name, " "};
	for (size_t i = 0; i < sizeof(header) / sizeof(*header); i++)
		builder_bytes(&family->header, header[i], strlen(header[i]));
	spell_text(&family->header, *sample->help ? sample->help : name, exposition->open_metrics);
	builder_bytes(&family->header, "\n", 1);
	return family;
}

static struct family *family_of(struct exposition *exposition, const struct exposed *sample)
{
	struct family *latest = exposition->latest;
	struct family *family = latest ? latest->follower : NULL;
	if (!family || strcmp(family->name, sample->name) != 0)
		family = find_or_make(exposition, sample);
	if (latest && family != latest)
		latest->follower = family;
	return exposition->latest = family;
}

void exposition_close_families(struct exposition *exposition)
{
	for (struct family *family = exposition->families; family; family = family->hh.next)
		family->closed = true;
}

/* Taking samples. */

void exposition_subject(struct exposition *exposition, const struct tag *labels, size_t count)
{
	forget_used_labels(exposition);
	exposition->subject++;
	exposition->subject_start = exposition->labels.size;
	for (size_t i = 0; i < count; i++)
		spell_label(&exposition->labels, labels[i].key, labels[i].value);
}

/* Two metrics of a process whose names come out the same would give one series two samples. */
static bool are_alike(const struct metric *first, const struct metric *second)
{
	if (!first || !second)
		return first == second;
	if (first->origin == METRIC_CATALOGUE && second->origin == METRIC_CATALOGUE)
		return true;
	return first->origin == second->origin && strcmp(first->name, second->name) == 0 &&
	       strcmp(first->provider, second->provider) == 0;
}

/* Of two samples with the same labels a reader keeps one. Series keep their order, and so their numbers. */
static void mark_variant(struct exposition *exposition, const struct family *family, uint64_t digest)
{
	struct used_key key = {(uintptr_t)family, digest};
	struct used_labels *used;
	HASH_FIND(hh, exposition->used, &key, sizeof(key), used);
	if (!used) {
		used = must(calloc(1, sizeof(*used)));
		used->key = key;
		HASH_ADD(hh, exposition->used, key, sizeof(key), used);
	}
	if (!used->times++)
		return;
	char number[SPELLED_NUMBER_SIZE];
	*spell_number(number, used->times) = '\0';
	spell_label(&exposition->text, VARIANT_LABEL, number);
}

/* OpenMetrics has no negative sum or quantile, and a strict reader would refuse the whole text for one. */
static bool is_allowed(struct exposition *exposition, double value)
{
	bool allowed = !exposition->open_metrics || !(value < 0);
	*exposition->conflicts += !allowed;
	return allowed;
}

static void keep_distribution(struct exposition *exposition, struct builder *records,
                              const struct exposed *sample)
{
	const struct distribution *from = sample->distribution;
	struct record_tail tail = {.has_count = from->has_totals,
	                           .sum = from->has_totals && is_allowed(exposition, from->sum)
	                                          ? from->sum * sample->scale
	                                          : NAN};
	struct distribution_point points[DISTRIBUTION_MAX_POINTS];
	for (size_t i = 0; i < from->point_count; i++) {
		struct distribution_point point = from->points[i];
		*(sample->kind == METRIC_HISTOGRAM ? &point.at : &point.value) *= sample->scale;
		if (is_allowed(exposition, point.value))
			points[tail.point_count++] = point;
	}
	builder_bytes(records, &tail, sizeof(tail));
	builder_bytes(records, points, tail.point_count * sizeof(*points));
}

void exposition_add(struct exposition *exposition, const struct exposed *sample)
{
	struct family *family = family_of(exposition, sample);
	if (!family || family->closed || family->kind != sample->kind ||
	    (family->subject == exposition->subject && !are_alike(family->source, sample->source))) {
		++*exposition->conflicts;
		return;
	}
	family->subject = exposition->subject;
	family->source = sample->source;

	struct builder *tags = &exposition->text;
	bool is_published = sample->source && sample->source->origin != METRIC_CATALOGUE;
	uint64_t digest = 0;
	tags->size = 0;
	spell_tags(tags, sample->tags, sample->tag_count, is_published ? &digest : NULL);
	if (is_published)
		mark_variant(exposition, family, digest);

	/* The limits on a process's texts and tags keep both sizes far below 64 KB. */
	struct record record = {
	        .subject_start = (uint32_t)exposition->subject_start,
	        .subject_size = (uint16_t)(exposition->labels.size - exposition->subject_start),
	        .tags_size = (uint16_t)tags->size,
	        .value = sample->distribution ? (double)sample->distribution->count : sample->value};
	memcpy(must(builder_extend(&family->records, sizeof(record))), &record, sizeof(record));
	if (tags->size)
		builder_bytes(&family->records, tags->data, tags->size);
	if (sample->distribution)
		keep_distribution(exposition, &family->records, sample);
	must(tags->failed || exposition->labels.failed || family->header.failed || family->records.failed
	             ? NULL
	             : family);
}

size_t exposition_size(const struct exposition *exposition)
{
	size_t size = exposition->labels.size + PIECE_SIZE;
	for (const struct family *family = exposition->families; family; family = family->hh.next)
		size += sizeof(*family) + family->header.size + family->records.size;
	return size;
}

/* Writing. */

/* What the lines of one sample share. */
struct line {
	struct builder *out;
	const struct family *family;
	const uint8_t *subject, *tags;
	struct record record;
};

/* `point` is a distribution's own label. */
static inline void write_line(const struct line *line, const char *suffix, const char *point,
                              size_t point_size, double value)
{
	const struct record *record = &line->record;
	size_t suffix_size = strlen(suffix),
	       labels_size = point_size + record->subject_size + record->tags_size;
	char *at = must(builder_extend(line->out, line->family->name_size + suffix_size + labels_size +
	                                                  SPELLED_NUMBER_SIZE + 4));
	at = mempcpy(mempcpy(at, line->family->name, line->family->name_size), suffix, suffix_size);
	if (labels_size) {
		*at++ = '{';
		if (record->subject_size)
			at = mempcpy(at, line->subject, record->subject_size);
		at = mempcpy(mempcpy(at, line->tags, record->tags_size), point, point_size);
		at[-1] = '}';
	}
	*at++ = ' ';
	at = spell_number(at, value);
	*at++ = '\n';
	line->out->size = (size_t)(at - (char *)line->out->data);
}

static const struct point_label *spell_point(struct point_label *label, enum metric_kind kind, double at)
{
	if (label->kind != kind || label->at != at) {
		char *end = spell_bound(
		        stpcpy(label->text, kind == METRIC_HISTOGRAM ? "le=\"" : "quantile=\""), at);
		label->size = (size_t)(stpcpy(end, "\",") - label->text);
		label->kind = kind;
		label->at = at;
	}
	return label;
}

static const uint8_t *take(struct exposition *exposition, size_t size)
{
	exposition->written += size;
	return exposition->writing->records.data + exposition->written - size;
}

static void write_distribution(struct exposition *exposition, const struct line *line)
{
	static const char unbounded[] = "le=\"+Inf\",";
	enum metric_kind kind = line->family->kind;
	struct record_tail tail;
	memcpy(&tail, take(exposition, sizeof(tail)), sizeof(tail));
	for (size_t i = 0; i < tail.point_count; i++) {
		struct distribution_point point;
		memcpy(&point, take(exposition, sizeof(point)), sizeof(point));
		const struct point_label *label = spell_point(&exposition->point_labels[i], kind, point.at);
		write_line(line, kind == METRIC_HISTOGRAM ? "_bucket" : "", label->text, label->size,
		           point.value);
	}
	if (kind == METRIC_HISTOGRAM)
		write_line(line, "_bucket", unbounded, strlen(unbounded), line->record.value);
	if (!isnan(tail.sum))
		write_line(line, "_sum", "", 0, tail.sum);
	if (tail.has_count)
		write_line(line, "_count", "", 0, line->record.value);
}

static void write_sample(struct exposition *exposition)
{
	struct line line = {.out = &exposition->text, .family = exposition->writing};
	if (!exposition->written)
		builder_bytes(line.out, line.family->header.data, line.family->header.size);
	memcpy(&line.record, take(exposition, sizeof(line.record)), sizeof(line.record));
	line.tags = take(exposition, line.record.tags_size);
	line.subject = line.record.subject_size ? exposition->labels.data + line.record.subject_start : NULL;
	if (line.family->kind >= METRIC_HISTOGRAM)
		write_distribution(exposition, &line);
	else
		write_line(&line, "", "", 0, line.record.value);
}

bool exposition_write(struct exposition *exposition, struct evbuffer *out)
{
	static const char end[] = "# EOF\n";
	struct builder *text = &exposition->text;
	if (!exposition->is_writing)
		exposition->writing = exposition->families;
	exposition->is_writing = true;
	for (text->size = 0; exposition->writing && text->size < PIECE_SIZE;) {
		if (exposition->written < exposition->writing->records.size) {
			write_sample(exposition);
		} else {
			exposition->writing = exposition->writing->hh.next;
			exposition->written = 0;
		}
	}
	if (!exposition->writing && exposition->open_metrics)
		builder_bytes(text, end, strlen(end));
	must(text->failed || (text->size && evbuffer_add(out, text->data, text->size) != 0) ? NULL : out);
	return exposition->writing != NULL;
}
