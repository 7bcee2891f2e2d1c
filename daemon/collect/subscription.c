#include "daemon/collect/subscription.h"

#include <stdio.h>
#include <utlist.h>

#include "daemon/collect/plan.h"
#include "daemon/collect/target.h"
#include "daemon/collect/tracing.h"

/* Other values would keep a dotnet-counters with default settings from joining the session. */
enum { DEFAULT_MAX_HISTOGRAMS = 10, DEFAULT_MAX_TIME_SERIES = 1000 };

static bool fits_one_session(const struct target *target)
{
	struct plan plan;
	plan_make(&plan, target, false);
	bool fits = plan_is_within_limits(&plan);
	plan_fini(&plan);
	return fits;
}

struct collect_subscription *process_subscribe(struct process *process, const struct collect_wish *wish,
                                               char reason[HOST_REASON_SIZE])
{
	struct selection selection;
	if (wish->interval_seconds > TRACING_MAX_INTERVAL_SECONDS || wish->max_histograms > INT32_MAX ||
	    wish->max_time_series > INT32_MAX) {
		snprintf(reason, HOST_REASON_SIZE,
		         "the interval is longer than a day, or a limit is too large");
		return NULL;
	}
	if (!selection_parse(&selection, wish->counters, reason))
		return NULL;

	struct collect_subscription *subscription = collect_zeroed(sizeof(*subscription));
	struct target *target = target_of(process);
	subscription->target = target;
	subscription->selection = selection;
	subscription->wish = *wish;
	subscription->wish.counters = NULL;
	if (!wish->interval_seconds)
		subscription->wish.interval_seconds = 1;
	if (!wish->max_histograms)
		subscription->wish.max_histograms = DEFAULT_MAX_HISTOGRAMS;
	if (!wish->max_time_series)
		subscription->wish.max_time_series = DEFAULT_MAX_TIME_SERIES;
	/* Any Metrics session makes `dotnet-counters collect` fail, and these counters come both ways. */
	for (size_t i = 0; wish->in_background && i < selection.count; i++)
		if (!selection.entries[i].name &&
		    strcmp(selection.entries[i].provider, TRACING_RUNTIME_COUNTERS) == 0)
			selection.entries[i].wants_meter = false;
	/* Someone waits for values or a cause, and should not sit out the back-off of earlier attempts. */
	if (!wish->in_background && target->retry_ns > collect_now_ns())
		target->retry_ns = collect_now_ns();
	DL_APPEND(target->subscriptions, subscription);
	target_wake(target, 0);
	if (process->runtime == RUNTIME_PITCHPIPE || fits_one_session(target))
		return subscription;
	snprintf(reason, HOST_REASON_SIZE,
	         "with those of other clients, the counters are too many for one session");
	collect_unsubscribe(subscription);
	return NULL;
}

void collect_unsubscribe(struct collect_subscription *subscription)
{
	if (!subscription)
		return;
	subscription->has_left = true;
	subscription->wish = (struct collect_wish){0};
	selection_fini(&subscription->selection);
	target_wake(subscription->target, 0);
}

void subscription_sweep(struct target *target)
{
	struct collect_subscription *subscription, *next;
	DL_FOREACH_SAFE(target->subscriptions, subscription, next)
	{
		if (subscription->has_left) {
			DL_DELETE(target->subscriptions, subscription);
			free(subscription);
		}
	}
}

void subscription_free_all(struct target *target)
{
	for (struct collect_subscription *each = target->subscriptions; each; each = each->next)
		collect_unsubscribe(each);
	subscription_sweep(target);
}

bool subscription_covers(const struct target *target, const struct metric *metric)
{
	for (const struct collect_subscription *each = target->subscriptions; each; each = each->next)
		for (size_t i = 0; i < each->selection.count; i++)
			if (selection_entry_matches(&each->selection.entries[i], metric))
				return true;
	return false;
}

bool collect_subscription_selects(const struct collect_subscription *subscription,
                                  const struct series *series)
{
	const struct metric *metric = series->metric;
	if (metric->origin == METRIC_CATALOGUE &&
	    (subscription->target->process.runtime != RUNTIME_PITCHPIPE || series->distribution))
		return false;
	for (size_t i = 0; i < subscription->selection.count; i++) {
		const struct selection_entry *entry = &subscription->selection.entries[i];
		bool is_hidden = metric->origin == METRIC_EVENT_COUNTER && entry->has_meter && !entry->name;
		if (!is_hidden && selection_entry_matches(entry, metric))
			return true;
	}
	return false;
}

void subscription_note_meters(struct target *target)
{
	for (struct collect_subscription *each = target->subscriptions; each; each = each->next) {
		for (size_t i = 0; i < each->selection.count; i++) {
			struct selection_entry *entry = &each->selection.entries[i];
			if (entry->wants_meter && !entry->name && !entry->has_meter)
				entry->has_meter = series_has_meter(&target->store, entry->provider);
		}
	}
}

static bool has_news(const struct collect_subscription *subscription, const struct series_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->items[i]->round == set->round &&
		    collect_subscription_selects(subscription, set->items[i]))
			return true;
	return false;
}

void subscription_publish(struct target *target)
{
	for (const struct collect_subscription *each = target->subscriptions; each; each = each->next)
		if (each->wish.on_sample && has_news(each, &target->process.series))
			each->wish.on_sample(each->wish.context, &target->process);
}

void subscription_notify(struct target *target, bool is_error, const char *message)
{
	for (const struct collect_subscription *each = target->subscriptions; each; each = each->next)
		if (each->wish.on_notice)
			each->wish.on_notice(each->wish.context, &target->process, is_error, message);
}
