#include "daemon/collect/target.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/collect/link.h"
#include "daemon/collect/procfs.h"
#include "daemon/collect/session.h"
#include "daemon/collect/subscription.h"

#define FIRST_BACK_OFF_NS (500 * NS_PER_MS)
#define LONGEST_BACK_OFF_NS (60 * NS_PER_SECOND)
/* Streams end and connections fail just before a process does, which is not worth a line. */
#define REPORT_DELAY_NS (250 * NS_PER_MS)
#define LAST_RESUME_MS 250

void target_set_text(const char **field, const char *text)
{
	if (*field && strcmp(*field, text) == 0)
		return;
	char *kept = collect_keep_text(text, HOST_COMMAND_LINE_SIZE);
	free((char *)*field);
	*field = kept;
}

struct target *target_find(const struct collector *collector, pid_t pid)
{
	struct target *target;
	HASH_FIND_INT(collector->targets, &pid, target);
	return target;
}

void target_wake(struct target *target, uint64_t delay_ns)
{
	uint64_t due = collect_now_ns() + delay_ns;
	if (target->alarm_ns && target->alarm_ns <= due)
		return;
	target->alarm_ns = due;
	collect_arm(target->alarm, delay_ns);
}

void target_end(struct target *target)
{
	target->is_ending = true;
	target_wake(target, 0);
}

void target_settle(struct target *target)
{
	if (target->is_settled)
		return;
	target->is_settled = true;
	target->collector->unsettled -= target->is_of_first_scan;
	collector_check_settled(target->collector);
	if (target->requests)
		target_wake(target, 0);
}

void target_publish(struct target *target)
{
	if (target->state != TARGET_WATCHED || !series_end_round(&target->store))
		return;
	const struct collect_observer *observer = &target->collector->options.observer;
	target->collector->statistics.samples++;
	subscription_note_meters(target);
	if (observer->on_sample)
		observer->on_sample(observer->context, &target->process);
	subscription_publish(target);
}

void target_fail(struct target *target, bool is_error, const char *what, const char *cause)
{
	uint64_t now = collect_now_ns();
	/* Trouble after a long calm starts afresh. */
	if (!target->back_off_ns || now > target->retry_ns + LONGEST_BACK_OFF_NS + target->back_off_ns)
		target->back_off_ns = FIRST_BACK_OFF_NS;
	else if ((target->back_off_ns *= 2) > LONGEST_BACK_OFF_NS)
		target->back_off_ns = LONGEST_BACK_OFF_NS;
	target->retry_ns = now + target->back_off_ns;

	free(target->trouble);
	target->trouble = collect_format("%s: %s", what, cause);
	target->trouble_is_error = is_error;
	target->report_ns = now + REPORT_DELAY_NS;
	if (is_error)
		target_set_text(&target->process.unreachable, cause);
	target_wake(target, 0);
}

void target_review_reach(struct target *target)
{
	if (!*target->process.unreachable || !target->has_socket)
		return;
	struct host_reply reply;
	collector_call(target->collector, HOST_INSPECT, HOST_SEARCH_MAPS, target_key(target), &reply);
	if (!collector_was_hindered(&reply))
		target_set_text(&target->process.unreachable, reply.reason);
}

bool target_has_come(struct target *target, uint64_t moment_ns)
{
	uint64_t now = collect_now_ns();
	if (now < moment_ns)
		target_wake(target, moment_ns - now);
	return now >= moment_ns;
}

bool target_may_retry(struct target *target)
{
	return target_has_come(target, target->retry_ns);
}

static void report_trouble(struct target *target)
{
	if (!target->report_ns || !target_has_come(target, target->report_ns))
		return;
	target->report_ns = 0;
	collector_log(target->collector, COLLECT_WARNING, &target->process, "%s; trying again in %g s",
	              target->trouble, (double)target->back_off_ns / NS_PER_SECOND);
	subscription_notify(target, target->trouble_is_error, target->trouble);
}

static void on_resumed(void *owner, struct cursor payload)
{
	(void)payload;
	struct target *target = owner;
	target->is_waiting = false;
	link_close(&target->resume);
}

static void on_resume_failed(void *owner, int error, const char *cause)
{
	struct target *target = owner;
	target->is_waiting = error != EOPNOTSUPP;
	target_fail(target, false, "cannot resume it", cause);
	target->resume_ns = target->retry_ns;
}

static void resume(struct target *target)
{
	static const struct link_type type = {
	        .flags = HOST_VIA_PORT, .on_frame = on_resumed, .on_end = on_resume_failed};
	if (target->is_waiting && !target->resume && !target->collector->options.keep_suspended &&
	    target_has_come(target, target->resume_ns))
		link_open(&target->resume, target, &type, target, link_message(IPC_RESUME_RUNTIME, NULL, 0));
}

/* For when there is no target to wait for the answer. A runtime ignores a connection closed before that. */
static void resume_now(struct collector *collector, struct host_caller caller)
{
	struct builder message = link_message(IPC_RESUME_RUNTIME, NULL, 0);
	struct host_reply reply;
	SCOPED_FD fd = collector_send(collector, HOST_VIA_PORT, caller, message.data, message.size, &reply);
	if (fd >= 0)
		poll(&(struct pollfd){fd, POLLIN, 0}, 1, LAST_RESUME_MS);
	builder_fini(&message);
}

static bool is_wanted(const struct target *target)
{
	const struct collect_options *options = &target->collector->options;
	return (!options->only_pid || options->only_pid == target->process.pid) &&
	       (!options->observer.wants ||
	        options->observer.wants(options->observer.context, &target->process));
}

static void start_watching(struct target *target)
{
	const struct collect_observer *observer = &target->collector->options.observer;
	target->state = TARGET_WATCHED;
	target->collector->statistics.processes_seen++;
	process_refresh(&target->process);
	if (observer->on_added)
		observer->on_added(observer->context, &target->process);
	target_publish(target);
}

static void stop_watching(struct target *target, const char *cause)
{
	const struct collect_observer *observer = &target->collector->options.observer;
	request_fail_all(target, cause);
	if (observer->on_removed)
		observer->on_removed(observer->context, &target->process);
	target->state = TARGET_IGNORED;
	target->process.user = NULL;
	request_fail_all(target, cause);
	subscription_free_all(target);
	link_close(&target->agent.link);
}

static void reconsider(struct target *target)
{
	target->must_reconsider = false;
	bool wanted = is_wanted(target);
	if (wanted && target->state != TARGET_WATCHED)
		start_watching(target);
	else if (!wanted && target->state == TARGET_WATCHED)
		stop_watching(target, "the process is no longer watched");
	if (!wanted)
		target->state = TARGET_IGNORED;
}

static void finish(struct target *target)
{
	target->is_ending = true;
	link_drain_all(target);
	/* Its successor, after an exec or under the same pid, may have been passed over while it was known.
	 */
	if (target->state != TARGET_IDENTIFYING && target->is_identified)
		discovery_recheck(target->collector->discovery, target->process.pid);
	if (target->state == TARGET_WATCHED) {
		target_publish(target);
		stop_watching(target, "the process has ended");
	}
	/* A last reading lets the host forget the process. */
	if (target->process.totals_source == TOTALS_MEMORY)
		process_refresh(&target->process);
	target_settle(target);
	target_free(target);
}

static void advance(struct target *target)
{
	identify_advance(target);
	if (target->state == TARGET_IDENTIFYING) {
		if (target->has_socket && !target->is_identified && !target->has_failed_to_identify)
			return;
		target->must_reconsider = true;
	}
	if (target->must_reconsider)
		reconsider(target);

	subscription_sweep(target);
	if (target->state != TARGET_WATCHED || target->collector->options.depth == COLLECT_IDENTIFY)
		target_settle(target);
	else if (target->process.runtime == RUNTIME_PITCHPIPE)
		agent_feed_advance(target);
	else
		stock_advance(target);
	session_advance(target);
	/* After the commands above, so that they see the runtime's start. */
	resume(target);
	request_advance(target);
	report_trouble(target);
}

static void on_alarm(evutil_socket_t fd, short what, void *argument)
{
	(void)fd;
	(void)what;
	struct target *target = argument;
	target->alarm_ns = 0;
	if (target->is_ending) {
		finish(target);
		return;
	}
	advance(target);
	link_send_next(target);
}

static void on_exit_of_process(evutil_socket_t fd, short what, void *argument)
{
	(void)fd;
	(void)what;
	finish(argument);
}

static void take_identity(struct target *target, const struct host_reply *reply)
{
	const struct host_identity *identity = &reply->identity;
	struct process *process = &target->process;
	process->uid = identity->uid;
	process->runtime = identity->has_coreclr ? RUNTIME_CORECLR : RUNTIME_PITCHPIPE;
	target_set_text(&process->name, identity->name);
	target_set_text(&process->version, identity->version);
	target_set_text(&process->container, identity->container);
	target_set_text(&process->unit, identity->unit);
	target_set_text(&process->command_line, identity->command_line);
	target_set_text(&process->unreachable, reply->reason);
	/* Before it had a socket, its runtime may have been only half loaded. */
	if (identity->reachable)
		target_set_text(&process->totals_problem, "");
	target->has_socket = identity->reachable;
	target->has_coreclr = identity->has_coreclr;
	target->major_version = (unsigned)strtoul(identity->version, NULL, 10);
	/* Most stock runtimes need not be asked anything. */
	target->is_identified = identity->has_coreclr && identity->name_is_certain && target->major_version;
	target_wake(target, 0);
}

static struct target *target_new(struct collector *collector, const struct host_identity *identity)
{
	int pidfd = (int)syscall(SYS_pidfd_open, identity->pid, 0);
	if (pidfd < 0) {
		if (errno != ESRCH)
			collector_log(collector, COLLECT_WARNING, NULL, "cannot watch process %d: %m",
			              (int)identity->pid);
		return NULL;
	}
	struct target *target = collect_zeroed(sizeof(*target));
	struct process *process = &target->process;
	process->pid = identity->pid;
	process->namespace_pid = identity->namespace_pid;
	process->start_ticks = identity->start_ticks;
	process->start_ns = procfs_start_ns(identity->start_ticks);
	target_set_text(&process->totals_problem, "");
	series_init(&target->store, &process->series, process->start_ns,
	            &collector->statistics.series_dropped);

	target->collector = collector;
	target->alarm = collect_allocated(evtimer_new(collector->base, on_alarm, target));
	target->exit =
	        collect_allocated(event_new(collector->base, pidfd, EV_READ, on_exit_of_process, target));
	event_add(target->exit, NULL);
	target->is_of_first_scan = !collector->has_scanned;
	collector->unsettled += target->is_of_first_scan;
	HASH_ADD_INT(collector->targets, process.pid, target);
	return target;
}

struct target *target_inspect(struct collector *collector, pid_t pid, uint32_t flags)
{
	struct target *target = target_find(collector, pid);
	if (target && target->has_socket)
		return target;
	struct host_reply reply;
	collector_call(collector, HOST_INSPECT, flags, (struct host_caller){pid, 0}, &reply);
	if (collector_was_hindered(&reply))
		discovery_rescan_later(collector->discovery);
	if (reply.error)
		return target;
	if (!target)
		target = target_new(collector, &reply.identity);
	if (target && target->process.start_ticks == reply.identity.start_ticks)
		take_identity(target, &reply);
	return target;
}

void target_dialled(struct collector *collector, struct host_caller caller)
{
	struct target *target = target_find(collector, caller.pid);
	if (target && (target->is_ending || target->process.start_ticks != caller.start_ticks))
		finish(target);
	target = target_inspect(collector, caller.pid, 0);
	if (!target) {
		resume_now(collector, caller);
		return;
	}
	target->is_waiting = true;
	target->stock.dialled_ns = collect_now_ns();
	target_wake(target, 0);
}

void target_free(struct target *target)
{
	if (target->is_waiting && !target->collector->options.keep_suspended)
		resume_now(target->collector, target_key(target));
	HASH_DEL(target->collector->targets, target);
	request_free_all(target);
	subscription_free_all(target);
	session_free_all(target);
	link_close_all(target);
	series_fini(&target->store);
	collect_close_event(target->exit);
	event_free(target->alarm);
	const struct process *process = &target->process;
	const char *texts[] = {process->name,          process->version,      process->container,
	                       process->unit,          process->command_line, process->unreachable,
	                       process->totals_problem};
	for (size_t i = 0; i < LENGTH_OF(texts); i++)
		free((char *)texts[i]);
	free(target->trouble);
	free(target);
}

void process_observe(struct process *process, enum histogram_id id, const char *reason, double seconds)
{
	series_observe(&target_of(process)->store, id, reason, seconds, collect_now_ns());
}
