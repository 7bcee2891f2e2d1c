#include "daemon/collect/series.h"

#include <malloc.h>
#include <math.h>
#include <uthash.h>

#include "daemon/collect/naming.h"
#include "daemon/collect/support.h"
#include "daemon/collect/tags.h"

#define OLDEST_MOMENT_NS (600 * NS_PER_SECOND)

enum { MAX_TEXT = 1024 };

struct tagged_series {
	struct series series;
	UT_hash_handle hh;
	char key[]; /* the tags as published */
};

struct stored_metric {
	struct published_metric published;
	struct tagged_series *series;
	size_t held_bytes; /* with its series */
	UT_hash_handle hh, by_export;
	char key[]; /* origin, provider, NUL, name */
};

static struct series_memory memory;

const struct series_memory *series_memory(void)
{
	return &memory;
}

/* Asked before a metric or series is made, so the last one may go a few kilobytes over. */
static bool may_grow(const struct series_store *store)
{
	size_t left = memory.held_bytes < SERIES_POOL_BYTES ? SERIES_POOL_BYTES - memory.held_bytes : 0;
	bool may = store->held_bytes < SERIES_OWN_BYTES + left / SERIES_POOL_FRACTION;
	memory.refusals += !may;
	return may;
}

static void charge(struct series_store *store, struct stored_metric *stored, const void *allocation)
{
	size_t size = malloc_usable_size((void *)allocation) + sizeof(size_t);
	stored->held_bytes += size;
	store->held_bytes += size;
	memory.held_bytes += size;
}

static void set_tags(struct series *series, const char *text, enum tags_style style)
{
	size_t count;
	series->tags = tags_parse(text, style, &count);
	series->tag_count = (uint32_t)count;
}

void series_init(struct series_store *store, struct series_set *set, uint64_t process_start_ns,
                 uint64_t *dropped)
{
	*store = (struct series_store){.set = set, .process_start_ns = process_start_ns, .dropped = dropped};
}

static void append(struct series_store *store, struct series *series, const struct metric *metric)
{
	struct series_set *set = store->set;
	if (set->count == store->capacity) {
		store->capacity = store->capacity * 2 + COUNTER_COUNT;
		set->items =
		        collect_allocated(reallocarray(set->items, store->capacity, sizeof(*set->items)));
	}
	set->items[set->count++] = series;
	series->metric = metric;
	series->start_ns = store->process_start_ns;
}

/* Takes those whose metric has been cleared out of the set, and frees them. */
static void compact(struct series_store *store)
{
	struct series_set *set = store->set;
	size_t kept = 0;
	for (size_t i = 0; i < set->count; i++) {
		struct series *series = set->items[i];
		if (series->metric) {
			set->items[kept++] = series;
			continue;
		}
		free((void *)series->tags);
		free(series->distribution);
		free(series);
	}
	set->count = kept;
}

/* The catalogue as metrics, filled in on first use. */
static const struct metric *row_metric(enum counter_id id)
{
	static struct metric rows[COUNTER_COUNT];
	if (!rows[id].name)
		naming_describe_row(id, &rows[id]);
	return &rows[id];
}

bool series_claim(struct series_store *store, enum counter_id id, enum series_source source)
{
	if (store->sources[id] == SOURCE_NONE)
		store->sources[id] = (uint8_t)source;
	return store->sources[id] == source;
}

struct series *series_row(struct series_store *store, enum counter_id id, enum series_source source)
{
	if (!series_claim(store, id, source))
		return NULL;
	if (!store->rows[id]) {
		struct series *series = store->rows[id] = collect_zeroed(sizeof(struct series));
		append(store, series, row_metric(id));
		series->is_event_driven = source == SOURCE_GC_EVENTS;
		if (*counter_catalogue[id].generation) {
			SCOPED_TEXT tag = collect_format(COUNTER_GENERATION_ATTRIBUTE "=%s",
			                                 counter_catalogue[id].generation);
			set_tags(series, tag, TAGS_OF_METER);
		}
	}
	return store->rows[id];
}

void series_disown(struct series_store *store, enum counter_id id)
{
	store->sources[id] = SOURCE_NONE;
	if (!store->rows[id])
		return;
	store->rows[id]->metric = NULL;
	store->rows[id] = NULL;
	compact(store);
}

void series_disown_source(struct series_store *store, enum series_source source)
{
	for (enum counter_id id = 0; id < COUNTER_COUNT; id++)
		if (store->sources[id] == source)
			series_disown(store, id);
}

const struct series *series_find(const struct series_set *set, const char *name)
{
	for (size_t i = 0; i < set->count; i++) {
		const struct series *series = set->items[i];
		if (series->metric->origin == METRIC_CATALOGUE && strcmp(series->metric->name, name) == 0)
			return series;
	}
	return NULL;
}

static char *keep(const char *text, const char *otherwise)
{
	return collect_keep_text(text && *text ? text : otherwise, MAX_TEXT);
}

static bool is_exported(void *context, const char *prometheus_name)
{
	const struct series_store *store = context;
	struct stored_metric *stored;
	HASH_FIND(by_export, store->exported, prometheus_name, strlen(prometheus_name), stored);
	return stored != NULL;
}

/* What a published metric owns. */
struct metric_texts {
	const char *items[9];
};

static struct metric_texts texts_of(const struct metric *metric)
{
	return (struct metric_texts){{metric->provider, metric->name, metric->display_name, metric->unit,
	                              metric->help, metric->meter_tags, metric->instrument_tags,
	                              metric->otel_name, metric->prometheus_name}};
}

static void copy_metric(struct series_store *store, struct stored_metric *stored, const struct metric *from)
{
	struct metric *metric = &stored->published.metric;
	*metric = (struct metric){
	        .origin = from->origin,
	        .kind = from->kind,
	        .is_additive = from->is_additive,
	        .provider = keep(from->provider, ""),
	        .name = keep(from->name, ""),
	        .display_name = keep(from->display_name, from->name),
	        .unit = keep(from->unit, ""),
	        .help = keep(from->help,
	                     from->display_name && *from->display_name ? from->display_name : from->name),
	        .meter_tags = keep(from->meter_tags, ""),
	        .instrument_tags = keep(from->instrument_tags, ""),
	};
	naming_give_export_names(metric, is_exported, store);
	struct metric_texts texts = texts_of(metric);
	for (size_t i = 0; i < LENGTH_OF(texts.items); i++)
		charge(store, stored, texts.items[i]);
	charge(store, stored, stored);
	if (*metric->prometheus_name)
		HASH_ADD_KEYPTR(by_export, store->exported, metric->prometheus_name,
		                strlen(metric->prometheus_name), stored);
}

struct published_metric *series_metric(struct series_store *store, const struct metric *description)
{
	size_t provider_size = strlen(description->provider) + 1, name_size = strlen(description->name) + 1;
	struct stored_metric *stored = NULL;
	if (provider_size <= SERIES_MAX_NAME && name_size <= SERIES_MAX_NAME) {
		char key[1 + 2 * SERIES_MAX_NAME] = {(char)description->origin};
		size_t size = 1 + provider_size + name_size;
		memcpy(mempcpy(key + 1, description->provider, provider_size), description->name, name_size);
		HASH_FIND(hh, store->metrics, key, size, stored);
		if (!stored && HASH_COUNT(store->metrics) < SERIES_MAX_METRICS && may_grow(store)) {
			stored = collect_zeroed(sizeof(*stored) + size);
			memcpy(stored->key, key, size);
			copy_metric(store, stored, description);
			HASH_ADD_KEYPTR(hh, store->metrics, stored->key, size, stored);
		}
	}
	if (stored && stored->published.metric.kind == description->kind)
		return &stored->published;
	++*store->dropped;
	return NULL;
}

struct series *series_tagged(struct series_store *store, struct published_metric *metric, const char *tags)
{
	if (!metric)
		return NULL;
	struct stored_metric *stored = (struct stored_metric *)metric;
	struct tagged_series *tagged;
	size_t size = strlen(tags) + 1;
	HASH_FIND(hh, stored->series, tags, size, tagged);
	if (tagged)
		return &tagged->series;
	if (size > SERIES_MAX_TAGS || store->set->count >= SERIES_MAX_COUNT || !may_grow(store)) {
		++*store->dropped;
		return NULL;
	}
	tagged = collect_zeroed(sizeof(*tagged) + size);
	memcpy(tagged->key, tags, size);
	HASH_ADD_KEYPTR(hh, stored->series, tagged->key, size, tagged);

	struct series *series = &tagged->series;
	append(store, series, &metric->metric);
	SCOPED_TEXT valid = collect_keep_text(tags, SERIES_MAX_TAGS);
	bool is_counter = metric->metric.origin == METRIC_EVENT_COUNTER;
	set_tags(series, valid, is_counter ? TAGS_OF_EVENT_COUNTER : TAGS_OF_METER);
	if (metric->metric.kind == METRIC_SUMMARY)
		series->distribution = collect_zeroed(sizeof(*series->distribution));
	charge(store, stored, tagged);
	charge(store, stored, series->tags);
	charge(store, stored, series->distribution);
	if (HASH_COUNT(stored->series) == 1) {
		charge(store, stored, tagged->hh.tbl);
		charge(store, stored, tagged->hh.tbl->buckets);
	}
	return series;
}

static struct series *new_histogram(struct series_store *store, const struct metric *metric,
                                    const char *reason)
{
	_Static_assert(HISTOGRAM_BUCKETS <= DISTRIBUTION_MAX_POINTS, "the buckets must fit");
	struct series *series = collect_zeroed(sizeof(struct series));
	append(store, series, metric);
	SCOPED_TEXT tag = collect_format("reason=%s", reason);
	set_tags(series, tag, TAGS_OF_METER);
	series->distribution = collect_zeroed(sizeof(*series->distribution));
	series->distribution->has_totals = true;
	series->distribution->point_count = HISTOGRAM_BUCKETS - 1;
	for (unsigned i = 0; i < HISTOGRAM_BUCKETS - 1; i++)
		series->distribution->points[i].at = histogram_upper_bound(i);
	return series;
}

struct series *series_histogram(struct series_store *store, enum histogram_id id, const char *reason)
{
	static struct metric metrics[HISTOGRAM_COUNT];
	if (!metrics[id].name)
		naming_describe_histogram(id, &metrics[id]);
	size_t count = 0;
	for (; count < SERIES_MAX_HISTOGRAMS && store->histograms[count]; count++) {
		struct series *known = store->histograms[count];
		if (known->metric == &metrics[id] && strcmp(known->tags[0].value, reason) == 0)
			return known;
	}
	size_t length = strspn(reason, "abcdefghijklmnopqrstuvwxyz-");
	if (count < SERIES_MAX_HISTOGRAMS && !reason[length] && length < SERIES_MAX_NAME)
		return store->histograms[count] = new_histogram(store, &metrics[id], reason);
	++*store->dropped;
	return NULL;
}

void series_remove_histograms(struct series_store *store)
{
	for (size_t i = 0; i < SERIES_MAX_HISTOGRAMS && store->histograms[i]; i++) {
		store->histograms[i]->metric = NULL;
		store->histograms[i] = NULL;
	}
	compact(store);
}

void series_observe(struct series_store *store, enum histogram_id id, const char *reason, double seconds,
                    uint64_t now_ns)
{
	struct series *series = series_histogram(store, id, reason);
	if (!series)
		return;
	struct distribution *distribution = series->distribution;
	for (size_t i = histogram_bucket(seconds); i < distribution->point_count; i++)
		distribution->points[i].value++;
	series->is_event_driven = true;
	distribution->count++;
	distribution->sum += seconds;
	series_add(store, series, 1, now_ns);
}

bool series_has_meter(const struct series_store *store, const char *provider)
{
	for (const struct stored_metric *stored = store->metrics; stored; stored = stored->hh.next) {
		const struct metric *metric = &stored->published.metric;
		if (metric->origin == METRIC_METER && strcasecmp(metric->provider, provider) == 0)
			return true;
	}
	return false;
}

/* Its series are only marked, for compact(). */
static void remove_metric(struct series_store *store, struct stored_metric *stored)
{
	for (struct tagged_series *tagged = stored->series; tagged; tagged = tagged->hh.next)
		tagged->series.metric = NULL;
	HASH_CLEAR(hh, stored->series);
	const struct metric *metric = &stored->published.metric;
	if (*metric->prometheus_name)
		HASH_DELETE(by_export, store->exported, stored);
	HASH_DEL(store->metrics, stored);
	struct metric_texts texts = texts_of(metric);
	for (size_t i = 0; i < LENGTH_OF(texts.items); i++)
		free((char *)texts.items[i]);
	store->held_bytes -= stored->held_bytes;
	memory.held_bytes -= stored->held_bytes;
	free(stored);
}

void series_prune(struct series_store *store,
                  bool (*keep_metric)(const void *context, const struct metric *metric), const void *context)
{
	struct stored_metric *stored, *next;
	HASH_ITER(hh, store->metrics, stored, next)
	{
		if (!keep_metric(context, &stored->published.metric))
			remove_metric(store, stored);
	}
	compact(store);
}

void series_fini(struct series_store *store)
{
	while (store->metrics)
		remove_metric(store, store->metrics);
	for (size_t i = 0; i < store->set->count; i++)
		store->set->items[i]->metric = NULL;
	compact(store);
	free(store->set->items);
}

bool series_is_pending(const struct series_store *store, const struct series *series)
{
	return series->round > store->set->round;
}

void series_put(struct series_store *store, struct series *series, double value, uint64_t now_ns)
{
	if (series->metric->kind == METRIC_TOTAL && !(value >= 0 && isfinite(value))) {
		++*store->dropped;
		return;
	}
	double seconds =
	        now_ns > series->updated_ns ? (double)(now_ns - series->updated_ns) / NS_PER_SECOND : 0;
	if (!series_is_pending(store, series)) {
		series->change = 0;
		series->interval_seconds = series->updated_ns ? seconds : 0;
	} else if (series->interval_seconds > 0) {
		series->interval_seconds += seconds;
	}
	if (series->interval_seconds > 0)
		series->change += value - series->value;
	series->value = value;
	series->updated_ns = now_ns;
	series->round = store->set->round + 1;
	store->has_news = true;
}

void series_add(struct series_store *store, struct series *series, double change, uint64_t now_ns)
{
	if (!series->updated_ns) {
		series->since_attach = true;
		series->start_ns = now_ns;
	}
	bool counts =
	        isfinite(series->value + change) && (change > 0 || series->metric->kind == METRIC_GAUGE);
	series_put(store, series, series->value + (counts ? change : 0), now_ns);
}

/* Only a whole round shows this: a total may be put together from several values. */
static void note_restarts(struct series_store *store)
{
	for (size_t i = 0; i < store->set->count; i++) {
		struct series *series = store->set->items[i];
		if (series->change < 0 && series->metric->kind != METRIC_GAUGE &&
		    series_is_pending(store, series)) {
			series->start_ns = series->updated_ns;
			series->start_unix_ns = 0;
		}
	}
}

bool series_end_round(struct series_store *store)
{
	note_restarts(store);
	bool had_news = store->has_news;
	store->has_news = false;
	store->set->round += had_news;
	return had_news;
}

uint64_t series_moment(uint64_t claimed_ns)
{
	uint64_t now = collect_now_ns();
	return claimed_ns && claimed_ns <= now && now - claimed_ns < OLDEST_MOMENT_NS ? claimed_ns : now;
}
