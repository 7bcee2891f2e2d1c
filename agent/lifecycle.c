/* Starting and stopping the agent, and what a fork or an exit does to it. */
#include <errno.h>
#include <stdlib.h>

#include "agent/code_events.h"
#include "agent/server.h"
#include "agent/status.h"

static pthread_mutex_t lifecycle_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_once = PTHREAD_ONCE_INIT;

const char *pitchpipe_version(void)
{
	return PACKAGE_VERSION;
}

static void before_fork(void)
{
	pthread_mutex_lock(&lifecycle_lock);
	server_before_fork();
}

static void after_fork_in_parent(void)
{
	server_after_fork(false);
	pthread_mutex_unlock(&lifecycle_lock);
}

static void after_fork_in_child(void)
{
	code_events_forget();
	server_after_fork(true);
	pthread_mutex_unlock(&lifecycle_lock);
}

static void watch_forks(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static bool diagnostics_enabled(void)
{
	const char *dotnet_setting = secure_getenv("DOTNET_EnableDiagnostics");
	return !dotnet_setting || strcmp(dotnet_setting, "0") != 0;
}

enum pitchpipe_status pitchpipe_start_agent(const char *name)
{
	if (!diagnostics_enabled())
		return PITCHPIPE_OK;
	pthread_once(&fork_once, watch_forks);
	pthread_mutex_lock(&lifecycle_lock);
	enum pitchpipe_status status = server_start(name ? name : program_invocation_short_name);
	pthread_mutex_unlock(&lifecycle_lock);
	if (status == PITCHPIPE_OK)
		server_await_resume();
	return status;
}

__attribute__((destructor)) void pitchpipe_stop_agent(void)
{
	pthread_mutex_lock(&lifecycle_lock);
	server_stop();
	pthread_mutex_unlock(&lifecycle_lock);
}
