#include "agent/jobs.h"

#include <stdlib.h>

#include "agent/self.h"

enum { JOBS_MAX = 64, JOB_STACK_SIZE = 512 * 1024 };

struct job {
	job_function *run;
	ProtobufCMessage *message;
	struct builder reply; /* the thread's until `is_done` */
	_Atomic bool is_done;
	_Atomic int owners; /* the thread and the connection */
};

static _Atomic unsigned live_jobs;

static void free_job(struct job *job)
{
	protobuf_c_message_free_unpacked(job->message, NULL);
	builder_fini(&job->reply);
	free(job);
	live_jobs--;
}

static void let_go(struct job *job)
{
	if (--job->owners == 0)
		free_job(job);
}

static void *work(void *argument)
{
	struct job *job = argument;
	job->run(job->message, &job->reply);
	job->is_done = true;
	server_wake();
	let_go(job);
	return NULL;
}

static void finish(struct connection *connection)
{
	struct job *job = connection->stream;
	if (job->is_done) {
		connection->out = job->reply;
		job->reply = (struct builder){0};
	} else {
		ipc_write_error(&connection->out, IPC_E_FAILED, "the process is ending");
	}
}

static void release(struct connection *connection)
{
	let_go(connection->stream);
}

static const struct stream_ops job_ops = {.finish = finish, .release = release};

/* The thread inherits the server's mask, with every signal blocked. */
static bool start_thread(struct job *job)
{
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, JOB_STACK_SIZE);
	bool started = pthread_create(&thread, &attributes, work, job) == 0;
	pthread_attr_destroy(&attributes);
	return started;
}

void job_start(struct request *request, job_function *run, ProtobufCMessage *message)
{
	struct job *job = live_jobs < JOBS_MAX && server_has_room_for_stream(request->server)
	                          ? malloc(sizeof(*job))
	                          : NULL;
	if (job) {
		*job = (struct job){.run = run, .message = message, .owners = 2};
		live_jobs++;
		if (start_thread(job)) {
			connection_begin_stream(request->connection, &job_ops, job, NEVER);
			return;
		}
		free_job(job);
	} else {
		protobuf_c_message_free_unpacked(message, NULL);
	}
	ipc_write_error(request->reply, IPC_E_FAILED, "the process has no room for another request");
}

void jobs_deliver(struct server *server)
{
	for (size_t i = 0; i < server->connection_count; i++) {
		struct connection *connection = server->connections[i];
		if (connection->state == CONNECTION_STREAMING && connection->ops == &job_ops &&
		    ((struct job *)connection->stream)->is_done) {
			finish(connection);
			connection_end_stream(connection);
		}
	}
}
