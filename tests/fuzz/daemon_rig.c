#include "tests/fuzz/daemon_rig.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/control.h"
#include "daemon/http/api.h"
#include "daemon/http/server.h"
#include "daemon/service/wire.h"
#include "daemon/tracked.h"

enum { CLIENTS_MAX = 32, STREAMS_MAX = 16, SENT_MAX = 60000 };

static struct rig {
	struct event_base *base;
	struct cursor replies;
	int streams[STREAMS_MAX]; /* the runtime's ends of its subscriptions */
	_Atomic size_t stream_count;
	size_t awaited;
	bool has_timed_out;
} rig;

struct rig_client {
	int fd;
	bool is_http;
	struct event *readable;
};

/* The runtime. */

static int answer(uint16_t command)
{
	struct builder bytes = {0};
	struct record record;
	for (struct cursor in = rig.replies; record_next(&in, &record);)
		if (record.command == command)
			record_write(&record, IPC_OK, &bytes);
	int ends[2];
	FUZZ_REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
	FUZZ_REQUIRE(!bytes.size ||
	             write(ends[0], bytes.data, bytes.size < SENT_MAX ? bytes.size : SENT_MAX) > 0);
	if (command == IPC_SUBSCRIBE && bytes.size && rig.stream_count < STREAMS_MAX)
		rig.streams[rig.stream_count++] = ends[0];
	else
		close(ends[0]);
	builder_fini(&bytes);
	return ends[1];
}

static int serve(void *context, const struct host_request *request, struct host_reply *reply)
{
	(void)context;
	struct ipc_frame frame;
	*reply = (struct host_reply){0};
	if (request->operation == HOST_INSPECT)
		reply->identity = (struct host_identity){
		        .pid = getpid(), .uid = geteuid(), .reachable = true, .name = RIG_NAME};
	else if (request->operation == HOST_SEND_COMMAND &&
	         ipc_parse(request->message, request->message_size, &frame) == IPC_PARSE_OK)
		return answer(frame.command);
	else
		*reply = (struct host_reply){.error = EPERM, .reason = "refused"};
	return -1;
}

static void on_added(void *context, struct process *process)
{
	(void)context;
	static const struct config config = {.interval_ms = 1000};
	tracked_add(process, &config);
}

static void on_sample(void *context, struct process *process)
{
	(void)context;
	history_record(tracked_history(process), &process->series);
}

static void on_removed(void *context, struct process *process)
{
	(void)context;
	tracked_remove(process);
}

/* Waiting. */

static void on_settled(void *context)
{
	(void)context;
	rig.awaited = 0;
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)context;
	if (what == EV_READ)
		rig.awaited--;
	else
		rig.has_timed_out = true;
}

/* An incomplete message gets no answer, so a short silence ends the wait, unless all are known to be whole.
 */
static void await(size_t count, bool is_patient)
{
	struct event *timer = evtimer_new(rig.base, on_event, NULL);
	rig.has_timed_out = false;
	for (rig.awaited = count; rig.awaited && !rig.has_timed_out;) {
		evtimer_add(timer, (&(struct timeval){is_patient ? 20 : 0, 5000}));
		event_base_loop(rig.base, EVLOOP_ONCE);
	}
	event_free(timer);
	event_base_loop(rig.base, EVLOOP_NONBLOCK);
}

/* The clients. */

/* On an address that the kernel picks: a loopback port, or an abstract name. */
static int listen_privately(bool is_http)
{
	struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	struct sockaddr unnamed = {.sa_family = AF_UNIX};
	int fd = socket(is_http ? AF_INET : AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	FUZZ_REQUIRE((is_http ? bind(fd, (struct sockaddr *)&loopback, sizeof(loopback))
	                      : bind(fd, &unnamed, sizeof(sa_family_t))) == 0);
	FUZZ_REQUIRE(listen(fd, SOMAXCONN) == 0);
	return fd;
}

static struct rig_client send_request(const struct record *record, int listener)
{
	struct builder bytes = {0};
	record_write(record, record->command, &bytes);
	char pid[16];
	snprintf(pid, sizeof(pid), "%07d", getpid());
	for (uint8_t *at; bytes.size && (at = memmem(bytes.data, bytes.size, RIG_PID, strlen(RIG_PID)));)
		memcpy(at, pid, strlen(RIG_PID));

	struct sockaddr_storage address = {0};
	socklen_t size = sizeof(address);
	getsockname(listener, (struct sockaddr *)&address, &size);
	int fd = socket(address.ss_family, SOCK_STREAM, 0);
	/* Closing resets the connection, or else a long run would use up the ports. */
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){true, 0}, sizeof(struct linger));
	FUZZ_REQUIRE(connect(fd, (struct sockaddr *)&address, size) == 0 &&
	             fcntl(fd, F_SETFL, O_NONBLOCK) == 0);
	send(fd, bytes.size ? bytes.data : (uint8_t *)pid, bytes.size, 0);
	builder_fini(&bytes);
	struct rig_client client = {fd, record->command == RIG_HTTP,
	                            event_new(rig.base, fd, EV_READ, on_event, NULL)};
	event_add(client.readable, NULL);
	return client;
}

static void check_strings(const ProtobufCMessage *message)
{
	for (size_t i = 0; message && i < message->descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
		if (field->type != PROTOBUF_C_TYPE_STRING && field->type != PROTOBUF_C_TYPE_MESSAGE)
			continue;
		bool repeats = field->label == PROTOBUF_C_LABEL_REPEATED;
		void *const *member = (void *const *)((const char *)message + field->offset);
		void *const *items = repeats ? *member : member;
		size_t count =
		        repeats ? *(const size_t *)((const char *)message + field->quantifier_offset) : 1;
		for (size_t at = 0; at < count; at++) {
			if (field->type == PROTOBUF_C_TYPE_MESSAGE)
				check_strings(items[at]);
			else
				FUZZ_REQUIRE(is_utf8(items[at], strlen(items[at])));
		}
	}
}

static bool check_control(struct evbuffer *in)
{
	struct builder pieces = {0};
	bool succeeded = false;
	enum wire_result result;
	for (Pp__Reply *reply; (result = wire_read_reply(in, &pieces, &reply)) == WIRE_MESSAGE;) {
		check_strings(&reply->base);
		succeeded = !reply->error;
		pp__reply__free_unpacked(reply, NULL);
	}
	builder_fini(&pieces);
	FUZZ_REQUIRE(result != WIRE_MALFORMED);
	return succeeded;
}

static bool check_http(struct evbuffer *in)
{
	evbuffer_add(in, "", 1);
	char *head = (char *)evbuffer_pullup(in, -1), *body = strstr(head, "\r\n\r\n");
	if (!body)
		return false;
	*body = '\0';
	body += strlen("\r\n\r\n");
	FUZZ_REQUIRE(strncmp(head, "HTTP/", strlen("HTTP/")) == 0);
	const char *length = strstr(head, "\r\nContent-Length: ");
	size_t size = length ? strtoul(strchr(length, ' '), NULL, 10) : 0;
	bool is_whole = size && size == evbuffer_get_length(in) - 1 - (size_t)(body - head) &&
	                !strstr(head, "Content-Encoding");
	if (is_whole && strstr(head, "Content-Type: application/json")) {
		json_t *value = json_loadb(body, size, JSON_DECODE_INT_AS_REAL, NULL);
		FUZZ_REQUIRE(value);
		json_decref(value);
	} else if (is_whole && strstr(head, "Content-Type: text/plain")) {
		FUZZ_REQUIRE(is_utf8(body, size));
	}
	return strstr(head, " 200 OK") != NULL;
}

static bool check_and_close(const struct rig_client *client)
{
	struct evbuffer *in = evbuffer_new();
	while (evbuffer_read(in, client->fd, -1) > 0)
		continue;
	bool succeeded = (client->is_http ? check_http : check_control)(in);
	evbuffer_free(in);
	event_free(client->readable);
	close(client->fd);
	return succeeded;
}

static size_t ask(struct service *service, struct cursor requests, bool is_patient)
{
	struct health health = {0};
	struct metrics metrics = {.collector = service_collector(service), .health = &health};
	struct api api = {
	        .service = service, .metrics = &metrics, .health = &health, .guard.token.configured = true};
	SHA256((const uint8_t *)RIG_TOKEN, strlen(RIG_TOKEN), api.guard.token.digest);
	int listeners[] = {listen_privately(false), listen_privately(true)};
	struct control *control = control_new(rig.base, listeners[false], service, &health);
	struct http_server *http = http_server_new(rig.base, listeners[true], &health, api_handle, &api);

	struct rig_client clients[CLIENTS_MAX];
	size_t count = 0, successes = 0;
	for (struct record record; count < CLIENTS_MAX && record_next(&requests, &record);)
		clients[count++] = send_request(&record, listeners[record.command == RIG_HTTP]);
	await(count, is_patient);
	for (size_t i = 0; i < count; i++)
		successes += check_and_close(&clients[i]);
	event_base_loop(rig.base, EVLOOP_NONBLOCK);
	http_server_free(http);
	control_free(control);
	return successes;
}

size_t rig_run(struct cursor replies, struct cursor requests, bool is_patient)
{
	signal(SIGPIPE, SIG_IGN);
	rig = (struct rig){.base = event_base_new(), .replies = replies};
	struct collect_options options = {.host_call = serve,
	                                  .only_pid = getpid(),
	                                  .observer = {.on_added = on_added,
	                                               .on_sample = on_sample,
	                                               .on_removed = on_removed,
	                                               .on_settled = on_settled}};
	struct service *service = service_new(rig.base, &options);
	await(1, is_patient);
	size_t successes = ask(service, requests, is_patient);
	for (struct process *process = NULL; (process = collector_next(service_collector(service), process));)
		tracked_remove(process);
	service_free(service);
	event_base_free(rig.base);
	for (size_t i = 0; i < rig.stream_count; i++)
		close(rig.streams[i]);
	return successes;
}
