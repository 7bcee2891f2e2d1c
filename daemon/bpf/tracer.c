#include "daemon/bpf/tracer.h"

#include <dirent.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <uthash.h>

#include "daemon/bpf/ring.h"
#include "daemon/bpf/timeline.h"
#include "daemon/collect/procfs.h"
#include "daemon/collect/support.h"
#include "daemon/log.h"
#include "daemon/service/convert.h"
#include "proto/counters.h"

/* A slow suspension has the scheduler traced for a while, but no more than a twentieth of the time. */
#define SLOW_NS (10 * NS_PER_MS)
#define BURST_NS (30 * NS_PER_SECOND)
#define BURST_PERIOD_NS (20 * BURST_NS)

#define RETRY_NS NS_PER_SECOND

#define IN_PROGRESS_AFTER_NS (50 * NS_PER_MS)
#define IN_PROGRESS_REPEAT_NS NS_PER_SECOND

static const struct timeval tick_period = {.tv_usec = 250000};

static const char *const reason_names[TRACE_REASON_COUNT] = {
        [TRACE_FOR_PITCH] = "pitch", [TRACE_FOR_COLLECTION] = "gc"};

struct traced {
	pid_t pid;
	struct process *process;
	struct channel_call *attaching;
	bool refused; /* it could not be attached to */
	uint64_t watched_since_ns;
	uint64_t retry_ns; /* an agent that a want of descriptors kept from being attached is tried again then
	                    */
	struct agent_timeline agent;
	uint64_t progress_reported_ns;
	struct stock_timeline *stock; /* only while the kernel reports on a stock runtime */
	UT_hash_handle hh;
};

struct tracer {
	struct event_base *base;
	struct privileged *privileged; /* NULL if eBPF is turned off */
	struct health *health;
	struct traced *traced;

	bool tried_loading;
	struct ring *ring; /* NULL without eBPF */
	bool draining;
	struct event *readable;
	struct event *tick;  /* runs while the scheduler is traced */
	bool drops_possible; /* events have come since they were last counted */
	uint64_t drops_counted_ns;
	uint64_t kernel_drops;

	unsigned followed;           /* processes */
	uint64_t burst_ns;           /* when the last burst began */
	uint64_t scheduler_since_ns; /* 0 while it is not traced */
};

static int ask(struct tracer *tracer, enum probe_operation operation, struct probe_reply *reply)
{
	return privileged_probe_call(tracer->privileged, &(struct probe_request){.operation = operation},
	                             reply);
}

static void detach(struct tracer *tracer, struct traced *traced)
{
	channel_cancel(&traced->attaching);
	privileged_probe_send(tracer->privileged, NULL,
	                      &(struct probe_request){PROBE_FORGET, .pid = traced->pid}, NULL, NULL);
}

static struct traced *find(const struct tracer *tracer, pid_t pid)
{
	struct traced *traced;
	HASH_FIND_INT(tracer->traced, &pid, traced);
	return traced;
}

/* The scheduler. */

static void forget_stock(struct tracer *tracer, struct traced *traced)
{
	if (traced->stock || (traced->attaching && traced->process->runtime == RUNTIME_CORECLR))
		detach(tracer, traced);
	free(traced->stock);
	traced->stock = NULL;
}

static void update_scheduler(struct tracer *tracer)
{
	bool wanted =
	        tracer->followed || (tracer->burst_ns && monotonic_now_ns() < tracer->burst_ns + BURST_NS);
	if (!tracer->ring || wanted == (tracer->scheduler_since_ns != 0))
		return;
	struct probe_reply reply;
	ask(tracer, wanted ? PROBE_SCHEDULER_ON : PROBE_SCHEDULER_OFF, &reply);
	if (*reply.problem) {
		log_line(LOG_WARNING, "eBPF: %s", reply.problem);
		return;
	}
	log_line(LOG_DEBUG, "eBPF: the scheduler hooks are %s", wanted ? "on" : "off");
	tracer->scheduler_since_ns = wanted ? monotonic_now_ns() : 0;
	if (wanted) {
		evtimer_add(tracer->tick, &tick_period);
		return;
	}
	evtimer_del(tracer->tick);
	for (struct traced *traced = tracer->traced; traced; traced = traced->hh.next)
		forget_stock(tracer, traced);
}

static void note_slow(struct tracer *tracer)
{
	uint64_t now = monotonic_now_ns();
	if (tracer->followed || (tracer->burst_ns && now < tracer->burst_ns + BURST_PERIOD_NS))
		return;
	tracer->burst_ns = now;
	update_scheduler(tracer);
}

/* Suspensions. */

struct texts {
	char thread_name[4 * TRACE_THREAD_NAME_SIZE];
	char method[TRACE_METHOD_SIZE];
};

static double to_seconds(uint64_t ns)
{
	return (double)ns / NS_PER_SECOND;
}

static void describe_late_thread(const struct tracer *tracer, struct late_thread late, uint64_t begin_ns,
                                 Pp__Suspension *suspension, struct texts *texts)
{
	late.name[sizeof(late.name) - 1] = '\0';
	collect_copy_text(texts->thread_name, sizeof(texts->thread_name), late.name);
	suspension->thread_id = late.tid;
	suspension->thread_name = texts->thread_name;
	if (!tracer->scheduler_since_ns || begin_ns < tracer->scheduler_since_ns)
		return;
	suspension->running_seconds = to_seconds(late.spent_ns[THREAD_RUNNING]);
	suspension->waiting_seconds = to_seconds(late.spent_ns[THREAD_WAITING]);
	suspension->blocked_seconds = to_seconds(late.spent_ns[THREAD_BLOCKED]);
}

/* A thread that has not answered has fired no probe, so only /proc knows its name and its id outside. */
static struct late_thread find_thread(pid_t pid, uint32_t inner_tid)
{
	struct late_thread found = {0};
	SCOPED_TEXT path = collect_format("/proc/%d/task", pid);
	DIR *tasks = inner_tid ? opendir(path) : NULL;
	for (const struct dirent *entry; tasks && !found.tid && (entry = readdir(tasks));) {
		SCOPED_FD task = openat(dirfd(tasks), entry->d_name, O_PATH | O_DIRECTORY | O_CLOEXEC);
		struct procfs_status status;
		if (*entry->d_name == '.' || !procfs_read_status(task, &status) ||
		    (uint32_t)status.namespace_pid != inner_tid)
			continue;
		found.tid = strtoul(entry->d_name, NULL, 10);
		procfs_read(task, "comm", found.name, sizeof(found.name));
		found.name[strcspn(found.name, "\n")] = '\0';
	}
	if (tasks)
		closedir(tasks);
	return found;
}

static void report_agent(struct tracer *tracer, const struct traced *traced)
{
	const struct agent_timeline *timeline = &traced->agent;
	uint64_t suspension_ns =
	        (timeline->stopped_ns ? timeline->stopped_ns : monotonic_now_ns()) - timeline->begin_ns;
	Pp__Suspension suspension = PP__SUSPENSION__INIT;
	suspension.unix_ns = unix_ns_at(timeline->begin_ns);
	suspension.reason = (char *)reason_names[timeline->reason];
	suspension.suspension_seconds = to_seconds(suspension_ns);
	suspension.pause_seconds = to_seconds(timeline->held_ns);
	suspension.in_progress = timeline->is_open;

	struct texts texts;
	uint32_t silent = timeline->is_open ? agent_timeline_awaited(timeline) : timeline->unanswered;
	describe_late_thread(tracer, silent ? find_thread(traced->pid, silent) : timeline->late,
	                     timeline->begin_ns, &suspension, &texts);
	collect_copy_text(texts.method, sizeof(texts.method), silent ? "" : timeline->method);
	suspension.method = texts.method;
	service_report_suspension(traced->process, &suspension);
	if (suspension_ns >= SLOW_NS)
		note_slow(tracer);
}

static void observe(const struct traced *traced, enum histogram_id id, uint64_t ns)
{
	process_observe(traced->process, id, reason_names[traced->agent.reason], to_seconds(ns));
}

static void on_event(void *context, const void *data, size_t size)
{
	struct tracer *tracer = context;
	const struct trace_event *event = data;
	struct traced *traced = find(tracer, (pid_t)event->pid);
	if (!traced || !traced->watched_since_ns || event->ns < traced->watched_since_ns)
		return;
	if (traced->stock) {
		tracer->health->ebpf_events_dropped += !stock_timeline_feed(traced->stock, event);
		return;
	}
	const struct trace_stopped_event *stopped = size >= sizeof(*stopped) ? data : NULL;
	if (!agent_timeline_feed(&traced->agent, event, stopped ? stopped->method : ""))
		return;
	observe(traced, HISTOGRAM_EBPF_SUSPENSION, traced->agent.stopped_ns - traced->agent.begin_ns);
	observe(traced, HISTOGRAM_EBPF_PAUSE, traced->agent.held_ns);
	report_agent(tracer, traced);
}

static void drain(struct tracer *tracer)
{
	if (!tracer->ring || tracer->draining)
		return;
	tracer->draining = true;
	size_t taken = ring_drain(tracer->ring, on_event, tracer);
	tracer->draining = false;

	uint64_t now = monotonic_now_ns();
	tracer->drops_possible |= taken > 0;
	if (!tracer->drops_possible || now < tracer->drops_counted_ns + NS_PER_SECOND)
		return;
	struct probe_reply reply;
	ask(tracer, PROBE_COUNT_DROPS, &reply);
	if (reply.events_dropped > tracer->kernel_drops) {
		tracer->health->ebpf_events_dropped += reply.events_dropped - tracer->kernel_drops;
		tracer->kernel_drops = reply.events_dropped;
	}
	tracer->drops_counted_ns = now;
	tracer->drops_possible = false;
}

static void report_progress(struct tracer *tracer, struct traced *traced, uint64_t repeat_ns)
{
	uint64_t now = monotonic_now_ns();
	if (!traced->agent.is_open || now < traced->agent.begin_ns + IN_PROGRESS_AFTER_NS ||
	    (traced->progress_reported_ns > traced->agent.begin_ns &&
	     now < traced->progress_reported_ns + repeat_ns))
		return;
	traced->progress_reported_ns = now;
	report_agent(tracer, traced);
}

static void on_readable(evutil_socket_t descriptor, short what, void *tracer)
{
	(void)descriptor, (void)what;
	drain(tracer);
}

static void on_tick(evutil_socket_t descriptor, short what, void *context)
{
	(void)descriptor, (void)what;
	struct tracer *tracer = context;
	drain(tracer);
	for (struct traced *traced = tracer->traced; traced; traced = traced->hh.next)
		report_progress(tracer, traced, IN_PROGRESS_REPEAT_NS);
	update_scheduler(tracer);
}

/* Attaching. */

static bool is_loaded(struct tracer *tracer)
{
	if (tracer->tried_loading || !tracer->privileged)
		return tracer->ring;
	tracer->tried_loading = true;
	struct probe_reply reply;
	int descriptor = ask(tracer, PROBE_LOAD, &reply);
	if (reply.is_shortage)
		return tracer->tried_loading = false;
	if (!*reply.problem && !(tracer->ring = ring_open(descriptor)))
		snprintf(reply.problem, sizeof(reply.problem), "its ring buffer cannot be mapped: %m");
	if (!tracer->ring) {
		log_line(LOG_NOTICE, "suspensions are timed by the runtimes, without eBPF: %s",
		         reply.problem);
		return false;
	}
	tracer->readable =
	        must(event_new(tracer->base, descriptor, EV_READ | EV_PERSIST, on_readable, tracer));
	event_add(tracer->readable, NULL);
	return true;
}

static void on_attached(void *context, const void *answer, int descriptor)
{
	(void)descriptor;
	struct traced *traced = context;
	const struct probe_reply *reply = answer;
	if (reply->is_shortage)
		return;
	traced->refused = *reply->problem;
	if (traced->refused)
		log_line(reply->has_ended ? LOG_DEBUG : LOG_INFO, "%s (%d): not traced with eBPF: %s",
		         traced->process->name, traced->pid, reply->problem);
	else
		service_set_suspension_source(traced->process, "ebpf");
	if (!traced->refused && traced->process->runtime == RUNTIME_CORECLR)
		traced->stock = collect_zeroed(sizeof(*traced->stock));
	/* Sites are attached one after another, so a suspension from before now may be incomplete. */
	traced->watched_since_ns = monotonic_now_ns();
}

static void watch(struct tracer *tracer, struct traced *traced, enum probe_operation operation)
{
	if (!traced->refused && !traced->attaching && is_loaded(tracer))
		privileged_probe_send(
		        tracer->privileged, &traced->attaching,
		        &(struct probe_request){operation, traced->pid, traced->process->start_ticks},
		        on_attached, traced);
}

static void watch_agent(struct tracer *tracer, struct traced *traced)
{
	if (traced->process->runtime != RUNTIME_PITCHPIPE || traced->watched_since_ns ||
	    monotonic_now_ns() < traced->retry_ns)
		return;
	traced->retry_ns = monotonic_now_ns() + RETRY_NS;
	watch(tracer, traced, PROBE_WATCH_AGENT);
}

static void watch_stock(struct tracer *tracer, struct traced *traced)
{
	if (traced->process->runtime == RUNTIME_CORECLR && !traced->stock && tracer->scheduler_since_ns)
		watch(tracer, traced, PROBE_WATCH_STOCK);
}

/* The service's hooks. */

static void on_interest(void *context, struct process *process, bool interested)
{
	struct tracer *tracer = context;
	struct traced *traced = find(tracer, process->pid);
	tracer->followed += interested ? 1 : -1;
	if (!interested || !traced || !is_loaded(tracer))
		return; /* The next tick detaches the hooks. */
	update_scheduler(tracer);
	watch_stock(tracer, traced);
}

static void refresh(void *context, struct process *process)
{
	struct traced *traced = find(context, process->pid);
	drain(context);
	if (traced)
		report_progress(context, traced, 0);
}

static void explain(void *context, struct process *process, const struct gc_suspension *event,
                    Pp__Suspension *suspension)
{
	static struct texts texts;
	struct tracer *tracer = context;
	struct traced *traced = find(tracer, process->pid);
	if (!traced)
		return;
	if (traced->stock && event->begin_ns >= traced->watched_since_ns) {
		drain(tracer);
		describe_late_thread(
		        tracer, stock_timeline_explain(traced->stock, event->begin_ns, event->stopped_ns),
		        event->begin_ns, suspension, &texts);
		suspension->inferred = suspension->thread_id != 0;
	} else if (event->stopped_ns - event->begin_ns >= SLOW_NS && is_loaded(tracer)) {
		note_slow(tracer);
		watch_stock(tracer, traced);
	}
}

struct tracer *tracer_new(struct event_base *base, struct service *service, struct privileged *privileged,
                          struct health *health)
{
	struct tracer *tracer = must(malloc(sizeof(*tracer)));
	*tracer = (struct tracer){.base = base,
	                          .privileged = privileged,
	                          .health = health,
	                          .tick = must(event_new(base, -1, EV_PERSIST, on_tick, tracer))};
	service_set_tracer(service, &(struct suspension_tracer){.on_interest = on_interest,
	                                                        .refresh = refresh,
	                                                        .explain = explain,
	                                                        .context = tracer});
	return tracer;
}

static void discard(struct tracer *tracer, struct traced *traced)
{
	HASH_DEL(tracer->traced, traced);
	channel_cancel(&traced->attaching);
	agent_timeline_fini(&traced->agent);
	free(traced->stock);
	free(traced);
}

void tracer_free(struct tracer *tracer)
{
	while (tracer->traced)
		discard(tracer, tracer->traced);
	event_free(tracer->tick);
	if (tracer->ring) {
		event_free(tracer->readable);
		ring_close(tracer->ring);
	}
	free(tracer);
}

void tracer_add(struct tracer *tracer, struct process *process)
{
	struct traced *traced = collect_zeroed(sizeof(*traced));
	traced->pid = process->pid;
	traced->process = process;
	HASH_ADD_INT(tracer->traced, pid, traced);
	watch_agent(tracer, traced);
}

void tracer_sample(struct tracer *tracer, struct process *process)
{
	struct traced *traced = find(tracer, process->pid);
	drain(tracer);
	if (!traced)
		return;
	watch_agent(tracer, traced);
	report_progress(tracer, traced, IN_PROGRESS_REPEAT_NS);
}

void tracer_remove(struct tracer *tracer, struct process *process)
{
	struct traced *traced = find(tracer, process->pid);
	if (!traced)
		return;
	drain(tracer);
	if (traced->attaching || (traced->watched_since_ns && !traced->refused))
		detach(tracer, traced);
	discard(tracer, traced);
}
