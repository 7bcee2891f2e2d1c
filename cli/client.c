#include "cli/client.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>

#include "cli/launch.h"
#include "cli/output.h"
#include "cli/route.h"
#include "cli/signals.h"
#include "daemon/service/convert.h"

/* Longer than a collector waits for a target, so that its own error, which names the cause, comes first. */
enum { PATIENCE_SECONDS = 40 };
/* A stream is called silent after this many intervals, and this many seconds more. */
enum { SILENT_INTERVALS = 2, SILENT_SECONDS = 3 };

struct client {
	const struct options *options;
	const struct exchange *exchange;
	Pp__Request request;
	struct event_base *base;
	unsigned silent_seconds; /* ticks since the last reply, so that a stalled output does not count */
	bool told_of_silence;
	bool saw_reply;
	bool saw_process;
	bool target_exited;
	bool saw_last;
	char *error;
	enum exit_status error_status;
};

/* At file scope, so that however the program ends, its sessions in the target are stopped. */
static struct link *open_link;

static void close_link(void)
{
	struct link *link = open_link;
	open_link = NULL;
	if (link)
		link->close(link);
}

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
	/* The round that closes the last interval comes a little after its end. */
	if (*client->request.counters && seconds >= client->options->interval_seconds)
		seconds += 0.5;
	struct timeval duration = {(time_t)seconds, (suseconds_t)(fmod(seconds, 1) * 1e6)};
	if (seconds > 0)
		event_base_once(client->base, -1, EV_TIMEOUT, on_stop, client, &duration);
}

static void tell(const char *message)
{
	if (!screen_notice(message))
		notice("%s", message);
}

static void on_tick(evutil_socket_t unused, short what, void *context)
{
	(void)unused, (void)what;
	struct client *client = context;
	double silence = ++client->silent_seconds;
	if (!client->saw_reply && !client->request.await_target && silence >= PATIENCE_SECONDS)
		stop_with_error(
		        client, EXIT_REFUSED,
		        text_printf("no answer has come in %d s: is the daemon stopped?", PATIENCE_SECONDS));
	if (client->saw_reply && !client->told_of_silence &&
	    client->request.verb == PP__REQUEST__VERB__WATCH &&
	    silence > SILENT_INTERVALS * client->options->interval_seconds + SILENT_SECONDS) {
		client->told_of_silence = true;
		tell("no samples are coming: the process or the daemon is stopped, or nothing chosen is "
		     "published");
	}
	if (silence > 1)
		screen_refresh(); /* for the samples' ages */
}

static void on_reply(void *context, const Pp__Reply *reply)
{
	struct client *client = context;
	client->silent_seconds = 0;
	if (reply->error) {
		bool is_mistake = reply->error->code == PP__ERROR__CODE__BAD_REQUEST;
		stop_with_error(client,
		                is_mistake            ? EXIT_BAD_ARGUMENT
		                : client->saw_process ? EXIT_BROKEN
		                                      : EXIT_REFUSED,
		                text_printf("%s", reply->error->message));
		return;
	}
	if (client->told_of_silence && reply->n_processes) {
		client->told_of_silence = false;
		screen_notice("");
	}
	if (*reply->notice)
		tell(reply->notice);
	if (is_complete(&client->request, reply))
		client->exchange->on_reply(client->exchange->context, reply);
	else if (reply->last)
		stop_with_error(client, EXIT_BROKEN, text_printf("the answer is incomplete"));
	if (reply->pitch && reply->pitch->unresponsive_thread)
		stop_with_error(client, EXIT_REFUSED,
		                text_printf("thread %u did not stop in time, so nothing was freed",
		                            reply->pitch->unresponsive_thread));
	if (!client->saw_reply && request_has_many_replies(&client->request))
		start_countdown(client);
	if (reply->n_processes && *client->request.name)
		client->request.pid = reply->processes[0]->pid; /* for attaching again */
	client->saw_reply = true;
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

static void open_route(struct client *client)
{
	open_link = route_open(
	        &(struct link_call){client->base, client->options, &client->request, on_reply, client},
	        &client->request);
}

/* A stopped client reads no events, which would keep its target from exiting, so it lets go meanwhile. */
static void suspend(struct client *client)
{
	bool can_return = !client->request.await_target;
	if (can_return)
		close_link();
	screen_leave();
	raise(SIGSTOP);
	if (can_return)
		open_route(client);
	screen_refresh();
}

static void on_signal(void *context, enum signal_kind kind)
{
	static const struct timeval time_for_last_sample = {.tv_usec = 500000};
	struct client *client = context;
	int status;
	if (kind == SIGNAL_END)
		event_base_loopbreak(client->base);
	else if (kind == SIGNAL_SUSPEND)
		suspend(client);
	else if (client->options->command && launch_ended(&status))
		event_base_once(client->base, -1, EV_TIMEOUT, on_command_gone, client, &time_for_last_sample);
}

static void run_stream(struct client *client)
{
	const struct options *options = client->options;
	signals_watch(client->base, on_signal, client);
	open_route(client);
	bool on_screen = client->exchange->view && screen_open(client->base, client->exchange->view);
	if (options->command)
		launch_start(options->command, on_screen                       ? CHILD_OUTPUT_DROPPED
		                               : client->exchange->writes_file ? CHILD_OUTPUT_KEPT
		                                                               : CHILD_OUTPUT_TO_STDERR);
	event_base_dispatch(client->base);
	if (!client->saw_last) {
		Pp__Reply ending = PP__REPLY__INIT;
		ending.last = true;
		client->exchange->on_reply(client->exchange->context, &ending);
	}
	screen_close();
	output_relax();
	signals_unwatch();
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
	struct event *tick = allocated(event_new(client.base, -1, EV_PERSIST, on_tick, &client));
	event_add(tick, &(struct timeval){.tv_sec = 1});
	/* For other requests a direct link calls the verb from within, and so cannot be closed from there. */
	if (request_may_open_session(&client.request))
		atexit(close_link);
	if (request_has_many_replies(&client.request)) {
		run_stream(&client);
	} else {
		open_route(&client);
		event_base_dispatch(client.base);
	}
	close_link();
	event_free(tick);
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
