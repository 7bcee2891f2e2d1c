/*
 * Whatever clients send to the agent, and whichever allocation fails, each gets whole frames and whole
 * traces, or else a counter moves. The input is a u16 that says which allocation fails (0 for none), then
 * records.
 */
#include <errno.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/commands.h"
#include "agent/event_queue.h"
#include "agent/jobs.h"
#include "agent/self.h"
#include "agent/trace_request.h"
#include "agent/tracing.h"
#include "proto/nettrace_reader.h"
#include "proto/pitchpipe.pb-c.h"
#include "tests/fuzz/records.h"

enum { CLIENTS = 8, ALLOCATIONS_TRIED = 300 };

static struct server server;
static struct client {
	int fd;
	uint16_t command;
	struct builder received;
} clients[CLIENTS];
static size_t events_read;

/* The program is linked with --wrap for these three. Jobs allocate on their own threads. */
static _Atomic int allocations_left;
static _Thread_local bool is_harness;

static bool allocation_fails(void)
{
	if (is_harness || --allocations_left != 0)
		return false;
	errno = ENOMEM;
	return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses) */
#define FALLIBLE(name, parameters, arguments)                               \
	void *__real_##name parameters;                                     \
	void *__wrap_##name parameters;                                     \
	void *__wrap_##name parameters                                      \
	{                                                                   \
		return allocation_fails() ? NULL : __real_##name arguments; \
	}
FALLIBLE(malloc, (size_t size), (size))
FALLIBLE(calloc, (size_t count, size_t size), (count, size))
FALLIBLE(realloc, (void *old, size_t size), (old, size))
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

static void take_output(size_t index)
{
	struct connection *connection = server.connections[index];
	ssize_t got;
	do {
		connection_send(connection);
		uint8_t bytes[1 << 16];
		got = read(clients[index].fd, bytes, sizeof(bytes));
		is_harness = true;
		builder_bytes(&clients[index].received, bytes, got < 0 ? 0 : (size_t)got);
		is_harness = false;
	} while (got > 0);
}

/* Session ids are never reused, so a one-byte StopTracing stands for that client's. */
static void write_request(struct record record, struct builder *out)
{
	struct ipc_frame reply;
	if (record.command == IPC_STOP_TRACING && record.payload.left == 1) {
		const struct builder *received = &clients[*record.payload.at % CLIENTS].received;
		if (ipc_parse(received->data, received->size, &reply) == IPC_PARSE_OK)
			record.payload = reply.payload;
	}
	record_write(&record, record.command, out);
}

static void serve_client(const struct record *record)
{
	int ends[2];
	struct builder bytes = {0};
	is_harness = true;
	write_request(*record, &bytes);
	FUZZ_REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
	FUZZ_REQUIRE(!bytes.size || write(ends[0], bytes.data, bytes.size) == (ssize_t)bytes.size);
	builder_fini(&bytes);
	size_t index = server.connection_count++;
	struct connection *connection = server.connections[index] = connection_new(ends[1], NULL);
	clients[index].fd = ends[0];
	is_harness = false;

	struct ipc_frame request;
	if (connection_receive(connection, &request)) {
		clients[index].command = request.command;
		commands_dispatch(&server, connection, &request);
		connection_answered(connection);
	}
	take_output(index);
}

static bool has_job(const struct connection *connection)
{
	return connection->state == CONNECTION_STREAMING && !connection->ops->tick;
}

/* As if the time for each stream's next round had come, and a method had been compiled. */
static void run_round(void)
{
	if (event_queue_is_wanted())
		event_queue_post(true, &(struct builder){.data = (uint8_t[8]){0}, .size = 8});
	tracing_deliver_code_events(&server, NEVER);
	for (size_t i = 0; i < server.connection_count; i++) {
		struct connection *connection = server.connections[i];
		for (; has_job(connection); sched_yield())
			jobs_deliver(&server);
		if (connection->state == CONNECTION_STREAMING && connection->due != NEVER)
			connection->ops->tick(connection, connection->due);
		take_output(i);
	}
}

static void on_event(void *context, const struct nettrace_event *event)
{
	(void)context;
	FUZZ_REQUIRE(nettrace_event_visit(event, NULL, NULL));
	events_read++;
}

static bool is_whole(const struct client *client)
{
	struct cursor in = cursor_over(client->received.data, client->received.size);
	struct ipc_frame frame;
	do {
		if (ipc_parse(in.at, in.left, &frame) != IPC_PARSE_OK)
			return false;
		FUZZ_REQUIRE(frame.command == IPC_OK || frame.command == IPC_ERROR);
		cursor_take(&in, frame.size);
	} while (in.left && client->command >> 8 == IPC_SET_AGENT);
	if (frame.command != IPC_OK || client->command < IPC_COLLECT_TRACING ||
	    client->command > IPC_COLLECT_TRACING5)
		return !in.left;
	struct nettrace_reader *reader = nettrace_reader_new(on_event, NULL);
	enum nettrace_status status = nettrace_reader_feed(reader, in.at, in.left);
	nettrace_reader_free(reader);
	FUZZ_REQUIRE(status != NETTRACE_FAILED);
	return status == NETTRACE_ENDED;
}

static double clients_dropped(void)
{
	double count;
	FUZZ_REQUIRE(pitchpipe_read_counter("clients-dropped-count", &count) == PITCHPIPE_OK);
	return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor in = cursor_over(data, size);
	double dropped = clients_dropped();
	int failing = cursor_u16(&in);
	server = (struct server){.listener = LISTENER_CLOSED, .name = "fuzzed"};
	allocations_left = failing;
	for (struct record record; server.connection_count < CLIENTS && record_next(&in, &record);
	     run_round())
		serve_client(&record);
	for (size_t i = 0; i < server.connection_count; i++) {
		if (server.connections[i]->state == CONNECTION_STREAMING) {
			server.connections[i]->ops->finish(server.connections[i]);
			connection_end_stream(server.connections[i]);
			take_output(i);
		}
	}
	allocations_left = 0;
	for (size_t i = 0; i < server.connection_count; i++) {
		bool has_asked = server.connections[i]->state != CONNECTION_READING;
		FUZZ_REQUIRE(!has_asked || is_whole(&clients[i]) || (failing && clients_dropped() > dropped));
		connection_free(server.connections[i]);
		close(clients[i].fd);
		builder_fini(&clients[i].received);
		clients[i] = (struct client){0};
	}
	return 0;
}

static struct builder tracing_payload(uint16_t command)
{
	static const char *const providers[][2] = {{RUNTIME_PROVIDER, "EventCounterIntervalSec=0.5"},
	                                           {"Host", "a=\"b;c\";EventCounterIntervalSec=\"1,5\""},
	                                           {CLR_PROVIDER, ""}};
	struct builder out = {0};
	if (command == IPC_COLLECT_TRACING5)
		builder_u32(&out, 0);
	builder_u32(&out, 256);
	builder_u32(&out, 1);
	if (command >= IPC_COLLECT_TRACING4)
		builder_u64(&out, KEYWORD_JIT);
	else if (command >= IPC_COLLECT_TRACING2)
		builder_u8(&out, true);
	if (command >= IPC_COLLECT_TRACING3)
		builder_u8(&out, true);
	builder_u32(&out, 3);
	for (size_t i = 0; i < 3; i++) {
		builder_u64(&out, KEYWORD_JIT);
		builder_u32(&out, LEVEL_INFORMATIONAL);
		ipc_write_string(&out, providers[i][0]);
		ipc_write_string(&out, providers[i][1]);
		if (command == IPC_COLLECT_TRACING5)
			builder_bytes(&out, (uint8_t[]){false, 1, 0, 0, 0, METHOD_UNLOAD_VERBOSE, 0, 0, 0},
			              9);
	}
	return out;
}

/* The seed runs once for each of its allocations, with that one failing. */
static void seed_with_failures(struct builder *seed)
{
	for (uint16_t failing = ALLOCATIONS_TRIED; failing != UINT16_MAX; failing--) {
		builder_patch(seed, 0, &failing, sizeof(failing));
		LLVMFuzzerTestOneInput(seed->data, seed->size);
	}
	seed_and_clear(seed);
	builder_u16(seed, 0);
}

static void start_host(void)
{
	struct pitchpipe_counter *counter;
	struct pitchpipe_assembly *corlib;
	struct pitchpipe_method *method;
	FUZZ_REQUIRE(
	        !pitchpipe_counter_create(
	                &(struct pitchpipe_counter_spec){"Host", "a", PITCHPIPE_TOTAL, "B", NULL},
	                &counter) &&
	        !pitchpipe_start_runtime() &&
	        !pitchpipe_load_file(CLASS_LIBRARY_DIR "/mscorlib.dll", &corlib) &&
	        !pitchpipe_find_method(corlib, "System.Math", "Abs(Int32)", &method) &&
	        !pitchpipe_call(method, &(struct pitchpipe_value){PITCHPIPE_INTEGER, .integer = 1}, 1, NULL));
}

int fuzz_start(void)
{
	start_host();
	struct builder seed = {0};
	builder_u16(&seed, 0);
	for (int command = IPC_COLLECT_TRACING; command <= IPC_COLLECT_TRACING5; command++) {
		record_add(&seed, (uint16_t)command, RECORD_FRAMED, tracing_payload((uint16_t)command));
		if (command % 2)
			record_add(&seed, IPC_STOP_TRACING, RECORD_FRAMED,
			           (struct builder){.data = calloc(1, 1), .size = 1});
		if (command <= IPC_COLLECT_TRACING2) {
			seed_with_failures(&seed);
		} else {
			seed_and_clear(&seed);
			builder_u16(&seed, 0);
		}
	}
	FUZZ_REQUIRE(events_read);

	static const uint16_t plain[] = {IPC_PROCESS_INFO, IPC_PROCESS_INFO3, IPC_RESUME_RUNTIME,
	                                 IPC_DESCRIBE,     IPC_LIST_METHODS,  IPC_PROFILE};
	for (size_t i = 0; i < sizeof(plain) / sizeof(*plain); i++)
		record_add(&seed, plain[i], RECORD_FRAMED, (struct builder){0});
	seed_with_failures(&seed);

	Pp__SubscribeRequest subscribe = PP__SUBSCRIBE_REQUEST__INIT;
	Pp__PitchRequest pitch = PP__PITCH_REQUEST__INIT;
	Pp__BudgetRequest budget = PP__BUDGET_REQUEST__INIT;
	subscribe.interval_ms = 1000;
	pitch.all = pitch.dry_run = budget.change = true;
	budget.bytes = 1 << 20;
	struct builder whole = {0};
	ipc_write_message(&whole, IPC_SUBSCRIBE, &subscribe.base);
	record_add(&seed, 0, RECORD_RAW, whole);
	record_add(&seed, IPC_PITCH, RECORD_FRAMED, packed(&pitch.base));
	record_add(&seed, IPC_BUDGET, RECORD_FRAMED, packed(&budget.base));
	seed_with_failures(&seed);
	builder_fini(&seed);
	return 100;
}
