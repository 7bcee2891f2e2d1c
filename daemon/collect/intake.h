/* Turns a stock runtime's events into series. Its state outlasts the sessions that feed it. */
#ifndef PITCHPIPE_COLLECT_INTAKE_H
#define PITCHPIPE_COLLECT_INTAKE_H

#include "proto/bytes.h"
#include "proto/counters.h"
#include "proto/nettrace_reader.h"

struct plan;
struct target;

enum feed { FEED_COUNTERS, FEED_METERS, FEED_GC, FEED_COUNT };

enum { INTAKE_MAX_FIELDS = 24, INTAKE_OPEN_SUSPENSIONS = 8, INTAKE_GENERATIONS = 3 };

struct open_suspension {
	uint64_t thread_id; /* 0 for a free place */
	uint64_t begin_ns;
	uint64_t stopped_ns;
	uint32_t reason;
	int generation;
};

struct intake {
	struct target *target;
	uint64_t heard_ns[FEED_COUNT]; /* when each feed last showed life; 0 if none is expected yet */

	/* The current event's scalar fields. A text's `as_unsigned` is its offset in `texts`. */
	struct nettrace_value fields[INTAKE_MAX_FIELDS];
	size_t field_count;
	struct builder texts;

	/* EventCounters count a collection under its generation and under all younger ones. */
	double inclusive_collections[INTAKE_GENERATIONS];

	char client_id[48];
	struct {
		unsigned seconds, max_histograms, max_time_series;
	} asked;                  /* of the Meters, by the current session */
	double meter_seconds;     /* the length of the current round */
	uint64_t meter_round_ns;  /* when it was published */
	bool is_in_meter_round;   /* its values are still coming */
	bool must_adopt_settings; /* a collection with other settings is running */
	bool is_refused;          /* a collection that cannot be joined is running */

	struct open_suspension suspensions[INTAKE_OPEN_SUSPENSIONS];
};

/* FEED_COUNT for an event that is of no use. */
enum feed intake_feed_of(const struct nettrace_event_type *type);

/* A session with this plan has started. */
void intake_begin(struct intake *intake, const struct plan *plan);
void intake_event(struct intake *intake, enum feed feed, const struct nettrace_event *event,
                  uint64_t time_ns);
void intake_count_lost(struct intake *intake, uint64_t events);
/* Removes the series that the plan no longer feeds, or that nobody asks for. */
void intake_drop_unwanted(struct intake *intake, const struct plan *plan);
void intake_fini(struct intake *intake);

/* For the three decoders: a field of the current event. A missing one gives "" or NAN. */
const char *intake_text(const struct intake *intake, const char *name);
double intake_number(const struct intake *intake, const char *name);
/* A number in the invariant culture. `*end` is set to what follows it. */
double intake_parse_number(const char *text, const char **end);

/* A decoder has put a value in a catalogue row. */
void intake_note_row(struct intake *intake, enum counter_id id);

void event_counters_take(struct intake *intake, const struct nettrace_event *event, uint64_t now_ns);
void meters_take(struct intake *intake, const struct nettrace_event *event, uint64_t now_ns);
void gc_events_begin(struct intake *intake);
void gc_events_take(struct intake *intake, const struct nettrace_event *event, uint64_t time_ns);

#endif
