#include "agent/commands.h"

#include <errno.h>
#include <unistd.h>

#include "agent/code_commands.h"
#include "agent/jobs.h"
#include "agent/runtime.h"
#include "agent/self.h"
#include "agent/subscription.h"
#include "agent/tracing.h"
#include "proto/pitchpipe.pb-c.h"

enum { PROTOCOL_VERSION = 1, PROCESS_INFO3_VERSION = 1, COMMAND_LINE_SIZE = 8192 };

void request_refuse(struct request *request, uint32_t code, const char *reason)
{
	connection_refuse(request->connection, code, request->command >> 8 == IPC_SET_AGENT ? reason : NULL);
}

static void describe(struct request *request)
{
	Pp__Description description = PP__DESCRIPTION__INIT;
	description.protocol_version = PROTOCOL_VERSION;
	description.pid = (uint32_t)getpid();
	description.name = request->server->name;
	description.agent_version = (char *)PACKAGE_VERSION;
	description.architecture = (char *)SELF_ARCHITECTURE;
	description.has_runtime = bridge_has_runtime();
	ipc_write_message(request->reply, IPC_OK, &description.base);
}

/* Each version of the command appends to the one before, and the third starts with a number of its own. */
static void process_info(struct request *request)
{
	char command_line[COMMAND_LINE_SIZE];
	self_command_line(command_line, sizeof(command_line));
	struct builder *reply = request->reply;
	size_t start = ipc_begin(reply, IPC_OK);
	if (request->command == IPC_PROCESS_INFO3)
		builder_u32(reply, PROCESS_INFO3_VERSION);
	builder_u64(reply, (uint64_t)getpid());
	builder_bytes(reply, request->server->cookie, IPC_COOKIE_SIZE);
	ipc_write_string(reply, command_line);
	ipc_write_string(reply, "Linux");
	ipc_write_string(reply, strcmp(SELF_ARCHITECTURE, "arm") == 0 ? "arm32" : SELF_ARCHITECTURE);
	if (request->command != IPC_PROCESS_INFO) {
		ipc_write_string(reply, request->server->name);
		ipc_write_string(reply, PACKAGE_VERSION "-pitchpipe");
	}
	if (request->command == IPC_PROCESS_INFO3)
		ipc_write_string(reply, "linux-" SELF_ARCHITECTURE);
	ipc_end(reply, start);
}

static void resume_runtime(struct request *request)
{
	server_resume(request->server, request->connection->port);
	size_t start = ipc_begin(request->reply, IPC_OK);
	builder_u32(request->reply, 0);
	ipc_end(request->reply, start);
}

/* A command has a handler, or else a job, which needs the runtime. */
static const struct command {
	enum ipc_command id;
	void (*handle)(struct request *request);
	job_function *job;
	const ProtobufCMessageDescriptor *message;
} commands[] = {
        {IPC_PROCESS_INFO, .handle = process_info},
        {IPC_PROCESS_INFO2, .handle = process_info},
        {IPC_PROCESS_INFO3, .handle = process_info},
        {IPC_RESUME_RUNTIME, .handle = resume_runtime},
        {IPC_COLLECT_TRACING, .handle = tracing_collect},
        {IPC_COLLECT_TRACING2, .handle = tracing_collect},
        {IPC_COLLECT_TRACING3, .handle = tracing_collect},
        {IPC_COLLECT_TRACING4, .handle = tracing_collect},
        {IPC_COLLECT_TRACING5, .handle = tracing_collect},
        {IPC_STOP_TRACING, .handle = tracing_stop},
        {IPC_DESCRIBE, .handle = describe},
        {IPC_SUBSCRIBE, .handle = subscription_begin, .message = &pp__subscribe_request__descriptor},
        {IPC_PITCH, .job = command_pitch, .message = &pp__pitch_request__descriptor},
        {IPC_BUDGET, .job = command_budget, .message = &pp__budget_request__descriptor},
        {IPC_LIST_METHODS, .job = command_list_methods},
        {IPC_PROFILE, .job = command_profile},
};

static void free_message(void *message)
{
	protobuf_c_message_free_unpacked(message, NULL);
}

static void run(const struct command *command, struct request *request)
{
	if (command->job && !bridge_has_runtime()) {
		ipc_write_error(request->reply, IPC_E_NOT_SUPPORTED,
		                "this process publishes counters and runs no managed code");
		return;
	}
	ProtobufCMessage *message = NULL;
	errno = 0;
	if (command->message)
		message = protobuf_c_message_unpack(command->message, NULL, request->payload.left,
		                                    request->payload.at);
	request->message = message;
	struct job_spec job = {.run = command->job, .argument = message, .release = free_message};
	if (command->message && !message)
		request_refuse(request, errno == ENOMEM ? IPC_E_FAILED : IPC_E_BAD_ENCODING, NULL);
	else if (command->handle)
		command->handle(request);
	else if (server_has_room_for_stream(request->server) && job_start(request->connection, &job))
		return;
	else
		request_refuse(request, IPC_E_FAILED, "the process has no room for another request");
	free_message(message);
}

void commands_dispatch(struct server *server, struct connection *connection, const struct ipc_frame *frame)
{
	struct request request = {.server = server,
	                          .connection = connection,
	                          .reply = &connection->out,
	                          .command = frame->command,
	                          .payload = frame->payload};
	if (!admission_allows_request(&server->rates, connection, clock_ns())) {
		request_refuse(&request, IPC_E_FAILED,
		               "this client has passed the limit of 1,000 requests a second");
		return;
	}
	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++) {
		if (commands[i].id == frame->command) {
			run(&commands[i], &request);
			return;
		}
	}
	ipc_write_error(request.reply, IPC_E_UNKNOWN_COMMAND, NULL);
}
