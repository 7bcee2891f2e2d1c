/*
 * The two things that the privileged part parses: a caller's advertisement on the reverse port, and a command
 * that it is asked to send. The input is tried as both. No command is sent.
 */
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/collect/host_internal.h"
#include "daemon/collect/tracing.h"
#include "tests/fuzz/records.h"

enum { SENT_MAX = 4096 };

static struct sockaddr_un port = {.sun_family = AF_UNIX};
static char folder[sizeof(port.sun_path) - sizeof("/port")];

static void remove_folder(void)
{
	rmdir(folder);
}

static bool dials(struct host *host, int fd, const uint8_t *data, size_t size)
{
	static const struct host_request request = {.operation = HOST_POLL_PORT};
	struct host_reply reply;
	send(fd, data, size, MSG_NOSIGNAL);
	host_serve(host, &request, &reply);
	return !reply.error;
}

/* However it is split, a caller is reported if and only if it starts with an advertisement. */
static void try_advertisement(const uint8_t *data, size_t size)
{
	char reason[HOST_REASON_SIZE];
	struct host *host =
	        host_new(&(struct host_options){.scan_dir = folder, .reverse_port = port.sun_path}, reason);
	SCOPED_FD fd = socket(AF_UNIX, SOCK_STREAM, 0);
	FUZZ_REQUIRE(host && connect(fd, (struct sockaddr *)&port, sizeof(port)) == 0);
	size_t first = size ? data[size - 1] % size : 0;
	int reports = dials(host, fd, data, first);
	reports += dials(host, fd, data + first, size - first);
	FUZZ_REQUIRE(reports ==
	             (size >= IPC_ADVERTISE_SIZE && memcmp(data, "ADVR_V1", sizeof("ADVR_V1")) == 0));
	host_free(host);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try_advertisement(data, size < SENT_MAX ? size : SENT_MAX);
	if (host_check_command(data, size))
		return 0;
	struct ipc_frame frame;
	FUZZ_REQUIRE(ipc_parse(data, size, &frame) == IPC_PARSE_OK && frame.size == size);
	if (frame.command == IPC_COLLECT_TRACING2 || frame.command == IPC_COLLECT_TRACING3)
		FUZZ_REQUIRE(cursor_u32(&frame.payload) == TRACING_BUFFER_MB);
	else
		FUZZ_REQUIRE(frame.command >> 8 == IPC_SET_AGENT || frame.payload.left <= sizeof(uint64_t));
	return 0;
}

int fuzz_start(void)
{
	const char *parent = getenv("TMPDIR");
	snprintf(folder, sizeof(folder), "%s/pp-XXXXXX", parent ? parent : "/tmp");
	FUZZ_REQUIRE(mkdtemp(folder) && atexit(remove_folder) == 0);
	snprintf(port.sun_path, sizeof(port.sun_path), "%s/port", folder);

	struct builder seed = {0};
	ipc_write_advertisement(&seed, &(struct ipc_advertisement){.cookie = {1}, .pid = 1});
	seed_and_clear(&seed);
	ipc_begin(&seed, IPC_COLLECT_TRACING2);
	builder_u32(&seed, TRACING_BUFFER_MB);
	builder_u32(&seed, TRACING_FORMAT_NETTRACE);
	builder_u8(&seed, false);
	builder_u32(&seed, 1);
	builder_u64(&seed, 0);
	builder_u32(&seed, TRACING_LEVEL_CRITICAL);
	ipc_write_string(&seed, "System.Runtime");
	ipc_write_string(&seed, TRACING_INTERVAL_ARGUMENT "1");
	FUZZ_REQUIRE(ipc_end(&seed, 0) && !host_check_command(seed.data, seed.size));
	seed_and_clear(&seed);
	builder_fini(&seed);
	return 500;
}
