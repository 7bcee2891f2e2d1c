#include "agent/runtime.h"

#include <stdatomic.h>
#include <string.h>

#include "agent/jitdump.h"
#include "agent/method_events.h"
#include "agent/status.h"
#include "jitcore/compiler/recording/recorder.h"
#include "jitcore/jitcore.h"
#include "jitcore/pitch/pitch.h"
#include "jitcore/runtime/jit/meter.h"
#include "jitcore/runtime/jit/saved_profiles.h"
#include "jitcore/runtime/jit_stats.h"
#include "jitcore/settings.h"

enum runtime_state { RUNTIME_NOT_STARTED, RUNTIME_RUNNING, RUNTIME_IN_PARENT };

static _Atomic enum runtime_state state;
static _Atomic(pitchpipe_ending_handler) ending_handler;

bool bridge_has_runtime(void)
{
	return state == RUNTIME_RUNNING;
}

enum pitchpipe_status bridge_require_runtime(void)
{
	if (state == RUNTIME_RUNNING)
		return PITCHPIPE_OK;
	return status_fail(PITCHPIPE_ERROR_STATE, "%s",
	                   state == RUNTIME_IN_PARENT ? "a forked child cannot use its parent's runtime"
	                                              : "the runtime has not been started");
}

enum pitchpipe_status bridge_fail(const struct error *error)
{
	static const enum pitchpipe_status statuses[ERROR_KIND_COUNT] = {
	        [ERROR_BAD_IMAGE] = PITCHPIPE_ERROR_BAD_IMAGE,
	        [ERROR_FILE_NOT_FOUND] = PITCHPIPE_ERROR_NOT_FOUND,
	        [ERROR_TYPE_LOAD] = PITCHPIPE_ERROR_NOT_FOUND,
	        [ERROR_MISSING_METHOD] = PITCHPIPE_ERROR_NOT_FOUND,
	        [ERROR_MISSING_FIELD] = PITCHPIPE_ERROR_NOT_FOUND,
	        [ERROR_ENTRY_POINT_NOT_FOUND] = PITCHPIPE_ERROR_NOT_FOUND,
	        [ERROR_INVALID_PROGRAM] = PITCHPIPE_ERROR_BAD_IMAGE,
	        [ERROR_NOT_SUPPORTED] = PITCHPIPE_ERROR_BAD_IMAGE,
	        [ERROR_ARGUMENT] = PITCHPIPE_ERROR_ARGUMENT,
	};
	enum pitchpipe_status status = statuses[error->kind];
	return status_fail(status == PITCHPIPE_OK ? PITCHPIPE_ERROR_SYSTEM : status, "%s", error->message);
}

enum pitchpipe_status bridge_read_environment(void)
{
	static bool has_read;
	struct error error = {0};
	has_read = has_read || settings_read_environment(&jit_settings, &error);
	return has_read ? PITCHPIPE_OK : bridge_fail(&error);
}

enum pitchpipe_status bridge_set(const char *name, const char *value)
{
	struct error error = {0};
	struct settings changed = jit_settings;
	if (!settings_set(&changed, name, value, &error))
		return bridge_fail(&error);
	if (state == RUNTIME_NOT_STARTED)
		jit_settings = changed;
	else if (strcmp(name, "diagnostics") == 0)
		jit_settings.diagnostics = changed.diagnostics;
	else if (state == RUNTIME_RUNNING && strcmp(name, "code-budget") == 0)
		pitch_set_budget(changed.code_budget);
	else
		return status_fail(PITCHPIPE_ERROR_STATE, "%s cannot change once the runtime has started",
		                   name);
	return PITCHPIPE_OK;
}

bool pitchpipe_describe_setting(size_t index, struct pitchpipe_setting *setting)
{
	if (index >= SETTING_COUNT || !setting)
		return false;
	const struct setting_info *info = &setting_table[index];
	*setting = (struct pitchpipe_setting){info->name, info->placeholder, info->help};
	return true;
}

void pitchpipe_on_ending(pitchpipe_ending_handler handler)
{
	ending_handler = handler;
}

static void tell_host(enum pitchpipe_ending ending, int exit_code, const char *text)
{
	pitchpipe_ending_handler handler = ending_handler;
	if (handler)
		handler(ending, exit_code, text);
	else if (ending == PITCHPIPE_ENDING_UNHANDLED)
		status_message(text);
}

static void on_exit_call(void *context, int exit_code)
{
	(void)context;
	tell_host(PITCHPIPE_ENDING_EXIT, exit_code, "");
}

static void on_unhandled(void *context, const struct jitcore_failure *failure)
{
	(void)context;
	tell_host(PITCHPIPE_ENDING_UNHANDLED, 0, failure->text);
}

static void on_fatal(void *context, const char *message)
{
	(void)context;
	tell_host(PITCHPIPE_ENDING_FATAL, 0, message);
}

enum pitchpipe_status bridge_start(void)
{
	static const struct jitcore_hooks hooks = {
	        .exit = on_exit_call, .unhandled_exception = on_unhandled, .fatal = on_fatal};
	if (state == RUNTIME_IN_PARENT)
		return bridge_require_runtime();
	if (state == RUNTIME_RUNNING)
		return status_fail(PITCHPIPE_ERROR_STATE, "the runtime is running already");
	if (jit_settings.jitdump && !jitdump_is_open()) {
		enum pitchpipe_status status = jitdump_open(jit_settings.jitdump);
		if (status != PITCHPIPE_OK)
			return status;
	}
	method_events_listen();
	struct error error = {0};
	if (!jitcore_start(&hooks, &error))
		return bridge_fail(&error);
	state = RUNTIME_RUNNING;
	return PITCHPIPE_OK;
}

enum pitchpipe_status bridge_finish(void)
{
	static atomic_flag has_finished = ATOMIC_FLAG_INIT;
	if (state != RUNTIME_RUNNING || atomic_flag_test_and_set(&has_finished))
		return PITCHPIPE_OK;
	pitch_stop();
	struct error error = {0};
	return saved_profiles_write(&error) && recorder_check(&error) ? PITCHPIPE_OK : bridge_fail(&error);
}

void bridge_after_fork_in_child(void)
{
	if (state != RUNTIME_RUNNING)
		return;
	state = RUNTIME_IN_PARENT;
	jitcore_after_fork_in_child();
}

struct pitchpipe_jit_stats pitchpipe_read_jit_stats(enum pitchpipe_scope scope)
{
	struct jit_totals totals =
	        scope == PITCHPIPE_THIS_THREAD ? jit_stats_this_thread() : jit_stats_process();
	return (struct pitchpipe_jit_stats){
	        .il_bytes = totals.il_bytes, .methods = totals.methods, .ticks = totals.ticks};
}

static void visit_details(pitchpipe_jit_visitor visit, void *context, struct pitchpipe_jit_row row,
                          const struct meter_row *details, size_t count)
{
	for (size_t i = 0; i < count && jit_settings.jit_details; i++) {
		row.name = details[i].name;
		row.count = details[i].count;
		row.ticks = details[i].ticks;
		row.query_ticks = row.group == PITCHPIPE_BY_QUERY ? row.ticks : 0;
		if (row.count)
			visit(context, &row);
	}
}

void pitchpipe_each_jit_row(pitchpipe_jit_visitor visit, void *context)
{
	for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
		struct jit_totals totals = jit_stats_tier(tier);
		visit(context, &(struct pitchpipe_jit_row){.group = PITCHPIPE_BY_TIER,
		                                           .name = tier_name(tier),
		                                           .tier = tier_name(tier),
		                                           .count = totals.methods,
		                                           .ticks = totals.ticks,
		                                           .query_ticks = totals.query_ticks,
		                                           .il_bytes = totals.il_bytes,
		                                           .native_bytes = totals.native_bytes});
		struct meter_row phases[PHASE_COUNT];
		meter_read_phases(tier, phases);
		visit_details(
		        visit, context,
		        (struct pitchpipe_jit_row){.group = PITCHPIPE_BY_PHASE, .tier = tier_name(tier)},
		        phases, PHASE_COUNT);
	}
	struct meter_row queries[QUERY_COUNT];
	meter_read_queries(queries);
	visit_details(visit, context, (struct pitchpipe_jit_row){.group = PITCHPIPE_BY_QUERY}, queries,
	              QUERY_COUNT);
}

enum pitchpipe_status pitchpipe_pitch(unsigned flags, struct pitchpipe_pitch_report *report)
{
	if (flags & ~(unsigned)(PITCHPIPE_PITCH_ALL | PITCHPIPE_PITCH_DRY_RUN))
		return status_fail(PITCHPIPE_ERROR_ARGUMENT, "pitchpipe_pitch: unknown flags %#x", flags);
	enum pitchpipe_status status = bridge_require_runtime();
	if (status != PITCHPIPE_OK)
		return status;
	struct pitch_report cycle = pitch_cycle((struct pitch_request){
	        .all = flags & PITCHPIPE_PITCH_ALL, .dry_run = flags & PITCHPIPE_PITCH_DRY_RUN});
	if (report)
		*report = (struct pitchpipe_pitch_report){
		        .methods_pitched = cycle.methods_pitched,
		        .bytes_pitched = cycle.bytes_pitched,
		        .bytes_returned = cycle.bytes_returned,
		        .methods_kept = cycle.methods_kept,
		        .kept_on_stack = cycle.kept_on_stack,
		        .kept_recently_used = cycle.kept_recently_used,
		        .kept_too_small = cycle.kept_too_small,
		        .live_bytes = cycle.live_bytes,
		        .pause_seconds = (double)cycle.pause_ns / NS_PER_SECOND,
		        .suspension_seconds = (double)cycle.suspension_ns / NS_PER_SECOND,
		        .cycle_seconds = (double)cycle.cycle_ns / NS_PER_SECOND,
		        .unresponsive_thread = (uint64_t)cycle.unresponsive_thread,
		};
	if (cycle.unresponsive_thread)
		return status_fail(PITCHPIPE_ERROR_TIMEOUT,
		                   "thread %d did not answer, so nothing was pitched",
		                   cycle.unresponsive_thread);
	return PITCHPIPE_OK;
}
