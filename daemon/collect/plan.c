#include "daemon/collect/plan.h"

#include "daemon/collect/subscription.h"
#include "daemon/collect/target.h"
#include "daemon/collect/tracing.h"
#include "proto/ipc.h"
#include "proto/nettrace_reader.h"

enum {
	FIRST_VERSION_WITH_METERS = 6,
	FIRST_VERSION_WITH_RUNTIME_METER = 9,
	FIRST_VERSION_THAT_OMITS_STACKS = 9,
	CLIENT_ID_ROOM = 256,
};

/* The first name of a list if `name` is NULL, else the one after it; NULL at the end. */
static const char *next_name(const struct builder *names, const char *name)
{
	const char *first = (const char *)names->data;
	name = name ? name + strlen(name) + 1 : first;
	return first && name < first + names->size ? name : NULL;
}

static bool add_name(struct builder *names, const char *name)
{
	for (const char *each = NULL; (each = next_name(names, each));)
		if (strcmp(each, name) == 0)
			return false;
	builder_bytes(names, name, strlen(name) + 1);
	return true;
}

static void shorten(unsigned *interval, unsigned wanted)
{
	if (!*interval || wanted < *interval)
		*interval = wanted;
}

static void raise_to(unsigned *limit, unsigned wanted)
{
	if (wanted > *limit)
		*limit = wanted;
}

static void add_event_counters(struct plan *plan, const char *provider, unsigned interval)
{
	plan->provider_count += add_name(&plan->providers, provider);
	plan->runtime_counters |= strcmp(provider, TRACING_RUNTIME_COUNTERS) == 0;
	shorten(&plan->counter_interval, interval);
}

/* A Metrics session gets in other tools' way, so none is opened for a Meter that cannot exist. */
static bool may_be_meter(const struct selection_entry *entry, unsigned version)
{
	if (strcmp(entry->provider, TRACING_RUNTIME_COUNTERS) != 0)
		return !version || version >= FIRST_VERSION_WITH_METERS;
	return (!version || version >= FIRST_VERSION_WITH_RUNTIME_METER) &&
	       (!entry->name || collect_has_prefix(entry->name, "dotnet."));
}

static void add_meter(struct plan *plan, const struct selection_entry *entry, const struct collect_wish *wish)
{
	SCOPED_TEXT name = entry->name ? collect_format("%s\\%s", entry->provider, entry->name)
	                               : collect_format("%s", entry->provider);
	add_name(&plan->meters, name);
	/* Only at one second can a dotnet-counters with default settings join. */
	shorten(&plan->meter_interval, wish->in_background ? 1 : wish->interval_seconds);
	raise_to(&plan->max_histograms, wish->max_histograms);
	raise_to(&plan->max_time_series, wish->max_time_series);
}

void plan_make(struct plan *plan, const struct target *target, bool adopts_meter_settings)
{
	*plan = (struct plan){0};
	const struct collect_options *options = &target->collector->options;
	if (target->process.runtime != RUNTIME_CORECLR || options->depth == COLLECT_IDENTIFY)
		return;
	plan->can_omit_stacks = target->major_version >= FIRST_VERSION_THAT_OMITS_STACKS;
	if (stock_needs_fallback(target)) {
		unsigned seconds =
		        options->depth == COLLECT_WATCH ? (options->interval_ms - 1) / 1000 + 1 : 1;
		shorten(&seconds, TRACING_MAX_INTERVAL_SECONDS);
		add_event_counters(plan, TRACING_RUNTIME_COUNTERS, seconds);
	}
	for (const struct collect_subscription *each = target->subscriptions; each; each = each->next) {
		plan->gc_events |= each->wish.gc_events;
		for (size_t i = 0; i < each->selection.count; i++) {
			const struct selection_entry *entry = &each->selection.entries[i];
			if (entry->wants_event_counters)
				add_event_counters(plan, entry->provider, each->wish.interval_seconds);
			if (entry->wants_meter && may_be_meter(entry, target->major_version))
				add_meter(plan, entry, &each->wish);
		}
	}
	plan->adopts_meter_settings = adopts_meter_settings && plan->meter_interval;
	plan->provider_count += (size_t)plan->gc_events + (plan->meter_interval != 0);
}

void plan_fini(struct plan *plan)
{
	builder_fini(&plan->providers);
	builder_fini(&plan->meters);
}

bool plan_is_empty(const struct plan *plan)
{
	return plan->provider_count == 0;
}

static void write_provider(struct builder *out, uint64_t keywords, uint32_t level, const char *name,
                           const char *arguments)
{
	builder_u64(out, keywords);
	builder_u32(out, level);
	ipc_write_string(out, name);
	ipc_write_string(out, arguments);
}

static void write_meters(struct builder *out, const struct plan *plan, const char *client_id)
{
	SCOPED_TEXT names = collect_zeroed(plan->meters.size + 1);
	for (size_t i = 0; i + 1 < plan->meters.size; i++)
		names[i] = plan->meters.data[i] ? (char)plan->meters.data[i] : ',';
	SCOPED_TEXT settings =
	        collect_format(";RefreshInterval=%u;MaxTimeSeries=%u;MaxHistograms=%u", plan->meter_interval,
	                       plan->max_time_series, plan->max_histograms);
	SCOPED_TEXT arguments =
	        collect_format("SessionId=" TRACING_SHARED_SESSION ";ClientId=%s;Metrics=%s%s", client_id,
	                       names, plan->adopts_meter_settings ? "" : settings);
	write_provider(out, TRACING_METER_VALUES_KEYWORD, TRACING_LEVEL_INFORMATIONAL,
	               TRACING_METERS_PROVIDER, arguments);
}

struct builder plan_message(const struct plan *plan, const char *client_id)
{
	struct builder out = {0};
	size_t start = ipc_begin(&out, plan->can_omit_stacks ? IPC_COLLECT_TRACING3 : IPC_COLLECT_TRACING2);
	builder_u32(&out, TRACING_BUFFER_MB);
	builder_u32(&out, TRACING_FORMAT_NETTRACE);
	builder_u8(&out, false); /* rundown would hold up the JIT while it lists every method */
	if (plan->can_omit_stacks)
		builder_u8(&out, false); /* a stack walk for each event can cost more than the program */
	builder_u32(&out, (uint32_t)plan->provider_count);
	SCOPED_TEXT interval = collect_format(TRACING_INTERVAL_ARGUMENT "%u", plan->counter_interval);
	for (const char *name = NULL; (name = next_name(&plan->providers, name));)
		write_provider(&out, 0, TRACING_LEVEL_CRITICAL, name, interval);
	if (plan->meter_interval)
		write_meters(&out, plan, client_id);
	if (plan->gc_events)
		write_provider(&out, TRACING_GC_KEYWORD, TRACING_LEVEL_INFORMATIONAL,
		               NETTRACE_RUNTIME_PROVIDER, "");
	ipc_end(&out, start);
	collect_allocated(out.data);
	return out;
}

bool plan_equals(const struct plan *a, const struct plan *b)
{
	struct builder first = plan_message(a, ""), second = plan_message(b, "");
	bool same = first.size == second.size && memcmp(first.data, second.data, first.size) == 0;
	builder_fini(&first);
	builder_fini(&second);
	return same;
}

bool plan_is_within_limits(const struct plan *plan)
{
	struct builder message = plan_message(plan, "");
	/* One place stays free for the fallback. */
	bool fits = plan->provider_count < TRACING_MAX_PROVIDERS && message.size &&
	            message.size + CLIENT_ID_ROOM <= HOST_MESSAGE_SIZE;
	builder_fini(&message);
	return fits;
}
