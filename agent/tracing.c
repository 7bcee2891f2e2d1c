#include "agent/tracing.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/event_counters.h"
#include "agent/event_queue.h"
#include "agent/method_events.h"
#include "agent/runtime.h"
#include "agent/self.h"

#define CLR_PROVIDER "Microsoft-Windows-DotNETRuntime"

enum { FORMAT_NETTRACE = 1, KEYWORD_JIT = 0x10, LEVEL_ALWAYS = 0, LEVEL_INFORMATIONAL = 4 };
enum {
	METHOD_LOAD_VERBOSE = 143,
	METHOD_UNLOAD_VERBOSE = 144,
	METHOD_RUNDOWN_VERBOSE = 144,
	METHOD_EVENT_VERSION = 1
};
/* Tools ask for 256 MB, which a stalled one would make the host pay. */
enum { BUFFER_MB_MAX = 4, FEEDS_MAX = 64 };

struct session {
	uint64_t id;
	size_t backlog_limit;
	struct nettrace_writer writer;
	struct counter_feed *feeds;
	size_t feed_count;
	bool wants_methods;
	bool wants_rundown; /* a list of the code held at the end, by which tools name what was compiled
	                       earlier */
	uint32_t rundown_declaration;
	uint32_t method_declarations[2]; /* by is_load */
};

static void free_session(struct session *session)
{
	while (session->feeds) {
		struct counter_feed *feed = session->feeds;
		session->feeds = feed->next;
		free(feed);
	}
	nettrace_writer_fini(&session->writer);
	free(session);
}

static uint64_t next_round(const struct session *session)
{
	uint64_t next = NEVER;
	for (const struct counter_feed *feed = session->feeds; feed; feed = feed->next)
		if (feed->due < next)
			next = feed->due;
	return next;
}

static void drop(struct session *session, uint32_t events)
{
	nettrace_writer_drop(&session->writer, events);
	reading_count_lost(events);
}

static bool has_room(const struct connection *connection)
{
	const struct session *session = connection->stream;
	return connection_backlog(connection) < session->backlog_limit;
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

static void write_rundown_event(void *context, const struct builder *payload)
{
	struct connection *connection = context;
	struct session *session = connection->stream;
	if (has_room(connection) && !payload->failed)
		nettrace_writer_event(&session->writer, session->rundown_declaration, clock_ns(),
		                      session->writer.writing_thread, payload->data, payload->size);
	else
		drop(session, 1);
}

static void write_end(struct connection *connection)
{
	struct session *session = connection->stream;
	if (session->wants_rundown && bridge_has_runtime()) {
		session->rundown_declaration =
		        declare_method_event(session, CLR_PROVIDER "Rundown", METHOD_RUNDOWN_VERBOSE);
		method_events_replay(write_rundown_event, connection);
	}
	nettrace_writer_end(&session->writer);
}

static void tick(struct connection *connection, uint64_t now)
{
	struct session *session = connection->stream;
	for (struct counter_feed *feed = session->feeds; feed; feed = feed->next) {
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
	for (struct counter_feed *feed = session->feeds; feed; feed = feed->next)
		counter_feed_write(feed, &session->writer);
	write_end(connection);
}

static void release(struct connection *connection)
{
	struct session *session = connection->stream;
	if (session->wants_methods)
		event_queue_leave();
	free_session(session);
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
		if (session && session->wants_methods) {
			write_code_events(server->connections[i], session,
			                  cursor_over(events.data, events.size));
			drop(session, dropped);
		}
	}
	builder_fini(&events);
	return next;
}

/* Returns an error code, or 0. */
static uint32_t add_feed(struct session *session, const char *provider, const char *arguments)
{
	uint32_t interval_ms = counter_feed_interval(arguments);
	if (!interval_ms || strlen(provider) >= HOST_NAME_SIZE)
		return 0;
	for (const struct counter_feed *feed = session->feeds; feed; feed = feed->next)
		if (strcasecmp(feed->provider, provider) == 0)
			return 0;
	struct counter_feed *feed =
	        ++session->feed_count > FEEDS_MAX ? NULL : counter_feed_new(provider, interval_ms);
	if (!feed)
		return IPC_E_FAILED;
	feed->next = session->feeds;
	session->feeds = feed;
	return 0;
}

/* u64 keywords, u32 level, name, arguments. A provider that we do not have is accepted, and stays silent. */
static uint32_t read_provider(struct session *session, struct cursor *in)
{
	uint64_t keywords = cursor_u64(in);
	uint32_t level = cursor_u32(in);
	char *name = ipc_read_string(in);
	char *arguments = ipc_read_string(in);
	uint32_t error = name && arguments ? add_feed(session, name, arguments) : IPC_E_BAD_ENCODING;
	if (!error && strcasecmp(name, CLR_PROVIDER) == 0 && (keywords & KEYWORD_JIT) &&
	    (level == LEVEL_ALWAYS || level >= LEVEL_INFORMATIONAL))
		session->wants_methods = true;
	free(name);
	free(arguments);
	return error;
}

/* u32 buffer size in MB, u32 format, in version 2 a byte that asks for rundown, u32 count, providers. */
static uint32_t read_session(struct session *session, struct request *request)
{
	struct cursor *in = &request->payload;
	uint32_t buffer_mb = cursor_u32(in);
	uint32_t format = cursor_u32(in);
	session->wants_rundown = request->command == IPC_COLLECT_TRACING || cursor_u8(in);
	uint32_t providers = cursor_u32(in);
	if (in->failed)
		return IPC_E_BAD_ENCODING;
	if (format != FORMAT_NETTRACE)
		return IPC_E_NOT_SUPPORTED;
	if (!buffer_mb || !providers)
		return IPC_E_BAD_ARGUMENT;
	session->backlog_limit = (size_t)(buffer_mb < BUFFER_MB_MAX ? buffer_mb : BUFFER_MB_MAX) << 20;
	uint32_t error = 0;
	for (; providers && !error; providers--)
		error = read_provider(session, in);
	return error;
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
}

void tracing_collect(struct request *request)
{
	/* Never reused, so that a late StopTracing cannot end another client's session. */
	static uint64_t last_id;
	struct session *session =
	        server_has_room_for_stream(request->server) ? calloc(1, sizeof(*session)) : NULL;
	uint32_t error = session ? read_session(session, request) : IPC_E_FAILED;
	if (error) {
		if (session)
			free_session(session);
		ipc_write_error(request->reply, error, NULL);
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
	if (session->wants_methods)
		begin_method_events(session);
	connection_begin_stream(request->connection, &session_ops, session, next_round(session));
}

void tracing_stop(struct request *request)
{
	uint64_t id = cursor_u64(&request->payload);
	if (request->payload.failed) {
		ipc_write_error(request->reply, IPC_E_BAD_ENCODING, NULL);
		return;
	}
	tracing_deliver_code_events(request->server, NEVER);
	for (size_t i = 0; i < request->server->connection_count; i++) {
		struct connection *connection = request->server->connections[i];
		struct session *session = session_of(connection);
		if (session && session->id == id) {
			write_end(connection);
			connection_end_stream(connection);
		}
	}
	reply_with_id(request->reply, id);
}
