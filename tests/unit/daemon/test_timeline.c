#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "daemon/bpf/timeline.h"

enum { US = 1000, MS = 1000000, INNER_OFFSET = 100 };

static bool feed(struct agent_timeline *timeline, enum trace_kind kind, uint64_t ns, uint32_t tid,
                 uint32_t value)
{
	struct trace_event event = {.ns = ns,
	                            .kind = kind,
	                            .tid = tid,
	                            .inner_tid = tid + INNER_OFFSET,
	                            .value = value,
	                            .held_ns = 7};
	return agent_timeline_feed(timeline, &event, "Shop::Sell");
}

static void an_agents_suspension_is_put_together(void **state)
{
	(void)state;
	struct agent_timeline timeline = {0};
	assert_false(feed(&timeline, TRACE_END, 5, 1, 0));
	for (uint32_t reason = 0; reason < TRACE_REASON_COUNT; reason++) {
		feed(&timeline, TRACE_BEGIN, 1000, 1, reason);
		feed(&timeline, TRACE_SIGNALLED, 1010, 1, 2 + INNER_OFFSET);
		feed(&timeline, TRACE_SIGNALLED, 1020, 1, 3 + INNER_OFFSET);
		feed(&timeline, TRACE_PARKED, 1030, 2, 0);
		assert_int_equal(agent_timeline_awaited(&timeline), 3 + INNER_OFFSET);
		feed(&timeline, TRACE_PARKED, 6000, 3, 0);
		feed(&timeline, TRACE_STOPPED, 6010, 3, 0);
		assert_int_equal(agent_timeline_awaited(&timeline), 0);
		assert_true(feed(&timeline, TRACE_END, 9000, 1, 0));
		assert_int_equal(timeline.stopped_ns - timeline.begin_ns, 5010);
		assert_int_equal(timeline.held_ns, reason == TRACE_FOR_COLLECTION ? 8000 : 7);
		assert_int_equal(timeline.late.tid, 3);
		assert_string_equal(timeline.method, "Shop::Sell");
	}
	agent_timeline_fini(&timeline);
}

static void a_suspension_with_a_dropped_event_is_not_counted(void **state)
{
	(void)state;
	struct agent_timeline timeline = {0};
	feed(&timeline, TRACE_BEGIN, 1000, 1, TRACE_FOR_PITCH);
	assert_false(feed(&timeline, TRACE_END, 2000, 1, 0));

	/* The end of one and the beginning of the next are lost. */
	feed(&timeline, TRACE_BEGIN, 3000, 1, TRACE_FOR_COLLECTION);
	feed(&timeline, TRACE_STOPPED, 3010, 1, 0);
	struct trace_event other = {.ns = 900000, .kind = TRACE_END, .number = 9};
	assert_false(agent_timeline_feed(&timeline, &other, ""));
	assert_false(timeline.is_open);
	agent_timeline_fini(&timeline);
}

static void see(struct stock_timeline *timeline, enum trace_kind kind, uint64_t ns, uint32_t tid,
                uint64_t running_ns)
{
	stock_timeline_feed(timeline, &(struct trace_event){
	                                      .ns = ns, .kind = kind, .tid = tid, .spent_ns = {running_ns}});
}

static void a_stock_straggler_is_inferred(void **state)
{
	(void)state;
	struct stock_timeline *timeline = calloc(1, sizeof(*timeline));
	/* Thread 3's clock has run since an earlier suspension. Thread 4 falls asleep without a signal in
	 * this one. */
	see(timeline, TRACE_INTERRUPTED, 1 * MS, 3, 0);
	see(timeline, TRACE_INTERRUPTED, 10 * MS, 2, 0);
	see(timeline, TRACE_INTERRUPTED, 10 * MS, 3, 0);
	see(timeline, TRACE_ASLEEP, 10 * MS + 20 * US, 2, 20 * US);
	see(timeline, TRACE_ASLEEP, 15 * MS, 3, 14 * MS);
	see(timeline, TRACE_ASLEEP, 15 * MS + 10 * US, 4, 0);
	struct late_thread late = stock_timeline_explain(timeline, 10 * MS - US, 15 * MS + 80 * US);
	assert_int_equal(late.tid, 3);
	assert_int_equal(late.spent_ns[THREAD_RUNNING], 5 * MS);

	/* Every thread stops at once, and the initiator is slow to notice. */
	see(timeline, TRACE_INTERRUPTED, 20 * MS, 2, 0);
	see(timeline, TRACE_ASLEEP, 20 * MS + 20 * US, 2, 20 * US);
	assert_int_equal(stock_timeline_explain(timeline, 20 * MS - US, 28 * MS).tid, 0);
	free(timeline);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(an_agents_suspension_is_put_together),
	        cmocka_unit_test(a_suspension_with_a_dropped_event_is_not_counted),
	        cmocka_unit_test(a_stock_straggler_is_inferred),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
