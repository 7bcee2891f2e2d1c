#include "agent/server.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include "agent/commands.h"
#include "agent/jobs.h"
#include "agent/self.h"
#include "agent/status.h"
#include "agent/tracing.h"

#define ACCEPT_RETRY (100 * MILLISECOND)
/* At exit, a client may take the rest while it pauses no longer than the first, and up to the second. */
#define LINGER (100 * MILLISECOND)
#define LINGER_LONGEST (2 * SECOND)

enum { POLL_WAKE, POLL_LISTENER, POLL_CONNECTIONS };
enum { JOIN_SECONDS = 5, QUIET_SUSPENSION_SECONDS = 5 };

/* A process has one diagnostics socket, so it has one server. */
static struct server the_server;
static bool running;
/* Outlives a stop, since other threads may be about to write to it. */
static int wake_fd = -1;
static bool suspended_at_start;
/* Held while the server or a connection is opened or closed, so that a fork sees a true list. */
static pthread_mutex_t descriptor_lock = PTHREAD_MUTEX_INITIALIZER;

bool server_has_room_for_stream(const struct server *server)
{
	size_t streams = 0;
	for (size_t i = 0; i < server->connection_count; i++)
		streams += server->connections[i]->state == CONNECTION_STREAMING;
	/* A stream on the spare descriptor would lock out all later clients. */
	bool has_spare = server->listener.spare >= 0 || server->listener.fd < 0;
	return has_spare && streams < admission_client_limit() / 2;
}

static bool is_suspended(const struct server *server)
{
	return server->listener_suspends || port_list_suspends(&server->ports);
}

void server_resume(struct server *server, struct port *port)
{
	bool was_suspended = is_suspended(server);
	*(port ? &port->suspends : &server->listener_suspends) = false;
	if (was_suspended && !is_suspended(server))
		sem_post(&server->resumed);
}

static void close_finished(struct server *server)
{
	pthread_mutex_lock(&descriptor_lock);
	size_t kept = 0;
	for (size_t i = 0; i < server->connection_count; i++) {
		struct connection *connection = server->connections[i];
		if (connection->state != CONNECTION_DONE) {
			server->connections[kept++] = connection;
			continue;
		}
		if (connection->port && !connection->got_request)
			port_redial(connection->port, false);
		connection_free(connection);
	}
	server->connection_count = kept;
	listener_keep_spare(&server->listener);
	pthread_mutex_unlock(&descriptor_lock);
}

static bool drop_idlest(struct server *server, const char *reason)
{
	struct connection *idlest = admission_idlest(server->connections, server->connection_count);
	if (idlest) {
		connection_drop(idlest, reason);
		close_finished(server);
	}
	return idlest != NULL;
}

/* Dials `port`, or else accepts a client. */
static struct connection *open_connection(struct server *server, struct port *port)
{
	/* Idle clients must not lock others out. Only streams and ports stay, and they cannot fill the list.
	 */
	size_t limit = admission_client_limit() + server->ports.count;
	while (server->connection_count >= limit && drop_idlest(server, "the process has too many clients"))
		continue;
	pthread_mutex_lock(&descriptor_lock);
	int fd = port ? endpoint_dial(port->path) : listener_accept(&server->listener);
	struct connection *connection = fd < 0 ? NULL : connection_new(fd, port);
	if (connection)
		server->connections[server->connection_count++] = connection;
	else if (fd >= 0)
		close(fd);
	pthread_mutex_unlock(&descriptor_lock);
	return connection;
}

/* Without descriptors, whoever holds one and asks nothing has until the second try. */
static void accept_client(struct server *server)
{
	if (server->accept_at && server->listener.spare < 0)
		drop_idlest(server, "the process has no descriptors left");
	server->accept_at = open_connection(server, NULL) ? 0 : clock_ns() + ACCEPT_RETRY;
}

/* Dials the ports that are due, and returns when the next one is. */
static uint64_t dial_ports(struct server *server, uint64_t now)
{
	uint64_t next = NEVER;
	for (struct port *port = server->ports.ports; port < server->ports.ports + server->ports.count;
	     port++) {
		if (port->dial_at <= now) {
			struct connection *connection = open_connection(server, port);
			if (connection) {
				struct ipc_advertisement advertisement = {.pid = (uint64_t)getpid()};
				memcpy(advertisement.cookie, server->cookie, IPC_COOKIE_SIZE);
				ipc_write_advertisement(&connection->out, &advertisement);
				port->dial_at = NEVER;
			} else {
				port_redial(port, false);
			}
		}
		next = MIN(next, port->dial_at);
	}
	return next;
}

static void handle_events(struct server *server, struct connection *connection, short events)
{
	struct ipc_frame request;
	if (connection->state != CONNECTION_READING) {
		if (events & ~POLLOUT)
			connection->state = CONNECTION_DONE;
	} else if (events && connection_receive(connection, &request)) {
		if (connection->port)
			port_redial(connection->port, true);
		commands_dispatch(server, connection, &request);
		connection_answered(connection);
		/* The next client's command may be slow, and this reply should not wait for it. */
		connection_send(connection);
	}
}

static void shed_backlog(struct server *server)
{
	struct connection *slowest;
	while ((slowest = admission_slowest(server->connections, server->connection_count)))
		connection_drop(slowest, NULL);
}

static void advance_connections(struct server *server, uint64_t now)
{
	for (size_t i = 0; i < server->connection_count; i++) {
		struct connection *connection = server->connections[i];
		if (connection->due <= now && connection->state == CONNECTION_STREAMING)
			connection->ops->tick(connection, now);
		else if (connection->due <= now && connection->state != CONNECTION_DONE)
			connection_drop(connection, "no whole request came in time");
		connection_send(connection);
	}
	shed_backlog(server);
	close_finished(server);
}

/* Fills one entry for each connection, and returns when the first of them is due. */
static uint64_t watch_connections(const struct server *server, struct pollfd *fds)
{
	uint64_t next = NEVER;
	for (size_t i = 0; i < server->connection_count; i++) {
		const struct connection *connection = server->connections[i];
		int events = (connection->state == CONNECTION_READING ? POLLIN : 0) |
		             (connection_backlog(connection) ? POLLOUT : 0);
		fds[i] = (struct pollfd){.fd = connection->fd, .events = (short)events};
		next = MIN(next, connection->due);
	}
	return next;
}

static struct timespec as_timespec(uint64_t time)
{
	return (struct timespec){.tv_sec = (time_t)(time / SECOND), .tv_nsec = (long)(time % SECOND)};
}

static void poll_until(struct pollfd *fds, size_t count, uint64_t deadline)
{
	uint64_t now = clock_ns();
	struct timespec timeout = as_timespec(deadline > now ? deadline - now : 0);
	/*
	 * The C library's own signals cannot be blocked: setuid() sends one to every thread. Otherwise the
	 * kernel is short of memory, or the host's limit on descriptors is below `count`. Both may pass.
	 */
	if (ppoll(fds, count, deadline == NEVER ? NULL : &timeout, NULL) < 0 && errno != EINTR)
		nanosleep(&(struct timespec){.tv_nsec = ACCEPT_RETRY}, NULL);
}

/* False when the server cannot go on, as when the host has closed our descriptors. */
static bool serve_once(struct server *server)
{
	uint64_t now = clock_ns();
	uint64_t next = tracing_deliver_code_events(server, now);
	jobs_deliver(server);
	advance_connections(server, now);
	uint64_t next_dial = dial_ports(server, now);

	bool accepting = server->accept_at <= now;
	struct pollfd fds[POLL_CONNECTIONS + SERVER_CONNECTIONS_MAX];
	fds[POLL_WAKE] = (struct pollfd){.fd = wake_fd, .events = POLLIN};
	fds[POLL_LISTENER] = (struct pollfd){.fd = accepting ? server->listener.fd : -1, .events = POLLIN};
	uint64_t next_due = watch_connections(server, fds + POLL_CONNECTIONS);
	next = MIN(MIN(next, next_dial), MIN(next_due, accepting ? NEVER : server->accept_at));
	poll_until(fds, POLL_CONNECTIONS + server->connection_count, next);
	if ((fds[POLL_WAKE].revents | fds[POLL_LISTENER].revents) & ~POLLIN)
		return false;

	eventfd_t wakes;
	if (fds[POLL_WAKE].revents)
		eventfd_read(wake_fd, &wakes);
	for (size_t i = 0; i < server->connection_count && !server->stopping; i++)
		handle_events(server, server->connections[i], fds[POLL_CONNECTIONS + i].revents);
	if (fds[POLL_LISTENER].revents)
		accept_client(server);
	return true;
}

static bool has_stalled(const struct connection *connection)
{
	return connection->blocked_at != NEVER && clock_ns() - connection->blocked_at >= LINGER;
}

static void end_streams(struct server *server)
{
	tracing_deliver_code_events(server, NEVER);
	for (size_t i = 0; i < server->connection_count; i++) {
		struct connection *connection = server->connections[i];
		connection_send(connection);
		if (connection->state == CONNECTION_READING || has_stalled(connection)) {
			connection->state = CONNECTION_DONE;
		} else if (connection->state == CONNECTION_STREAMING) {
			connection->ops->finish(connection);
			connection_end_stream(connection);
			shed_backlog(server);
		}
	}
}

static void linger(struct server *server)
{
	for (uint64_t deadline = clock_ns() + LINGER_LONGEST;;) {
		for (size_t i = 0; i < server->connection_count; i++) {
			struct connection *connection = server->connections[i];
			connection_send(connection);
			if (has_stalled(connection) || clock_ns() > deadline)
				connection->state = CONNECTION_DONE;
		}
		close_finished(server);
		if (!server->connection_count)
			return;
		struct pollfd fds[SERVER_CONNECTIONS_MAX];
		watch_connections(server, fds);
		poll_until(fds, server->connection_count, clock_ns() + LINGER);
	}
}

static void *serve(void *argument)
{
	struct server *server = argument;
	pthread_setname_np(pthread_self(), "pitchpipe-agent");
	while (!server->stopping && serve_once(server))
		continue;
	listener_remove(&server->listener);
	end_streams(server);
	linger(server);
	sem_post(&server->resumed);
	return NULL;
}

static void release(struct server *server)
{
	listener_close(&server->listener);
	port_list_fini(&server->ports);
	running = false;
}

static bool start_thread(struct server *server)
{
	sigset_t all;
	sigset_t previous;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	int error = pthread_create(&server->thread, NULL, serve, server);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	errno = error;
	return error == 0;
}

/* Where nothing can be written, as in many containers, the diagnostic ports still serve. */
static enum pitchpipe_status open_listener(struct server *server)
{
	enum pitchpipe_status status = listener_open(&server->listener);
	return server->ports.count ? PITCHPIPE_OK : status;
}

static enum pitchpipe_status start(struct server *server, const char *name)
{
	*server = (struct server){.listener = LISTENER_CLOSED};
	snprintf(server->name, sizeof(server->name), "%s", name);
	utf8_mend(server->name);
	/* The cookie tells processes apart and is no secret: it is not worth a wait for entropy at boot. */
	uint64_t cookie[] = {clock_read_ns(CLOCK_REALTIME), (uint64_t)getpid()};
	if (getrandom(server->cookie, IPC_COOKIE_SIZE, GRND_NONBLOCK) != IPC_COOKIE_SIZE)
		memcpy(server->cookie, cookie, IPC_COOKIE_SIZE);
	sem_init(&server->resumed, 0, 0);

	enum pitchpipe_status status =
	        port_list_init(&server->ports, secure_getenv("DOTNET_DiagnosticPorts"));
	if (status == PITCHPIPE_OK)
		status = open_listener(server);
	server->listener_suspends =
	        server->listener.fd >= 0 && self_dotnet_switch("DefaultDiagnosticPortSuspend", false);
	suspended_at_start = is_suspended(server);
	if (status == PITCHPIPE_OK) {
		if (wake_fd < 0)
			wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
		if (wake_fd < 0 || !start_thread(server))
			status = status_fail(PITCHPIPE_ERROR_SYSTEM, "cannot start the agent's thread: %m");
	}
	running = status == PITCHPIPE_OK;
	if (!running) {
		listener_remove(&server->listener);
		release(server);
	}
	return status;
}

enum pitchpipe_status server_start(const char *name)
{
	if (running)
		return status_fail(PITCHPIPE_ERROR_STATE, "the agent is running already");
	pthread_mutex_lock(&descriptor_lock);
	enum pitchpipe_status status = start(&the_server, name);
	pthread_mutex_unlock(&descriptor_lock);
	return status;
}

void server_await_resume(void)
{
	if (!suspended_at_start)
		return;
	struct timespec deadline = as_timespec(clock_ns() + QUIET_SUSPENSION_SECONDS * SECOND);
	if (TEMP_FAILURE_RETRY(sem_clockwait(&the_server.resumed, CLOCK_MONOTONIC, &deadline)) == 0)
		return;
	status_message("waiting for a tool to resume this process; to start without it, add ,nosuspend to "
	               "each path in DOTNET_DiagnosticPorts and unset DOTNET_DefaultDiagnosticPortSuspend");
	TEMP_FAILURE_RETRY(sem_wait(&the_server.resumed));
}

void server_wake(void)
{
	eventfd_write(wake_fd, 1);
}

void server_stop(void)
{
	if (!running || the_server.stopping)
		return;
	the_server.stopping = true;
	server_wake();
	/* The thread may need a lock that the caller holds. Then it is left to end by itself. */
	struct timespec deadline = as_timespec(clock_ns() + JOIN_SECONDS * SECOND);
	if (pthread_clockjoin_np(the_server.thread, NULL, CLOCK_MONOTONIC, &deadline) != 0) {
		listener_remove(&the_server.listener);
		return;
	}
	pthread_mutex_lock(&descriptor_lock);
	release(&the_server);
	pthread_mutex_unlock(&descriptor_lock);
}

void server_before_fork(void)
{
	pthread_mutex_lock(&descriptor_lock);
}

void server_after_fork(bool in_child)
{
	if (in_child && running) {
		/* The thread may have been changing their buffers, so those are abandoned. */
		for (size_t i = 0; i < the_server.connection_count; i++)
			close(the_server.connections[i]->fd);
		release(&the_server);
	}
	if (in_child && wake_fd >= 0) {
		close(wake_fd);
		wake_fd = -1;
	}
	pthread_mutex_unlock(&descriptor_lock);
}
