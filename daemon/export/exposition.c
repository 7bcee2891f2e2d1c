#include "daemon/export/exposition.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <uthash.h>

#include "daemon/log.h"

enum { NAME_MAX_SIZE = 1024, NUMBER_SIZE = 32, BILLION = 1000000000 };

struct point_label {
	double at;
	char text[NUMBER_SIZE + 16];
};

struct family {
	enum metric_kind kind;
	bool closed;
	uint64_t subject; /* the last to add a sample, and from which source */
	const struct metric *source;
	struct builder text;
	struct point_label *point_labels; /* for a distribution */
	UT_hash_handle hh;
	char name[]; /* a total's lacks "_total" */
};

static const char *const distribution_suffixes[] = {"_count", "_sum", "_bucket"};

static void put(struct builder *out, const char *text)
{
	builder_bytes(out, text, strlen(text));
}

static void put_escaped(struct builder *out, const char *text, bool escapes_quotes)
{
	for (;; text++) {
		size_t plain = strcspn(text, escapes_quotes ? "\\\n\r\"" : "\\\n\r");
		builder_bytes(out, text, plain);
		text += plain;
		if (!*text)
			return;
		put(out, *text == '\\' ? "\\\\" : *text == '"' ? "\\\"" : "\\n");
	}
}

static char *write_digits(char *out, uint64_t number)
{
	char *end = out + 1;
	for (uint64_t rest = number; rest >= 10; rest /= 10)
		end++;
	for (char *digit = end; digit > out; number /= 10)
		*--digit = (char)('0' + number % 10);
	return end;
}

/* Returns the end of the text, which is not terminated. Nearly all values are counts or nanoseconds, and
 * printf is slow. */
static char *write_number(char *out, double value)
{
	if (!isfinite(value))
		return stpcpy(out, isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf");
	if (value >= 0 && value < 0x1p63 && (double)(uint64_t)value == value)
		return write_digits(out, (uint64_t)value);
	uint64_t billionths = value > 0 && value < 1e6 ? (uint64_t)(value * BILLION + 0.5) : 0;
	if (fabs((double)billionths / BILLION - value) > 2 * DBL_EPSILON * value || !(billionths % BILLION))
		return out + snprintf(out, NUMBER_SIZE, "%.15g", value);
	/* The added 1 keeps the fraction's leading zeros, and gives way to the point. */
	char *point = write_digits(out, billionths / BILLION);
	char *end = write_digits(point, BILLION + billionths % BILLION);
	*point = '.';
	while (end[-1] == '0')
		end--;
	return end;
}

void exposition_mend_name(char *name)
{
	for (char *at = name; *at; at++)
		if (!isalpha((unsigned char)*at) && (at == name || !isdigit((unsigned char)*at)))
			*at = '_';
}

/* Labels are kept as `name="value",` each. */
static void put_label(struct builder *labels, const char *name, const char *value)
{
	put(labels, name);
	put(labels, "=\"");
	put_escaped(labels, value, true);
	put(labels, "\",");
}

void exposition_subject(struct exposition *exposition)
{
	exposition->subject++;
	exposition->labels.size = 0;
}

void exposition_label(struct exposition *exposition, const char *name, const char *value)
{
	if (*value)
		put_label(&exposition->labels, name, value);
}

/* Values have their quotes escaped, so `",name="` can only be the start of a label. */
static bool has_label(const struct builder *labels, const char *name)
{
	char start[NAME_MAX_SIZE + 8];
	size_t size = (size_t)(stpcpy(stpcpy(stpcpy(start, "\","), name), "=\"") - start);
	return labels->size && memmem(labels->data, labels->size, start, size);
}

/* A tag cannot pose as one of the labels that say whose sample it is. */
static bool put_tag(struct builder *labels, const struct tag *tag)
{
	static const char *const reserved[] = {"pid",  "process", "runtime",  "container",
	                                       "unit", "le",      "quantile", ""};
	char prefixed[NAME_MAX_SIZE];
	strcpy(prefixed, "tag_");
	strncat(prefixed, tag->key, sizeof(prefixed) - sizeof("tag_"));
	exposition_mend_name(prefixed);
	const char *name = prefixed + strlen("tag_");
	bool usable = *name != '_' && !isdigit((unsigned char)*name);
	for (size_t i = 0; i < sizeof(reserved) / sizeof(*reserved); i++)
		usable = usable && strcmp(name, reserved[i]) != 0;
	name = usable ? name : prefixed;
	if (has_label(labels, name))
		return false;
	put_label(labels, name, tag->value);
	return true;
}

/* `point` is a distribution's own label, or "". */
static void put_sample(struct builder *out, const char *name, const char *suffix,
                       const struct builder *labels, const char *point, double value)
{
	size_t name_size = strlen(name), suffix_size = strlen(suffix), point_size = strlen(point);
	char *at = must(
	        builder_extend(out, name_size + suffix_size + labels->size + point_size + NUMBER_SIZE + 4));
	at = mempcpy(mempcpy(at, name, name_size), suffix, suffix_size);
	if (labels->size || point_size) {
		*at++ = '{';
		at = mempcpy(labels->size ? mempcpy(at, labels->data, labels->size) : at, point, point_size);
		at[-1] = '}';
	}
	*at++ = ' ';
	at = write_number(at, value);
	*at++ = '\n';
	out->size = (size_t)(at - (char *)out->data);
}

/* A family's distributions nearly always have the same points, so each label is spelled once. */
static const char *point_label(struct family *family, size_t index, double at)
{
	struct point_label *label = &family->point_labels[index];
	if (!*label->text || label->at != at) {
		label->at = at;
		stpcpy(write_number(stpcpy(label->text,
		                           family->kind == METRIC_HISTOGRAM ? "le=\"" : "quantile=\""),
		                    at),
		       "\",");
	}
	return label->text;
}

static void put_distribution(struct family *family, const struct exposed *sample,
                             const struct builder *labels)
{
	const struct distribution *distribution = sample->distribution;
	struct builder *out = &family->text;
	for (size_t i = 0; i < distribution->point_count; i++) {
		const struct distribution_point *point = &distribution->points[i];
		if (sample->kind == METRIC_HISTOGRAM)
			put_sample(out, sample->name, "_bucket", labels,
			           point_label(family, i, point->at * sample->scale), point->value);
		else
			put_sample(out, sample->name, "", labels, point_label(family, i, point->at),
			           point->value * sample->scale);
	}
	if (sample->kind == METRIC_HISTOGRAM)
		put_sample(out, sample->name, "_bucket", labels, "le=\"+Inf\",", (double)distribution->count);
	if (distribution->has_totals) {
		put_sample(out, sample->name, "_sum", labels, "", distribution->sum * sample->scale);
		put_sample(out, sample->name, "_count", labels, "", (double)distribution->count);
	}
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
	static const char *const suffixes[] = {"_count", "_sum", "_bucket", "_total"};
	for (size_t i = 0; i < sizeof(suffixes) / sizeof(*suffixes); i++) {
		bool of_total = strcmp(suffixes[i], "_total") == 0;
		const struct family *stem = find(exposition, name, stem_length(name, suffixes[i]));
		if (stem && (of_total ? stem->kind == METRIC_TOTAL : stem->kind >= METRIC_HISTOGRAM))
			return true;
		char longer[NAME_MAX_SIZE + 8];
		size_t length = (size_t)snprintf(longer, sizeof(longer), "%s%s", name, suffixes[i]);
		if ((of_total ? kind == METRIC_TOTAL : kind >= METRIC_HISTOGRAM) &&
		    find(exposition, longer, length))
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
	for (size_t i = 0; i < sizeof(distribution_suffixes) / sizeof(*distribution_suffixes); i++)
		if (!exposition->open_metrics && sample->kind == METRIC_GAUGE &&
		    stem_length(sample->name, distribution_suffixes[i]))
			return "untyped";
	return names[sample->kind];
}

static struct family *family_of(struct exposition *exposition, const struct exposed *sample)
{
	size_t length =
	        sample->kind == METRIC_TOTAL ? stem_length(sample->name, "_total") : strlen(sample->name);
	struct family *family = find(exposition, sample->name, length);
	if (family || !length || length >= NAME_MAX_SIZE)
		return family;
	family = must(calloc(1, sizeof(*family) + length + 1));
	memcpy(family->name, sample->name, length);
	if (names_overlap(exposition, family->name, sample->kind)) {
		free(family);
		return NULL;
	}
	family->kind = sample->kind;
	if (sample->kind >= METRIC_HISTOGRAM)
		family->point_labels = must(calloc(DISTRIBUTION_MAX_POINTS, sizeof(*family->point_labels)));
	HASH_ADD_KEYPTR(hh, exposition->families, family->name, length, family);

	const char *name = exposition->open_metrics ? family->name : sample->name;
	const char *const header[] = {"# TYPE ",   name, " ", type_name(exposition, sample),
	                              "\n# HELP ", name, " "};
	for (size_t i = 0; i < sizeof(header) / sizeof(*header); i++)
		put(&family->text, header[i]);
	put_escaped(&family->text, *sample->help ? sample->help : name, exposition->open_metrics);
	put(&family->text, "\n");
	return family;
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

void exposition_add(struct exposition *exposition, const struct exposed *sample)
{
	struct family *family = family_of(exposition, sample);
	struct builder *labels = &exposition->labels;
	size_t subject_size = labels->size;
	bool fits = family && !family->closed && family->kind == sample->kind &&
	            (family->subject != exposition->subject || are_alike(family->source, sample->source));
	for (size_t i = 0; fits && i < sample->tag_count; i++)
		fits = put_tag(labels, &sample->tags[i]);
	if (fits) {
		family->subject = exposition->subject;
		family->source = sample->source;
		if (sample->distribution)
			put_distribution(family, sample, labels);
		else
			put_sample(&family->text, sample->name, "", labels, "", sample->value);
	} else {
		exposition->conflicts++;
	}
	labels->size = subject_size;
}

void exposition_close_families(struct exposition *exposition)
{
	for (struct family *family = exposition->families; family; family = family->hh.next)
		family->closed = true;
}

static void free_text(const void *text, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	free((void *)text);
}

void exposition_finish(struct exposition *exposition, struct evbuffer *out)
{
	struct family *family = exposition->families;
	HASH_CLEAR(hh, exposition->families);
	for (struct family *next; family; family = next) {
		next = family->hh.next;
		must(family->text.failed || exposition->labels.failed ? NULL : family);
		evbuffer_add_reference(out, family->text.data, family->text.size, free_text, NULL);
		free(family->point_labels);
		free(family);
	}
	if (exposition->open_metrics)
		evbuffer_add_printf(out, "# EOF\n");
	builder_fini(&exposition->labels);
}
