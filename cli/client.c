#include "cli/client.h"

#include <libgen.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/launch.h"
#include "cli/link.h"
#include "daemon/service/convert.h"

struct client {
	const struct options *options;
	const struct exchange *exchange;
	Pp__Request request;
	struct event_base *base;
	struct link *link;
	bool saw_process;
	bool target_exited;
	bool saw_last;
	char *error;
	enum exit_status error_status;
};

Pp__Request request_for(Pp__Request__Verb verb)
{
	Pp__Request request = PP__REQUEST__INIT;
	request.verb = verb;
	return request;
}

Pp__Request request_for_counters(const struct options *options)
{
	static char everything_of_the_runtime[] = "System.Runtime";
	Pp__Request request = request_for(PP__REQUEST__VERB__WATCH);
	request.counters = options->counters ? options->counters : everything_of_the_runtime;
	char reason[HOST_REASON_SIZE];
	if (!collect_selection_check(request.counters, reason))
		die(EXIT_BAD_ARGUMENT, "--counters: %s", reason);
	return request;
}

static bool is_complete(const Pp__Request *request, const Pp__Reply *reply)
{
	switch (request->verb) {
	case PP__REQUEST__VERB__SNAPSHOT:
		return reply->n_processes > 0;
	case PP__REQUEST__VERB__PITCH:
		return reply->pitch;
	case PP__REQUEST__VERB__BUDGET:
		return reply->budget;
	default:
		return true;
	}
}

static void stop_with_error(struct client *client, enum exit_status status, char *owned_message)
{
	free(client->error);
	client->error = owned_message;
	client->error_status = status;
	event_base_loopbreak(client->base);
}

static void on_stop(evutil_socket_t signal_number, short what, void *context)
{
	(void)signal_number, (void)what;
	event_base_loopbreak(((struct client *)context)->base);
}

static void start_countdown(struct client *client)
{
	double seconds = client->options->duration_seconds;
	struct timeval duration = {(time_t)seconds, (suseconds_t)(fmod(seconds, 1) * 1e6)};
	if (seconds > 0)
		event_base_once(client->base, -1, EV_TIMEOUT, on_stop, client, &duration);
}

static void on_reply(void *context, const Pp__Reply *reply)
{
	struct client *client = context;
	if (reply->error) {
		bool is_mistake = reply->error->code == PP__ERROR__CODE__BAD_REQUEST;
		stop_with_error(client,
		                is_mistake            ? EXIT_BAD_ARGUMENT
		                : client->saw_process ? EXIT_BROKEN
		                                      : EXIT_REFUSED,
		                text_printf("%s", reply->error->message));
		return;
	}
	if (*reply->notice && !screen_notice(reply->notice))
		notice("%s", reply->notice);
	if (is_complete(&client->request, reply))
		client->exchange->on_reply(client->exchange->context, reply);
	else if (reply->last)
		stop_with_error(client, EXIT_BROKEN, text_printf("the answer is incomplete"));
	if (reply->pitch && reply->pitch->unresponsive_thread)
		stop_with_error(client, EXIT_REFUSED,
		                text_printf("thread %u did not stop in time, so nothing was freed",
		                            reply->pitch->unresponsive_thread));
	if (client->request.await_target && reply->n_processes && !client->saw_process)
		start_countdown(client);
	client->saw_last = reply->last;
	client->saw_process |= reply->n_processes > 0;
	client->target_exited = reply->target_exited;
	screen_refresh();
	if (reply->last)
		event_base_loopbreak(client->base);
}

static void on_command_gone(evutil_socket_t unused, short what, void *context)
{
	(void)unused, (void)what;
	struct client *client = context;
	int status;
	launch_ended(&status);
	if (!client->saw_process)
		stop_with_error(
		        client, EXIT_REFUSED,
		        text_printf("%s ended with status %d before a runtime in it gave any counters",
		                    client->options->command[0], status));
}

static void on_child_signal(evutil_socket_t signal_number, short what, void *context)
{
	(void)signal_number, (void)what;
	static const struct timeval time_for_last_sample = {.tv_usec = 500000};
	struct client *client = context;
	int status;
	if (client->options->command && launch_ended(&status))
		event_base_once(client->base, -1, EV_TIMEOUT, on_command_gone, client, &time_for_last_sample);
}

/* The pid in the name of a runtime's own socket. */
static uint32_t socket_owner(const char *path)
{
	static const char prefix[] = "dotnet-diagnostic-";
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	uint32_t pid = strncmp(name, prefix, strlen(prefix)) ? 0 : strtoul(name + strlen(prefix), NULL, 10);
	if (!pid)
		die(EXIT_BAD_ARGUMENT,
		    "--diagnostic-port: connect takes a runtime's own socket, %sPID-KEY-socket", prefix);
	return pid;
}

/* dotnet-counters' PATH[,listen|connect]. */
static struct link *link_by_port(const struct link_call *call, Pp__Request *request)
{
	char *path = call->options->diagnostic_port;
	char *mode = strrchr(path, ',');
	if (mode)
		*mode++ = '\0';
	if (!mode || !strcasecmp(mode, "listen")) {
		request->await_target = true;
		struct link *link = link_direct(call, launch_folder(), path);
		notice("waiting for a runtime started with DOTNET_DiagnosticPorts=%s", path);
		return link;
	}
	if (strcasecmp(mode, "connect") != 0)
		die(EXIT_BAD_ARGUMENT, "--diagnostic-port: expected PATH, PATH,listen or PATH,connect");
	request->pid = socket_owner(path);
	return link_direct(call, dirname(path), NULL);
}

static struct link *choose_link(struct client *client)
{
	const struct options *options = client->options;
	struct link_call call = {client->base, options, &client->request, on_reply, client};
	if (options->url)
		return link_http(&call);
	if (options->diagnostic_port)
		return link_by_port(&call, &client->request);
	if (options->command) {
		/* With an empty scan directory, only what dials the port is seen. */
		client->request.await_target = true;
		return link_direct(&call, launch_folder(), launch_port());
	}
	const char *scan_dir =
	        options->scan_dir ? options->scan_dir : environment("PITCHPIPE_SCAN_DIR", NULL);
	/* The host's own daemon would show, and pitch, processes outside the scan directory. */
	bool may_ask_daemon = !scan_dir || options->socket || environment("PITCHPIPE_SOCKET", NULL);
	struct link *link = may_ask_daemon && !options->direct ? link_socket(&call) : NULL;
	return link ? link : link_direct(&call, scan_dir, NULL);
}

static void run_loop(struct client *client)
{
	static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};
	const struct options *options = client->options;
	struct event *handlers[ARRAY_LENGTH(signals)];
	/* Only a stream ends well when it is interrupted. */
	size_t count = request_is_stream(&client->request) ? ARRAY_LENGTH(signals) : 0;
	for (size_t i = 0; i < count; i++) {
		handlers[i] = allocated(evsignal_new(
		        client->base, signals[i], signals[i] == SIGCHLD ? on_child_signal : on_stop, client));
		struct sigaction inherited;
		sigaction(signals[i], NULL, &inherited);
		if (signals[i] != SIGHUP || inherited.sa_handler != SIG_IGN) /* nohup */
			event_add(handlers[i], NULL);
	}
	if (!client->request.await_target)
		start_countdown(client);
	bool on_screen = client->exchange->view && screen_open(client->base, client->exchange->view);
	if (options->command)
		launch_start(options->command, on_screen                       ? CHILD_OUTPUT_DROPPED
		                               : client->exchange->writes_file ? CHILD_OUTPUT_KEPT
		                                                               : CHILD_OUTPUT_TO_STDERR);
	event_base_dispatch(client->base);
	if (request_is_stream(&client->request) && !client->saw_last) {
		Pp__Reply ending = PP__REPLY__INIT;
		ending.last = true;
		client->exchange->on_reply(client->exchange->context, &ending);
	}
	screen_close();
	for (size_t i = 0; i < count; i++)
		event_free(handlers[i]);
}

int client_run(const struct options *options, const struct exchange *exchange)
{
	struct client client = {.options = options, .exchange = exchange, .request = exchange->request};
	client.request.pid = options->pid;
	if (options->name)
		client.request.name = options->name;
	client.request.interval_seconds = (uint32_t)options->interval_seconds;
	client.request.max_histograms = options->max_histograms;
	client.request.max_time_series = options->max_time_series;

	client.base = allocated(event_base_new());
	client.link = choose_link(&client);
	run_loop(&client);
	client.link->close(client.link);
	event_base_free(client.base);

	if (client.error)
		die(client.error_status, "%s", client.error);
	int status = 0;
	if (client.target_exited && options->command)
		launch_await_end(&status);
	else if (client.target_exited)
		notice("the process has ended");
	return status;
}

struct report {
	const struct options *options;
	Pp__Request__Verb verb;
	layout_fn *lay_out;
};

static void print_report(void *context, const Pp__Reply *reply)
{
	const struct report *report = context;
	if (!reply->last)
		return;
	if (report->options->format == FORMAT_JSON) {
		print_json(result_json(report->verb, reply));
		return;
	}
	struct page page = page_for_output();
	report->lay_out(&page, reply, report->options);
	page_print(&page);
}

int client_report(const struct options *options, Pp__Request request, layout_fn *lay_out)
{
	struct report report = {options, request.verb, lay_out};
	return client_run(options, &(struct exchange){
	                                   .request = request, .on_reply = print_report, .context = &report});
}

void print_json(json_t *value)
{
	/* Escaping keeps C1 controls from a terminal. */
	json_dumpf(allocated(value), stdout, JSON_LINE_FLAGS | JSON_ENSURE_ASCII);
	json_decref(value);
	putchar('\n');
	output_flush();
}

json_t *sample_json(const Pp__Reply *reply)
{
	json_t *line = process_json(reply->processes[0]);
	json_object_set_new(line, "unix_ns", json_integer((json_int_t)reply->unix_ns));
	return line;
}

Pp__Reply *reply_copy(const Pp__Reply *reply)
{
	return message_copy(&reply->base);
}
