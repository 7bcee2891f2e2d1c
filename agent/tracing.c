#include "agent/tracing.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "agent/event_queue.h"
#include "agent/jobs.h"
#include "agent/method_events.h"
#include "agent/runtime.h"
#include "agent/self.h"
#include "agent/trace_request.h"

enum { METHOD_RUNDOWN_VERBOSE = 144, METHOD_EVENT_VERSION = 1 };
/* Tools ask for 256 MB, which a stalled one would make the host pay. */
enum { BUFFER_MB_MAX = 4 };

struct session {
	uint64_t id;
	struct trace_request wanted;
	struct nettrace_writer writer;
	uint32_t rundown_declaration;
	uint32_t method_declarations[2]; /* by is_load */
	bool has_joined_queue;
};

static void free_session(void *argument)
{
	struct session *session = argument;
	if (session->has_joined_queue)
		event_queue_leave();
	trace_request_fini(&session->wanted);
	nettrace_writer_fini(&session->writer);
	free(session);
}

static uint64_t next_round(const struct session *session)
{
	uint64_t next = NEVER;
	for (const struct counter_feed *feed = session->wanted.feeds; feed; feed = feed->next)
		if (feed->due < next)
			next = feed->due;
	return next;
}

static void drop(struct session *session, uint32_t events)
{
	nettrace_writer_drop(&session->writer, events);
	reading_count(COUNTER_EVENTS_LOST, events);
}

static bool has_room(const struct connection *connection)
{
	const struct session *session = connection->stream;
	return connection_backlog(connection) < (size_t)MIN(session->wanted.buffer_mb, BUFFER_MB_MAX) << 20;
}

static uint32_t declare_method_event(struct session *session, const char *provider, uint32_t id)
{
	struct nettrace_declaration declaration = {.provider = provider,
	                                           .name = "",
	                                           .id = id,
	                                           .version = METHOD_EVENT_VERSION,
	                                           .level = LEVEL_INFORMATIONAL,
	                                           .keywords = KEYWORD_JIT};
	return nettrace_writer_declare(&session->writer, &declaration);
}

/* The buffer's size does not apply: the list is written at once, so the fastest reader would lose part. */
static void write_rundown_event(void *context, const struct builder *payload)
{
	struct session *session = context;
	if (payload->failed)
		drop(session, 1);
	else
		nettrace_writer_event(&session->writer, session->rundown_declaration, clock_ns(),
		                      session->writer.writing_thread, payload->data, payload->size);
}

static bool has_rundown(const struct session *session)
{
	return session->wanted.wants_rundown && bridge_has_runtime();
}

static void write_end(void *argument, struct builder *out)
{
	struct session *session = argument;
	session->writer.out = out;
	if (has_rundown(session)) {
		session->rundown_declaration =
		        declare_method_event(session, CLR_PROVIDER "Rundown", METHOD_RUNDOWN_VERBOSE);
		method_events_replay(write_rundown_event, session);
	}
	nettrace_writer_end(&session->writer);
}

static void tick(struct connection *connection, uint64_t now)
{
	struct session *session = connection->stream;
	for (struct counter_feed *feed = session->wanted.feeds; feed; feed = feed->next) {
		if (feed->due > now)
			continue;
		feed->due = next_period(feed->due, feed->interval_ms * MILLISECOND, now);
		/* The next round that is written covers the time of those that are not. */
		if (has_room(connection))
			counter_feed_write(feed, &session->writer);
		else
			drop(session, 1);
	}
	nettrace_writer_flush(&session->writer);
	connection->due = next_round(session);
}

static void finish(struct connection *connection)
{
	struct session *session = connection->stream;
	for (struct counter_feed *feed = session->wanted.feeds; feed; feed = feed->next)
		counter_feed_write(feed, &session->writer);
	write_end(session, &connection->out);
}

static void release(struct connection *connection)
{
	free_session(connection->stream);
}

static const struct stream_ops session_ops = {tick, finish, release};

static struct session *session_of(const struct connection *connection)
{
	return connection->state == CONNECTION_STREAMING && connection->ops == &session_ops
	               ? connection->stream
	               : NULL;
}

static void write_code_events(struct connection *connection, struct session *session, struct cursor events)
{
	while (events.left) {
		struct queued_event event;
		memcpy(&event, cursor_take(&events, sizeof(event)), sizeof(event));
		const uint8_t *payload = cursor_take(&events, event.size);
		if (!session->wanted.wants_method_event[event.is_load])
			continue;
		if (has_room(connection))
			nettrace_writer_event(&session->writer, session->method_declarations[event.is_load],
			                      event.monotonic_ns, event.thread, payload, event.size);
		else
			drop(session, 1);
	}
	nettrace_writer_flush(&session->writer);
}

uint64_t tracing_deliver_code_events(struct server *server, uint64_t now)
{
	/* Events go out in order of time, so those that wait must precede a round of counters. */
	for (size_t i = 0; i < server->connection_count; i++)
		if (session_of(server->connections[i]) && server->connections[i]->due <= now)
			now = NEVER;
	struct builder events;
	uint32_t dropped;
	uint64_t next = event_queue_take(now, &events, &dropped);
	for (size_t i = 0; i < server->connection_count; i++) {
		struct session *session = session_of(server->connections[i]);
		if (session && session->has_joined_queue) {
			write_code_events(server->connections[i], session,
			                  cursor_over(events.data, events.size));
			drop(session, dropped);
		}
	}
	builder_fini(&events);
	return next;
}

static void reply_with_id(struct builder *reply, uint64_t id)
{
	size_t start = ipc_begin(reply, IPC_OK);
	builder_u64(reply, id);
	ipc_end(reply, start);
}

static void begin_method_events(struct session *session)
{
	session->method_declarations[true] = declare_method_event(session, CLR_PROVIDER, METHOD_LOAD_VERBOSE);
	session->method_declarations[false] =
	        declare_method_event(session, CLR_PROVIDER, METHOD_UNLOAD_VERBOSE);
	event_queue_join();
	session->has_joined_queue = true;
}

void tracing_collect(struct request *request)
{
	/* Never reused, so that a late StopTracing cannot end another client's session. */
	static uint64_t last_id;
	struct session *session =
	        server_has_room_for_stream(request->server) ? calloc(1, sizeof(*session)) : NULL;
	uint32_t error = session ? trace_request_read(&session->wanted, request->command, request->payload)
	                         : IPC_E_FAILED;
	if (error) {
		if (session)
			free_session(session);
		request_refuse(request, error, NULL);
		return;
	}
	/* What is queued happened before this session. */
	tracing_deliver_code_events(request->server, NEVER);
	session->id = ++last_id;
	reply_with_id(request->reply, session->id);
	struct nettrace_origin origin = {.monotonic_ns = clock_ns(),
	                                 .unix_ns = clock_read_ns(CLOCK_REALTIME),
	                                 .pid = (uint32_t)getpid(),
	                                 .cpus = self_cpus(),
	                                 .writing_thread = (uint32_t)gettid()};
	nettrace_writer_init(&session->writer, request->reply, &origin);
	if (session->wanted.wants_method_event[true] || session->wanted.wants_method_event[false])
		begin_method_events(session);
	connection_begin_stream(request->connection, &session_ops, session, next_round(session));
}

/* A rundown waits for any pitch cycle and takes time for each method, which must not delay other clients. */
static void stop_session(struct connection *connection, struct session *session)
{
	struct job_spec job = {
	        .run = write_end, .argument = session, .release = free_session, .ends_stream = true};
	if (has_rundown(session) && job_start(connection, &job))
		return;
	write_end(session, &connection->out);
	connection_end_stream(connection);
}

void tracing_stop(struct request *request)
{
	uint64_t id = cursor_u64(&request->payload);
	if (request->payload.failed) {
		request_refuse(request, IPC_E_BAD_ENCODING, NULL);
		return;
	}
	tracing_deliver_code_events(request->server, NEVER);
	for (size_t i = 0; i < request->server->connection_count; i++) {
		struct connection *connection = request->server->connections[i];
		struct session *session = session_of(connection);
		if (session && session->id == id)
			stop_session(connection, session);
	}
	reply_with_id(request->reply, id);
}
