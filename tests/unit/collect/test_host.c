/* The privileged side's own checks. No test here sends anything to a process. */
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/collect/host_internal.h"
#include "daemon/collect/link.h"
#include "daemon/collect/tracing.h"
#include "daemon/collect/workers.h"
#include "proto/nettrace_reader.h"
#include "tests/unit/collect/support.h"

struct session_request {
	uint32_t buffer_mb;
	bool rundown;
	uint64_t keywords;
	uint32_t level;
	const char *provider;
	const char *arguments;
};

static const struct session_request listed = {
        TRACING_BUFFER_MB, false, 0, TRACING_LEVEL_CRITICAL, "System.Runtime", "EventCounterIntervalSec=1"};

static struct builder session_message(struct session_request request)
{
	struct builder out = {0};
	ipc_begin(&out, IPC_COLLECT_TRACING2);
	builder_u32(&out, request.buffer_mb);
	builder_u32(&out, TRACING_FORMAT_NETTRACE);
	builder_u8(&out, request.rundown);
	builder_u32(&out, 1);
	builder_u64(&out, request.keywords);
	builder_u32(&out, request.level);
	ipc_write_string(&out, request.provider);
	ipc_write_string(&out, request.arguments);
	ipc_end(&out, 0);
	return out;
}

static bool is_allowed(struct builder message)
{
	bool allowed = !host_check_command(message.data, message.size);
	builder_fini(&message);
	return allowed;
}

#define ALLOWS_SESSION_WITH(changes)                     \
	({                                               \
		struct session_request request = listed; \
		changes;                                 \
		is_allowed(session_message(request));    \
	})

static void harmful_sessions_are_refused(void **state)
{
	(void)state;
	assert_true(is_allowed(session_message(listed)));
	assert_false(ALLOWS_SESSION_WITH(request.buffer_mb = 0));
	assert_false(ALLOWS_SESSION_WITH(request.buffer_mb = 256));
	assert_false(ALLOWS_SESSION_WITH(request.rundown = true));
	assert_false(ALLOWS_SESSION_WITH(request.keywords = 1));
	assert_false(ALLOWS_SESSION_WITH(request.level = 5));
	assert_false(ALLOWS_SESSION_WITH(request.arguments = "EventCounterIntervalSec=0"));
	assert_false(ALLOWS_SESSION_WITH(request.arguments = "EventCounterIntervalSec=1.5"));
	assert_false(ALLOWS_SESSION_WITH(request.arguments = "EventCounterIntervalSec=1;Other=1"));
	assert_false(ALLOWS_SESSION_WITH(request.provider = "microsoft-dotnetcore-sampleprofiler"));

	struct session_request gc = {TRACING_BUFFER_MB, false, 1, 4, NETTRACE_RUNTIME_PROVIDER, ""};
	assert_true(is_allowed(session_message(gc)));
	gc.keywords |= 0x100000; /* a heap dump */
	assert_false(is_allowed(session_message(gc)));
}

static void only_listed_commands_pass(void **state)
{
	(void)state;
	for (unsigned command = 0; command <= UINT16_MAX; command++)
		assert_int_equal(is_allowed(link_message((uint16_t)command, NULL, 0)),
		                 command == IPC_PROCESS_INFO2 || command >> 8 == IPC_SET_AGENT);
	struct builder two = link_message(IPC_PROCESS_INFO2, NULL, 0);
	ipc_write_message(&two, IPC_PROCESS_INFO2, NULL);
	assert_false(is_allowed(two));
}

static int check_command(const uint8_t *message, size_t size)
{
	/* Whatever else has changed, what passes must have kept its buffer size. */
	if (!host_check_command(message, size) && message[16] == IPC_COLLECT_TRACING2 >> 8)
		assert_memory_equal(message + IPC_HEADER_SIZE, &listed.buffer_mb, sizeof(listed.buffer_mb));
	return 0;
}

static void damaged_commands_stay_in_bounds(void **state)
{
	(void)state;
	struct builder message = session_message(listed);
	for_mutations(message.data, message.size, 20000, 0, check_command);
	builder_fini(&message);
}

static void requests_are_not_trusted(void **state)
{
	(void)state;
	char reason[HOST_REASON_SIZE];
	struct host *host = host_new(&(struct host_options){0}, reason);
	struct host_reply reply;
	struct host_request request = {.operation = HOST_OPERATION_COUNT};
	assert_int_equal(host_serve(host, &request, &reply), -1);
	assert_int_equal(reply.error, EINVAL);

	/* The pid is right, but it is now another process's. */
	request =
	        (struct host_request){.operation = HOST_READ, .process = {.pid = getpid(), .start_ticks = 1}};
	host_serve(host, &request, &reply);
	assert_int_equal(reply.error, ESRCH);
	request.message_size = HOST_MESSAGE_SIZE + 1;
	host_serve(host, &request, &reply);
	assert_int_equal(reply.error, EINVAL);
	host_free(host);
}

static bool is_readable(int fd, int patience_ms)
{
	return poll(&(struct pollfd){fd, POLLIN, 0}, 1, patience_ms) == 1;
}

static void the_ports_descriptor_only_tells_of_work(void **state)
{
	(void)state;
	char folder[] = "/tmp/pitchpipe-test-XXXXXX", reason[HOST_REASON_SIZE];
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	assert_non_null(mkdtemp(folder));
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/port", folder);
	struct host *host = host_new(&(struct host_options){.reverse_port = address.sun_path}, reason);
	struct host_reply reply;
	SCOPED_FD bell = host_serve(host, &(struct host_request){.operation = HOST_WATCH_PORT}, &reply);
	assert_false(is_readable(bell, 0));

	SCOPED_FD runtime = socket(AF_UNIX, SOCK_STREAM, 0);
	struct builder greeting = {0};
	ipc_write_advertisement(&greeting, &(struct ipc_advertisement){0});
	assert_int_equal(connect(runtime, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(write(runtime, greeting.data, greeting.size), IPC_ADVERTISE_SIZE);
	builder_fini(&greeting);
	assert_true(is_readable(bell, 0));

	/* What its holder adds to it never reaches the host. */
	SCOPED_FD ready = eventfd(1, 0);
	assert_int_equal(epoll_ctl(bell, EPOLL_CTL_ADD, ready, &(struct epoll_event){EPOLLIN, {.u64 = 1}}),
	                 0);
	host_serve(host, &(struct host_request){.operation = HOST_POLL_PORT}, &reply);
	assert_int_equal(reply.dialled, getpid());
	assert_int_equal(epoll_ctl(bell, EPOLL_CTL_DEL, ready, NULL), 0);
	assert_false(is_readable(bell, 0));
	host_free(host);
	assert_int_equal(rmdir(folder), 0);
}

static void a_request_without_a_header_closes_the_channel(void **state)
{
	(void)state;
	int ends[2];
	char byte = 0;
	struct host_server never_called = {0};
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	struct workers *workers = host_start_workers(ends[1], &never_called);
	assert_int_equal(write(ends[0], &byte, 1), 1);
	assert_true(is_readable(ends[0], 60000));
	assert_int_equal(read(ends[0], &byte, 1), 0);
	workers_stop(workers);
	close(ends[0]);
}

#define CONTAINER_ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void cgroups_give_container_and_unit(void **state)
{
	(void)state;
	static const char *const cases[][3] = {
	        {"0::/system.slice/shop.service\n", "", "shop.service"},
	        {"0::/system.slice/docker-" CONTAINER_ID ".scope\n", "0123456789ab", ""},
	        {"3:cpu:/kubepods/besteffort/pod1234-5678/" CONTAINER_ID "\n0::/\n", "0123456789ab", ""},
	        {"0::/user.slice/user@1000.service/app.slice/bot.service\n", "", "bot.service"},
	        {"0::/user.slice/session-4.scope\n", "", ""},
	};
	for (size_t i = 0; i < LENGTH_OF(cases); i++) {
		SCOPED_TEXT text = strdup(cases[i][0]);
		struct host_identity identity = {0};
		host_parse_cgroups(text, &identity);
		assert_string_equal(identity.container, cases[i][1]);
		assert_string_equal(identity.unit, cases[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(harmful_sessions_are_refused),
	        cmocka_unit_test(only_listed_commands_pass),
	        cmocka_unit_test(damaged_commands_stay_in_bounds),
	        cmocka_unit_test(requests_are_not_trusted),
	        cmocka_unit_test(the_ports_descriptor_only_tells_of_work),
	        cmocka_unit_test(a_request_without_a_header_closes_the_channel),
	        cmocka_unit_test(cgroups_give_container_and_unit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
