#include "agent/jobs.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/self.h"

enum { JOBS_MAX = 16, JOB_STACK_SIZE = 512 * 1024 };

struct job {
	struct job_spec spec;
	struct builder reply; /* the thread's until `is_done` */
	_Atomic bool is_done;
	sem_t done;         /* posted with it */
	_Atomic int owners; /* the thread and the connection */
};

static _Atomic unsigned live_jobs;

static void let_go(struct job *job)
{
	if (--job->owners)
		return;
	job->spec.release(job->spec.argument);
	builder_fini(&job->reply);
	free(job);
	live_jobs--;
}

static void *work(void *argument)
{
	struct job *job = argument;
	job->spec.run(job->spec.argument, &job->reply);
	job->is_done = true;
	sem_post(&job->done);
	server_wake();
	let_go(job);
	return NULL;
}

static void finish(struct connection *connection)
{
	struct job *job = connection->stream;
	struct builder *out = &connection->out;
	if (job->spec.ends_stream)
		TEMP_FAILURE_RETRY(sem_wait(&job->done));
	if (!job->is_done) {
		ipc_write_error(out, IPC_E_FAILED, "the process is ending");
	} else if (job->reply.failed && !job->spec.ends_stream) {
		connection_refuse(connection, IPC_E_FAILED, "the process has no memory for the reply");
	} else if (out->data || out->failed) {
		builder_bytes(out, job->reply.data, job->reply.size);
		out->failed |= job->reply.failed;
	} else {
		*out = job->reply;
		job->reply = (struct builder){0};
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

bool job_start(struct connection *connection, const struct job_spec *spec)
{
	struct job *job = live_jobs < JOBS_MAX ? malloc(sizeof(*job)) : NULL;
	if (!job)
		return false;
	*job = (struct job){.spec = *spec, .owners = 2};
	sem_init(&job->done, 0, 0);
	if (!start_thread(job)) {
		free(job);
		return false;
	}
	live_jobs++;
	connection_begin_stream(connection, &job_ops, job, NEVER);
	return true;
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
