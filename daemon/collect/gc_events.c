/* The runtime's GC events: collections, heap sizes, and how long threads took to stop and were held. */
#include "daemon/collect/intake.h"
#include "daemon/collect/target.h"

/* Other reasons are other people's doing: a sample profiler suspends 900 times a second. */
enum { SUSPEND_FOR_GC = 1, SUSPEND_FOR_GC_PREPARATION = 6 };

/* HeapStats holds a size and a promoted size for each generation; the pinned heap's were added at the end. */
static const struct heap_size {
	enum counter_id id;
	size_t offset;
} heap_sizes[] = {
        {COUNTER_GEN0_SIZE, 0}, {COUNTER_GEN1_SIZE, 16}, {COUNTER_GEN2_SIZE, 32},
        {COUNTER_LOH_SIZE, 48}, {COUNTER_POH_SIZE, 94},
};

static void add(struct intake *intake, enum counter_id id, double change, uint64_t time_ns)
{
	struct series *series = series_row(&intake->target->store, id, SOURCE_GC_EVENTS);
	if (series)
		series_add(&intake->target->store, series, change, series_moment(time_ns));
}

void gc_events_begin(struct intake *intake)
{
	uint64_t now = collect_now_ns();
	for (unsigned generation = 0; generation < INTAKE_GENERATIONS; generation++)
		add(intake, COUNTER_GEN0_GC_COUNT + generation, 0, now);
	add(intake, COUNTER_GC_PAUSE_TIME, 0, now);
}

static void observe(struct intake *intake, enum histogram_id id, const struct gc_suspension *suspension,
                    uint64_t until_ns)
{
	series_observe(&intake->target->store, id, suspension->reason,
	               (double)(until_ns - suspension->begin_ns) / NS_PER_SECOND,
	               series_moment(suspension->restarted_ns));
}

/* Several threads can be waiting to suspend the others. Without one of its own, a thread gets the oldest. */
static struct open_suspension *place_of(struct intake *intake, uint64_t thread_id)
{
	struct open_suspension *oldest = &intake->suspensions[0];
	for (size_t i = 0; i < INTAKE_OPEN_SUSPENSIONS; i++) {
		struct open_suspension *open = &intake->suspensions[i];
		if (open->thread_id == thread_id)
			return open;
		if (open->begin_ns < oldest->begin_ns)
			oldest = open;
	}
	return oldest;
}

/* The suspension that holds the threads: the thread's own, or else the latest to have stopped them. */
static struct open_suspension *in_force(struct intake *intake, uint64_t thread_id)
{
	struct open_suspension *latest = NULL;
	for (size_t i = 0; i < INTAKE_OPEN_SUSPENSIONS; i++) {
		struct open_suspension *open = &intake->suspensions[i];
		if (open->stopped_ns && open->thread_id == thread_id)
			return open;
		if (open->stopped_ns > (latest ? latest->stopped_ns : 0))
			latest = open;
	}
	return latest;
}

static void end_suspension(struct intake *intake, struct open_suspension *place, uint64_t time_ns)
{
	struct open_suspension open = *place;
	*place = (struct open_suspension){0};
	if ((open.reason != SUSPEND_FOR_GC && open.reason != SUSPEND_FOR_GC_PREPARATION) ||
	    time_ns < open.stopped_ns)
		return;
	struct gc_suspension suspension = {
	        .begin_ns = open.begin_ns,
	        .stopped_ns = open.stopped_ns,
	        .restarted_ns = time_ns,
	        .thread_id = open.thread_id,
	        .reason = open.reason == SUSPEND_FOR_GC ? "gc" : "gc-prep",
	        .generation = open.generation,
	};
	observe(intake, HISTOGRAM_SUSPENSION, &suspension, suspension.stopped_ns);
	observe(intake, HISTOGRAM_PAUSE, &suspension, time_ns);
	add(intake, COUNTER_GC_PAUSE_TIME, (double)(time_ns - open.begin_ns) / NS_PER_MS, time_ns);

	struct target *target = intake->target;
	const struct collect_observer *observer = &target->collector->options.observer;
	if (observer->on_suspension && target->state == TARGET_WATCHED)
		observer->on_suspension(observer->context, &target->process, &suspension);
}

static void take_heap_sizes(struct intake *intake, const struct nettrace_event *event, uint64_t time_ns)
{
	struct series_store *store = &intake->target->store;
	for (size_t i = 0; i < LENGTH_OF(heap_sizes); i++) {
		struct cursor in = cursor_over(event->payload, event->size);
		cursor_take(&in, heap_sizes[i].offset);
		uint64_t size = cursor_u64(&in);
		struct series *series =
		        in.failed ? NULL : series_row(store, heap_sizes[i].id, SOURCE_GC_EVENTS);
		if (series)
			series_put(store, series, (double)size, series_moment(time_ns));
	}
}

/* UINT32_MAX if the event lacks the field. */
static uint32_t integer_field(const struct intake *intake, const char *name)
{
	double number = intake_number(intake, name);
	return number >= 0 && number < UINT32_MAX ? (uint32_t)number : UINT32_MAX;
}

void gc_events_take(struct intake *intake, const struct nettrace_event *event, uint64_t time_ns)
{
	struct open_suspension *own = place_of(intake, event->thread_id);
	struct open_suspension *holding = in_force(intake, event->thread_id);
	uint32_t generation;
	switch (event->type->id) {
	case NETTRACE_SUSPEND_BEGIN:
		*own = (struct open_suspension){event->thread_id, time_ns, 0, integer_field(intake, "Reason"),
		                                -1};
		break;
	case NETTRACE_SUSPEND_END:
		if (own->thread_id == event->thread_id && own->begin_ns && time_ns >= own->begin_ns)
			own->stopped_ns = time_ns;
		break;
	case NETTRACE_GC_START:
		generation = integer_field(intake, "Depth");
		if (generation >= INTAKE_GENERATIONS)
			break;
		add(intake, COUNTER_GEN0_GC_COUNT + generation, 1, time_ns);
		if (holding && (int)generation > holding->generation)
			holding->generation = (int)generation;
		break;
	case NETTRACE_HEAP_STATS:
		take_heap_sizes(intake, event, time_ns);
		break;
	case NETTRACE_RESTART_END:
		if (holding)
			end_suspension(intake, holding, time_ns);
		break;
	default:
		break;
	}
}
