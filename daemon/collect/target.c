#include "daemon/collect/target.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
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
#define OWNER_INTERVAL_NS (5 * NS_PER_SECOND)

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
	if (target->is_of_first_scan) {
		target->collector->unsettled--;
		collector_check_settled(target->collector);
	}
	if (target->requests)
		target_wake(target, 0);
}

uid_t process_owner(struct process *process)
{
	struct target *target = target_of(process);
	struct procfs_owner owner;
	target->owner_read_ns = collect_now_ns();
	/* Once the process has ended, the pid may be anybody's. */
	if (procfs_read_owner(process->pid, &owner) && owner.uid != process->uid &&
	    poll(&(struct pollfd){event_get_fd(target->exit), POLLIN, 0}, 1, 0) == 0) {
		process->uid = owner.uid;
		target->must_reconsider = true;
		request_disown_all(target);
		target_wake(target, 0);
	}
	return process->uid;
}

void target_publish(struct target *target)
{
	if (target->state != TARGET_WATCHED || !series_end_round(&target->store))
		return;
	const struct collect_observer *observer = &target->collector->options.observer;
	target->collector->statistics.samples++;
	if (collect_now_ns() - target->owner_read_ns > OWNER_INTERVAL_NS)
		process_owner(&target->process);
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
	target->is_reviewed = false;
	target->report_ns = now + REPORT_DELAY_NS;
	if (is_error)
		target_set_text(&target->process.unreachable, cause);
	target_wake(target, 0);
}

static void on_reviewed(void *context, const void *answer, int descriptor)
{
	(void)descriptor;
	struct target *target = context;
	const struct host_reply *reply = answer;
	target->is_reviewed = !collector_was_hindered(reply);
	if (target->is_reviewed)
		target_set_text(&target->process.unreachable, reply->reason);
}

void target_review_reach(struct target *target)
{
	if (*target->process.unreachable && target->has_socket && !target->review && !target->is_reviewed)
		collector_call(target->collector, &target->review,
		               (struct host_call){HOST_INSPECT, HOST_SEARCH_MAPS, target_key(target),
		                                  .on_answer = on_reviewed, .context = target});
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

/* After the first commands, so that they see the runtime's start. */
static void resume(struct target *target)
{
	if (!target->is_waiting || link_has_unanswered(target))
		return;
	target->is_waiting = false;
	callers_resume(target->collector->callers, target->process.pid);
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
	bool wanted = is_wanted(target);
	/* It is announced with its first figures. */
	target->must_reconsider = wanted && !target->stock.read_ns;
	if (target->must_reconsider) {
		stock_read(target);
		return;
	}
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
	if (target->is_identified || target->was_passed_over)
		discovery_recheck(target->collector->discovery, target->process.pid);
	if (target->state == TARGET_WATCHED) {
		target_publish(target);
		stop_watching(target, "the process has ended");
	}
	if (target->stock.started_ns && target->process.runtime == RUNTIME_CORECLR)
		collector_call(target->collector, NULL,
		               (struct host_call){HOST_FORGET, .process = target_key(target)});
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
	if (target->state == TARGET_IDENTIFYING)
		return;

	subscription_sweep(target);
	if (target->state != TARGET_WATCHED || target->collector->options.depth == COLLECT_IDENTIFY)
		target_settle(target);
	else if (target->process.runtime == RUNTIME_PITCHPIPE)
		agent_feed_advance(target);
	else
		stock_advance(target);
	session_advance(target);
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
	target->stock.clock_offset_ns = identity->clock_offset_ns;
	target->has_socket = identity->reachable;
	target->has_coreclr = identity->has_coreclr;
	target->major_version = (unsigned)strtoul(identity->version, NULL, 10);
	/* Most stock runtimes need not be asked anything. */
	target->is_identified = identity->has_coreclr && identity->name_is_certain && target->major_version;
	target_wake(target, 0);
}

/* Each takes two descriptors. The rest are for commands and clients, which must get through even then. */
static bool has_room_for_another(const struct collector *collector)
{
	struct rlimit limit;
	errno = EMFILE;
	return getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
	       2 * HASH_COUNT(collector->targets) < limit.rlim_cur / 2 + limit.rlim_cur / 4;
}

static struct target *target_new(struct collector *collector, const struct host_identity *identity,
                                 bool is_of_first_scan)
{
	int pidfd = has_room_for_another(collector) ? (int)syscall(SYS_pidfd_open, identity->pid, 0) : -1;
	if (pidfd < 0) {
		if (collect_is_shortage(errno)) {
			SCOPED_TEXT cause = collect_format("cannot watch process %d: %m", (int)identity->pid);
			collector_note_shortage(collector, cause);
			discovery_rescan_later(collector->discovery);
		} else if (errno != ESRCH) {
			collector_log(collector, COLLECT_WARNING, NULL, "cannot watch process %d: %m",
			              (int)identity->pid);
		}
		return NULL;
	}
	struct target *target = collect_zeroed(sizeof(*target));
	struct process *process = &target->process;
	process->pid = identity->pid;
	process->namespace_pid = identity->namespace_pid;
	process->uid = identity->uid;
	target->program = identity->program;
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
	target->is_of_first_scan = is_of_first_scan;
	collector->unsettled += target->is_of_first_scan;
	HASH_ADD_INT(collector->targets, process.pid, target);
	return target;
}

struct target *target_adopt(struct collector *collector, const struct host_reply *reply,
                            bool is_of_first_scan)
{
	const struct host_identity *identity = &reply->identity;
	struct target *target = target_find(collector, identity->pid);
	struct host_process found = {identity->pid, identity->start_ticks, identity->program};
	if (target && (target->is_ending || !host_process_equals(target_key(target), found))) {
		finish(target);
		target = NULL;
	}
	if (!target)
		target = target_new(collector, identity, is_of_first_scan);
	if (target && !target->has_socket)
		take_identity(target, reply);
	return target;
}

void target_free(struct target *target)
{
	channel_cancel(&target->review);
	channel_cancel(&target->stock.call);
	endings_forget(target);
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
