/* The memory that all processes' series share, and the times that OTLP gives a series. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "daemon/collect/series.h"
#include "daemon/collect/support.h"
#include "daemon/export/otlp.pb-c.h"
#include "daemon/export/otlp_encode.h"

#define HOUR_NS (3600 * NS_PER_SECOND)
#define OFFSET_NS (400000 * HOUR_NS)

static uint64_t dropped;

static size_t fill(struct series_store *store, size_t most, int tag_size)
{
	const struct metric description = {
	        .origin = METRIC_METER, .kind = METRIC_SUMMARY, .provider = "P", .name = "m"};
	for (size_t count = 0;; count++) {
		SCOPED_TEXT tags = collect_format("n=%0*zu", tag_size, count);
		if (count == most || !series_tagged(store, series_metric(store, &description), tags))
			return count;
	}
}

static void oversized_processes_share_a_bound_and_leave_others_their_own(void **state)
{
	(void)state;
	enum { PROCESSES = 1000, LARGEST_SERIES = 4 << 10 };
	static struct series_set sets[PROCESSES];
	static struct series_store stores[PROCESSES];
	for (size_t i = 0; i < PROCESSES; i++)
		series_init(&stores[i], &sets[i], 1, &dropped);
	for (size_t i = 1; i < PROCESSES; i++)
		assert_in_range(fill(&stores[i], SIZE_MAX, 1000), 1, SERIES_MAX_COUNT - 1);
	assert_in_range(series_memory()->held_bytes, SERIES_POOL_BYTES,
	                SERIES_POOL_BYTES + PROCESSES * (SERIES_OWN_BYTES + LARGEST_SERIES));
	assert_int_equal(series_memory()->refusals, PROCESSES - 1);
	assert_int_equal(dropped, PROCESSES - 1);

	assert_int_equal(fill(&stores[0], 10, 5), 10);
	assert_non_null(series_row(&stores[1], COUNTER_METHODS_JITTED, SOURCE_DIRECT));
	for (size_t i = 1; i < PROCESSES; i++)
		series_fini(&stores[i]);
	assert_int_equal(fill(&stores[0], SIZE_MAX, 5), SERIES_MAX_COUNT);
	series_fini(&stores[0]);
	assert_int_equal(series_memory()->held_bytes, 0);
}

struct times {
	uint64_t start, point;
};

static struct times push(const struct process *process, uint64_t offset_ns)
{
	struct evkeyvalq none = {0};
	struct evbuffer *out = evbuffer_new();
	otlp_encode(&(struct otlp_encoding){&none, offset_ns}, process, out);
	Otlp__ExportRequest *request =
	        otlp__export_request__unpack(NULL, evbuffer_get_length(out), evbuffer_pullup(out, -1));
	const Otlp__NumberPoint *point =
	        request->resource_metrics[0]->scope_metrics[0]->metrics[0]->sum->points[0];
	struct times times = {point->start_unix_ns, point->unix_ns};
	otlp__export_request__free_unpacked(request, NULL);
	evbuffer_free(out);
	return times;
}

static void expect_times(const struct process *process, uint64_t offset_ns, uint64_t start_ns,
                         uint64_t point_ns)
{
	struct times times = push(process, offset_ns);
	assert_int_equal(times.start, start_ns);
	assert_int_equal(times.point, point_ns);
}

static void a_start_time_moves_only_for_a_restart_or_a_clock_set_before_it(void **state)
{
	(void)state;
	struct process process = {.name = "", .version = "", .container = "", .unit = ""};
	struct series_store store;
	series_init(&store, &process.series, HOUR_NS, &dropped);
	struct series *series = series_row(&store, COUNTER_METHODS_JITTED, SOURCE_DIRECT);
	series_put(&store, series, 10, 3 * HOUR_NS);
	series_end_round(&store);
	expect_times(&process, OFFSET_NS, OFFSET_NS + HOUR_NS, OFFSET_NS + 3 * HOUR_NS);
	expect_times(&process, OFFSET_NS + HOUR_NS, OFFSET_NS + HOUR_NS, OFFSET_NS + 4 * HOUR_NS);
	expect_times(&process, OFFSET_NS - HOUR_NS, OFFSET_NS + HOUR_NS, OFFSET_NS + 2 * HOUR_NS);
	expect_times(&process, OFFSET_NS - 5 * HOUR_NS, OFFSET_NS - 4 * HOUR_NS, OFFSET_NS - 2 * HOUR_NS);

	series_put(&store, series, 4, 4 * HOUR_NS);
	series_put(&store, series, 12, 4 * HOUR_NS);
	series_end_round(&store);
	expect_times(&process, OFFSET_NS, OFFSET_NS - 4 * HOUR_NS, OFFSET_NS + 4 * HOUR_NS);
	series_put(&store, series, 1, 5 * HOUR_NS);
	series_end_round(&store);
	expect_times(&process, OFFSET_NS, OFFSET_NS + 5 * HOUR_NS, OFFSET_NS + 5 * HOUR_NS);
	series_fini(&store);
}

static void a_count_of_rare_events_does_not_go_stale(void **state)
{
	(void)state;
	struct process process = {.name = "", .version = "", .container = "", .unit = ""};
	struct series_store store;
	series_init(&store, &process.series, 1, &dropped);
	series_add(&store, series_row(&store, COUNTER_GEN2_GC_COUNT, SOURCE_GC_EVENTS), 1, 2);
	uint64_t now_ns = collect_now_ns();
	assert_true(push(&process, OFFSET_NS).point >= OFFSET_NS + now_ns);
	series_fini(&store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(oversized_processes_share_a_bound_and_leave_others_their_own),
	        cmocka_unit_test(a_start_time_moves_only_for_a_restart_or_a_clock_set_before_it),
	        cmocka_unit_test(a_count_of_rare_events_does_not_go_stale),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
