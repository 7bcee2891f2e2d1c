/* Settings, starting and stopping, and what a fork or an exit does. */
#include <errno.h>
#include <stdlib.h>

#include "agent/event_queue.h"
#include "agent/runtime.h"
#include "agent/self.h"
#include "agent/server.h"
#include "agent/status.h"
#include "jitcore/settings.h"

/* A fork does not wait for it: its holder may need the runtime's locks, which the fork has taken by then. */
static pthread_mutex_t lifecycle_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_once = PTHREAD_ONCE_INIT;

const char *pitchpipe_version(void)
{
	return PACKAGE_VERSION;
}

static void after_fork_in_parent(void)
{
	server_after_fork(false);
}

static void after_fork_in_child(void)
{
	bridge_after_fork_in_child();
	event_queue_forget();
	server_after_fork(true);
	pthread_mutex_init(&lifecycle_lock, NULL);
}

static void watch_forks(void)
{
	pthread_atfork(server_before_fork, after_fork_in_parent, after_fork_in_child);
}

/* Takes the lock, even if it fails. */
static enum pitchpipe_status enter(void)
{
	pthread_once(&fork_once, watch_forks);
	pthread_mutex_lock(&lifecycle_lock);
	return bridge_read_environment();
}

static enum pitchpipe_status leave(enum pitchpipe_status status)
{
	pthread_mutex_unlock(&lifecycle_lock);
	return status;
}

enum pitchpipe_status pitchpipe_set(const char *name, const char *value)
{
	if (!name || !value)
		return status_null_argument(__func__);
	enum pitchpipe_status status = enter();
	return leave(status == PITCHPIPE_OK ? bridge_set(name, value) : status);
}

enum pitchpipe_status pitchpipe_start_runtime(void)
{
	enum pitchpipe_status status = enter();
	return leave(status == PITCHPIPE_OK ? bridge_start() : status);
}

static bool diagnostics_enabled(void)
{
	return jit_settings.diagnostics && self_dotnet_switch("EnableDiagnostics", true) &&
	       self_dotnet_switch("EnableDiagnostics_IPC", true);
}

enum pitchpipe_status pitchpipe_start_agent(const char *name)
{
	enum pitchpipe_status status = enter();
	if (status != PITCHPIPE_OK || !diagnostics_enabled())
		return leave(status);
	status = leave(server_start(name ? name : program_invocation_short_name));
	if (status == PITCHPIPE_OK)
		server_await_resume();
	return status;
}

void pitchpipe_stop_agent(void)
{
	pthread_mutex_lock(&lifecycle_lock);
	server_stop();
	pthread_mutex_unlock(&lifecycle_lock);
}

enum pitchpipe_status pitchpipe_finish(void)
{
	enum pitchpipe_status status = bridge_finish();
	pitchpipe_stop_agent();
	return status;
}

__attribute__((destructor)) static void finish_at_exit(void)
{
	if (pitchpipe_finish() != PITCHPIPE_OK)
		status_message(pitchpipe_last_error());
}
