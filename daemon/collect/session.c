/*
 * A session cannot be changed, only replaced. Where it can, the new one starts before the old one stops,
 * so that no collection and no increment falls between them. The new stream is held back until the old
 * one has ended, and what both carried is taken once.
 */
#include "daemon/collect/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "daemon/collect/intake.h"
#include "daemon/collect/link.h"
#include "daemon/collect/plan.h"
#include "daemon/collect/target.h"

#define STOP_TIMEOUT_NS (5 * NS_PER_SECOND)
#define FINAL_STOP_TIMEOUT_NS NS_PER_SECOND
/* Short sessions in quick succession have crashed runtimes. */
#define START_SPACING_NS (250 * NS_PER_MS)
/* How far a stop keeps from the first round of Meters, on either side. */
#define FIRST_ROUND_MARGIN_NS (300 * NS_PER_MS)
#define LONGEST_FINAL_WAIT_NS (NS_PER_SECOND + 2 * FIRST_ROUND_MARGIN_NS)

enum { FIRST_VERSION_THAT_SHARES_METERS = 8, FIRST_VERSION_THAT_MISCOUNTS_CLIENTS = 9 };
enum { MISSED_ROUNDS = 3, GRACE_SECONDS = 2, MAX_HELD_BYTES = 4 << 20 };

/* For all streams together. A real one holds a block of 100 KB at times, and a few KB of event types. */
enum { STREAM_MEMORY_BYTES = 32 << 20 };

enum session_role { STARTING, CURRENT, RETIRING, ROLE_COUNT };

struct session {
	struct target *target;
	struct plan plan;
	struct link *stream;
	struct link *stop;
	struct nettrace_reader *reader;
	uint64_t id;
	struct builder held;
	size_t charged; /* its part of the collector's stream_bytes */
	uint64_t lost;
	uint64_t latest_ticks;
	uint64_t taken_until[FEED_COUNT]; /* in ticks: the previous session delivered these events */
	bool has_begun;                   /* its stream's first byte has come */
	bool is_damaged;
	bool has_ended;                 /* its end mark has come */
	struct channel_call *last_stop; /* at shutdown */
};

struct tracing {
	struct session *sessions[ROLE_COUNT];
	struct intake intake;
	uint64_t next_start_ns;
	uint64_t meters_began_ns; /* the first event of the running collection; 0 before it */
	bool was_ignored;         /* the last start got no answer */
	bool is_silent;           /* the silence has been reported, and the next session answers it */
};

static void session_free(struct session **place)
{
	struct session *session = *place;
	if (!session)
		return;
	*place = NULL;
	session->target->collector->stream_bytes -= session->charged;
	link_close(&session->stream);
	link_close(&session->stop);
	nettrace_reader_free(session->reader);
	builder_fini(&session->held);
	plan_fini(&session->plan);
	target_wake(session->target, 0);
	free(session);
}

static unsigned interval_of(const struct plan *plan, enum feed feed)
{
	return feed == FEED_COUNTERS ? plan->counter_interval
	       : feed == FEED_METERS ? plan->meter_interval
	                             : 0;
}

static bool has_feed(const struct plan *plan, enum feed feed)
{
	return feed == FEED_GC ? plan->gc_events : interval_of(plan, feed) != 0;
}

static void on_event(void *context, const struct nettrace_event *event)
{
	struct session *session = context;
	struct target *target = session->target;
	target->collector->statistics.events++;
	if (event->timestamp > session->latest_ticks)
		session->latest_ticks = event->timestamp;
	enum feed feed = intake_feed_of(event->type);
	if (feed == FEED_COUNT || !has_feed(&session->plan, feed) ||
	    event->timestamp <= session->taken_until[feed])
		return;
	uint64_t frequency = nettrace_reader_trace(session->reader)->ticks_per_second;
	uint64_t time_ns = event->timestamp / frequency * NS_PER_SECOND +
	                   event->timestamp % frequency * NS_PER_SECOND / frequency -
	                   (uint64_t)target->stock.clock_offset_ns;
	if (feed == FEED_METERS && !target->tracing->meters_began_ns)
		target->tracing->meters_began_ns = series_moment(time_ns);
	intake_event(&target->tracing->intake, feed, event, time_ns);
}

/*
 * When the current session may be stopped. A stop waits for the Meters' thread under the lock that making an
 * EventSource takes, and that thread's first round makes some. If the two meet, the process can never exit.
 */
static uint64_t safe_moment_to_stop(const struct tracing *tracing)
{
	const struct session *current = tracing ? tracing->sessions[CURRENT] : NULL;
	if (!current || !tracing->meters_began_ns || !current->plan.meter_interval)
		return 0;
	uint64_t round_ns = tracing->meters_began_ns + current->plan.meter_interval * NS_PER_SECOND;
	return collect_now_ns() + FIRST_ROUND_MARGIN_NS < round_ns ? 0 : round_ns + FIRST_ROUND_MARGIN_NS;
}

/*
 * A runtime that waits to be resumed notes each session's id, and begins their streams when it starts. A stop
 * leaves the note, so the next session to get that id is begun twice, and the runtime crashes.
 */
static bool is_stoppable(const struct session *session)
{
	return session->has_begun && !session->has_ended;
}

static void on_stop_answered(void *owner, struct cursor payload)
{
	(void)payload;
	link_close(&((struct session *)owner)->stop);
}

static void on_stop_failed(void *owner, int error, const char *cause)
{
	(void)error;
	(void)cause;
	const struct session *session = owner;
	link_set_timeout(session->stream, 0);
}

static struct builder stop_message(const struct session *session)
{
	return link_message(IPC_STOP_TRACING, &session->id, sizeof(session->id));
}

/* The stream is read to its end meanwhile: a runtime does not answer the stop until it has written that. */
static void retire(struct tracing *tracing)
{
	static const struct link_type type = {.on_frame = on_stop_answered, .on_end = on_stop_failed};
	struct session *session = tracing->sessions[RETIRING] = tracing->sessions[CURRENT];
	tracing->sessions[CURRENT] = NULL;
	session->target->stock.had_sessions = false;
	link_set_timeout(session->stream, STOP_TIMEOUT_NS);
	link_open(&session->stop, session->target, &type, session, stop_message(session));
}

static void decode(struct session *session, const uint8_t *bytes, size_t size)
{
	struct target *target = session->target;
	struct tracing *tracing = target->tracing;
	bool had_header = nettrace_reader_trace(session->reader);
	enum nettrace_status status = nettrace_reader_feed(session->reader, bytes, size);
	/* A runtime that waits to be resumed sends no header, and is not expected to send counters. */
	if (!had_header && nettrace_reader_trace(session->reader) && session->plan.runtime_counters)
		tracing->intake.heard_ns[FEED_COUNTERS] = collect_now_ns();
	intake_count_lost(&tracing->intake, nettrace_reader_lost(session->reader) - session->lost);
	session->lost = nettrace_reader_lost(session->reader);
	if (!tracing->intake.is_in_meter_round)
		target_publish(target);

	/* Ids are reused, so a stop that has not gone out yet must not follow the end of the stream. */
	if (status == NETTRACE_ENDED && !session->has_ended) {
		session->has_ended = true;
		link_close(&session->stop);
		if (session->stream)
			link_set_timeout(session->stream, STOP_TIMEOUT_NS);
	}
	if (status != NETTRACE_FAILED || session->is_damaged)
		return;
	session->is_damaged = true;
	target->collector->statistics.stream_errors++;
	target_fail(target, false, "its event stream is unreadable", nettrace_reader_error(session->reader));
	target_settle(target);
}

static void charge(struct session *session)
{
	size_t bytes = nettrace_reader_held(session->reader) + session->held.capacity;
	session->target->collector->stream_bytes += bytes - session->charged;
	session->charged = bytes;
}

static struct session *largest_session(const struct collector *collector)
{
	struct session *largest = NULL;
	for (const struct target *target = collector->targets; target; target = target->hh.next) {
		for (enum session_role role = 0; target->tracing && role < ROLE_COUNT; role++) {
			struct session *session = target->tracing->sessions[role];
			if (session && (!largest || session->charged > largest->charged))
				largest = session;
		}
	}
	return largest;
}

/* The largest goes, whichever has just grown. Like a damaged one, it is drained and stopped properly. */
static void keep_within_memory(struct collector *collector)
{
	for (struct session *largest;
	     collector->stream_bytes > STREAM_MEMORY_BYTES && (largest = largest_session(collector));) {
		collector->statistics.streams_shed++;
		nettrace_reader_give_up(largest->reader,
		                        "it holds the most of the 32 MiB that all streams share");
		builder_fini(&largest->held);
		charge(largest);
		decode(largest, NULL, 0);
	}
}

static void finish_retiring(struct tracing *tracing)
{
	const struct session *old = tracing->sessions[RETIRING];
	struct session *current = tracing->sessions[CURRENT];
	for (enum feed feed = 0; current && feed < FEED_COUNT; feed++)
		if (has_feed(&old->plan, feed) && !old->is_damaged)
			current->taken_until[feed] = old->latest_ticks;
	session_free(&tracing->sessions[RETIRING]);
	if (current) {
		decode(current, current->held.data, current->held.size);
		builder_fini(&current->held);
		charge(current);
	}
}

static void on_bytes(void *owner, const uint8_t *bytes, size_t size)
{
	struct session *session = owner;
	struct tracing *tracing = session->target->tracing;
	if (!session->has_begun)
		target_wake(session->target, 0);
	session->has_begun = true;
	if (!tracing->sessions[RETIRING] || session == tracing->sessions[RETIRING] || session->is_damaged)
		decode(session, bytes, size);
	else
		builder_bytes(&session->held, bytes, size);
	if (session->held.size > MAX_HELD_BYTES)
		finish_retiring(tracing);
	charge(session);
	keep_within_memory(session->target->collector);
}

static void on_end(void *owner, int error, const char *cause)
{
	struct session *session = owner;
	struct target *target = session->target;
	struct tracing *tracing = target->tracing;
	if (session == tracing->sessions[RETIRING]) {
		finish_retiring(tracing);
	} else if (session == tracing->sessions[STARTING]) {
		target->collector->statistics.stream_errors++;
		target_fail(target, !tracing->sessions[CURRENT], "cannot start an event session",
		            error == EREMOTEIO ? "the runtime refused it, as it does when it has 64 already"
		                               : cause);
		session_free(&tracing->sessions[STARTING]);
		/* Starts would pile up in its backlog and run all at once, so it must answer something
		 * harmless first. */
		tracing->was_ignored = error == ETIMEDOUT;
		if (tracing->was_ignored)
			target->is_identified = false;
	} else {
		if (tracing->sessions[RETIRING])
			finish_retiring(tracing);
		if (!session->is_damaged)
			target_fail(target, false, "its event stream has ended",
			            session->has_ended ? "the runtime stopped the session"
			                               : "it was cut short");
		session_free(&tracing->sessions[CURRENT]);
	}
	if (!tracing->sessions[CURRENT])
		target_settle(target);
}

static void on_started(void *owner, struct cursor payload)
{
	struct session *session = owner;
	struct tracing *tracing = session->target->tracing;
	session->id = cursor_u64(&payload);
	session->target->collector->statistics.sessions_started++;
	if (tracing->sessions[CURRENT] && tracing->sessions[CURRENT]->has_ended)
		session_free(&tracing->sessions[CURRENT]);
	if (!tracing->sessions[CURRENT] || !tracing->sessions[CURRENT]->plan.meter_interval)
		tracing->meters_began_ns = 0;
	if (tracing->sessions[CURRENT])
		retire(tracing);
	tracing->sessions[CURRENT] = session;
	tracing->sessions[STARTING] = NULL;
	tracing->is_silent = tracing->intake.is_in_meter_round = false;
	intake_begin(&tracing->intake, &session->plan);
}

/* Takes the plan. */
static void start(struct target *target, struct plan *plan)
{
	static const struct link_type type = {
	        .is_stream = true, .on_frame = on_started, .on_bytes = on_bytes, .on_end = on_end};
	struct tracing *tracing = target->tracing;
	struct session *session = tracing->sessions[STARTING] = collect_zeroed(sizeof(*session));
	session->target = target;
	session->plan = *plan;
	*plan = (struct plan){0};
	session->reader = collect_allocated(nettrace_reader_new(on_event, session));
	uint64_t now = collect_now_ns();
	tracing->next_start_ns = now + START_SPACING_NS;
	/*
	 * Of two clients with one id, the first to leave would stop both. A runtime that had a session during
	 * its start-up counts each leaving twice. An empty id turns counting off: the Meters run while any
	 * session does.
	 */
	*tracing->intake.client_id = '\0';
	if (target->major_version < FIRST_VERSION_THAT_MISCOUNTS_CLIENTS)
		snprintf(tracing->intake.client_id, sizeof(tracing->intake.client_id), "pitchpipe-%d-%llx",
		         (int)getpid(), (unsigned long long)now);
	link_open(&session->stream, target, &type, session,
	          plan_message(&session->plan, tracing->intake.client_id));
}

/* Another client can silence the counters for everybody, and only a new attach starts them again. */
static bool has_fallen_silent(struct target *target, const struct plan *plan)
{
	const struct intake *intake = &target->tracing->intake;
	uint64_t now = collect_now_ns();
	bool silent = false;
	for (enum feed feed = 0; feed < FEED_COUNT; feed++) {
		uint64_t interval = interval_of(plan, feed);
		if (!interval)
			continue;
		if (feed == FEED_METERS && intake->meter_seconds > (double)interval)
			interval = (uint64_t)intake->meter_seconds;
		uint64_t patience = (MISSED_ROUNDS * interval + GRACE_SECONDS) * NS_PER_SECOND;
		silent |= intake->heard_ns[feed] && now - intake->heard_ns[feed] > patience;
		target_wake(target, interval * NS_PER_SECOND);
	}
	if (silent && !target->tracing->is_silent) {
		target->collector->statistics.stream_errors++;
		target_fail(target, false, "its counters have stopped",
		            "it is paused, or another client turned them off");
	}
	return target->tracing->is_silent = silent;
}

/* A running interval or Metrics collection changes only when its last client has left. */
static bool can_overlap(const struct target *target, const struct plan *old, const struct plan *new)
{
	if (old->counter_interval && new->counter_interval > old->counter_interval)
		return false;
	return !old->meter_interval || !new->meter_interval ||
	       (target->major_version >= FIRST_VERSION_THAT_SHARES_METERS &&
	        old->meter_interval == new->meter_interval && old->max_histograms == new->max_histograms &&
	        old->max_time_series == new->max_time_series && !target->tracing->intake.is_refused);
}

/*
 * A killed collector's session ends only when the runtime next writes to it, and one for GC events may stay
 * silent while restarts add more. Any stop writes to every session, so ours is replaced once.
 */
static bool must_sweep(const struct target *target, const struct plan *plan)
{
	return target->stock.had_sessions && plan->gc_events && can_overlap(target, plan, plan);
}

static void follow(struct target *target, struct plan *plan)
{
	struct tracing *tracing = target->tracing;
	const struct session *current = tracing->sessions[CURRENT];
	if (tracing->sessions[STARTING] || tracing->sessions[RETIRING] || (current && !is_stoppable(current)))
		return;
	intake_drop_unwanted(&tracing->intake, plan);
	if (!target_has_come(target, safe_moment_to_stop(tracing)))
		return;
	if (current && (current->is_damaged || plan_is_empty(plan))) {
		retire(tracing);
		return;
	}
	if (plan_is_empty(plan) || (current && plan_equals(&current->plan, plan) &&
	                            !has_fallen_silent(target, plan) && !must_sweep(target, plan)))
		return;
	if ((tracing->was_ignored && !target->is_identified) || !target_may_retry(target) ||
	    !target_has_come(target, tracing->next_start_ns))
		return;
	if (current && !can_overlap(target, &current->plan, plan))
		retire(tracing);
	else
		start(target, plan);
}

void session_advance(struct target *target)
{
	struct plan plan;
	plan_make(&plan, target, target->tracing && target->tracing->intake.must_adopt_settings);
	if (!target->tracing && !plan_is_empty(&plan)) {
		target->tracing = collect_zeroed(sizeof(*target->tracing));
		target->tracing->intake.target = target;
	}
	if (target->tracing)
		follow(target, &plan);
	if (target->tracing && plan_is_empty(&plan) && target->is_identified)
		target_review_reach(target);
	plan_fini(&plan);
}

void session_free_all(struct target *target)
{
	if (!target->tracing)
		return;
	for (enum session_role role = 0; role < ROLE_COUNT; role++)
		session_free(&target->tracing->sessions[role]);
	intake_fini(&target->tracing->intake);
	free(target->tracing);
	target->tracing = NULL;
}

/* Reads and discards until every connection has ended, or the time is up, and closes them. */
static void drain(struct collector *collector, struct pollfd *connections, size_t count)
{
	uint64_t deadline = collect_now_ns() + FINAL_STOP_TIMEOUT_NS;
	for (uint64_t now; count && (now = collect_now_ns()) < deadline;) {
		poll(connections, count, (int)((deadline - now) / NS_PER_MS) + 1);
		for (size_t i = count; i-- > 0;) {
			if (connections[i].revents &&
			    read(connections[i].fd, collector->input, sizeof(collector->input)) <= 0) {
				close(connections[i].fd);
				connections[i] = connections[--count];
			}
		}
	}
	while (count)
		close(connections[--count].fd);
}

static void keep_for_draining(struct builder *connections, int fd)
{
	if (fd >= 0)
		builder_bytes(connections, &(struct pollfd){fd, POLLIN, 0}, sizeof(struct pollfd));
}

static void on_last_stop_sent(void *connections, const void *reply, int fd)
{
	(void)reply;
	keep_for_draining(connections, fd);
}

static void send_last_stop(struct session *session, bool is_retiring, struct builder *connections,
                           uint64_t deadline)
{
	struct target *target = session->target;
	bool is_unsent = !is_retiring || (session->stop && !link_is_sent(session->stop));
	if (!is_unsent)
		return;
	link_close(&session->stop);
	struct builder message = stop_message(session);
	collector_call(target->collector, &session->last_stop,
	               (struct host_call){HOST_SEND_COMMAND, .process = target_key(target),
	                                  .message = &message, .deadline_ns = deadline,
	                                  .on_answer = on_last_stop_sent, .context = connections});
	builder_fini(&message);
}

static void await_last_stop(struct session *session, bool is_retiring, struct builder *connections,
                            uint64_t deadline)
{
	size_t before = connections->size;
	channel_wait(&session->last_stop, deadline);
	channel_cancel(&session->last_stop);
	if (is_retiring || connections->size > before)
		keep_for_draining(connections, fcntl(link_descriptor(session->stream), F_DUPFD_CLOEXEC, 0));
}

static void await_safe_moment(const struct collector *collector)
{
	for (uint64_t limit = collect_now_ns() + LONGEST_FINAL_WAIT_NS;;) {
		uint64_t until = 0, now = collect_now_ns();
		for (const struct target *target = collector->targets; target; target = target->hh.next)
			until = MAX(until, safe_moment_to_stop(target->tracing));
		if (until <= now || now >= limit)
			return;
		poll(NULL, 0, (int)((until - now) / NS_PER_MS) + 1);
	}
}

void session_stop_all(struct collector *collector)
{
	await_safe_moment(collector);
	/* All stops are on their way before any is waited for, so that one that hangs keeps back no other. */
	static void (*const steps[])(struct session *, bool, struct builder *, uint64_t) = {send_last_stop,
	                                                                                    await_last_stop};
	struct builder connections = {0};
	uint64_t deadline = collect_now_ns() + FINAL_STOP_TIMEOUT_NS;
	for (size_t step = 0; step < LENGTH_OF(steps); step++) {
		for (const struct target *target = collector->targets; target; target = target->hh.next) {
			for (enum session_role role = CURRENT; target->tracing && role < ROLE_COUNT; role++) {
				struct session *session = target->tracing->sessions[role];
				if (session && is_stoppable(session))
					steps[step](session, role == RETIRING, &connections, deadline);
			}
		}
	}
	drain(collector, (struct pollfd *)connections.data, connections.size / sizeof(struct pollfd));
	builder_fini(&connections);
}
