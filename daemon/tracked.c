#include "daemon/tracked.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "daemon/log.h"
#include "daemon/patterns.h"
#include "daemon/service/convert.h"
#include "daemon/service/service.h"

#define DOTNET_MONITOR_PROVIDERS                                                                         \
	"EventCounters\\System.Runtime,EventCounters\\Microsoft.AspNetCore.Hosting,EventCounters\\Grpc." \
	"AspNetCore.Server"

struct standing_wish {
	char *key; /* equal for equal wishes */
	struct collect_subscription *subscription;
	bool still_wanted;
	struct standing_wish *next;
};

struct tracked {
	struct standing_wish *wishes;
	struct history history;
};

static struct tracked *tracked_of(const struct process *process)
{
	return *service_process_slot(process);
}

static void on_notice(void *context, struct process *process, bool is_error, const char *message)
{
	(void)context;
	log_line(is_error ? LOG_WARNING : LOG_INFO, "%s (%d): %s", process->name, process->pid, message);
}

static void want(struct process *process, const struct process_rule *rule)
{
	struct collect_wish wish = {.counters = rule->counters,
	                            .interval_seconds = (rule->interval_ms + 999) / 1000,
	                            .max_histograms = rule->max_histograms,
	                            .max_time_series = rule->max_time_series,
	                            .gc_events = rule->gc_events,
	                            .in_background = true,
	                            .on_notice = on_notice};
	char *key, reason[HOST_REASON_SIZE];
	if (asprintf(&key, "%u %u %u %d %s", wish.interval_seconds, wish.max_histograms, wish.max_time_series,
	             wish.gc_events, wish.counters ? wish.counters : "") < 0)
		must(NULL);
	struct tracked *tracked = tracked_of(process);
	struct standing_wish *standing = tracked->wishes;
	while (standing && strcmp(standing->key, key) != 0)
		standing = standing->next;
	struct collect_subscription *subscription =
	        standing ? NULL : process_subscribe(process, &wish, reason);
	if (subscription) {
		standing = must(malloc(sizeof(*standing)));
		*standing = (struct standing_wish){.key = must(strdup(key)), .subscription = subscription};
		LL_PREPEND(tracked->wishes, standing);
	}
	if (standing)
		standing->still_wanted = true;
	else
		on_notice(NULL, process, true, reason);
	free(key);
}

static void drop(struct tracked *tracked, struct standing_wish *standing)
{
	LL_DELETE(tracked->wishes, standing);
	free(standing->key);
	free(standing);
}

void tracked_reconfigure(struct process *process, const struct config *config)
{
	bool stock = process->runtime == RUNTIME_CORECLR;
	if (stock && config->gc_events)
		want(process, &(struct process_rule){.gc_events = true});
	if (stock && config->dotnet_monitor_names)
		want(process, &(struct process_rule){.counters = DOTNET_MONITOR_PROVIDERS,
		                                     .interval_ms = DOTNET_MONITOR_SECONDS * 1000});
	for (const struct process_rule *rule = config->rules; rule; rule = rule->next)
		if (pattern_matches(rule->pattern, process))
			want(process, rule);

	struct tracked *tracked = tracked_of(process);
	for (struct standing_wish *standing = tracked->wishes, *next; standing; standing = next) {
		next = standing->next;
		if (standing->still_wanted) {
			standing->still_wanted = false;
		} else {
			collect_unsubscribe(standing->subscription);
			drop(tracked, standing);
		}
	}
}

void tracked_add(struct process *process, const struct config *config)
{
	*service_process_slot(process) = must(calloc(1, sizeof(struct tracked)));
	tracked_reconfigure(process, config);
}

void tracked_remove(struct process *process)
{
	struct tracked *tracked = tracked_of(process);
	while (tracked->wishes)
		drop(tracked, tracked->wishes);
	history_fini(&tracked->history);
	free(tracked);
}

struct history *tracked_history(const struct process *process)
{
	return &tracked_of(process)->history;
}

bool series_is_exported(const struct process *process, const struct series *series)
{
	if (!series->updated_ns)
		return false;
	if (series_is_standing(process, series))
		return true;
	const struct standing_wish *standing = tracked_of(process)->wishes;
	while (standing && !collect_subscription_selects(standing->subscription, series))
		standing = standing->next;
	return standing;
}
