#include "daemon/daemon.h"

#include <event2/event.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon/bpf/tracer.h"
#include "daemon/control.h"
#include "daemon/export/otlp.h"
#include "daemon/http/api.h"
#include "daemon/http/server.h"
#include "daemon/listen.h"
#include "daemon/log.h"
#include "daemon/log_queue.h"
#include "daemon/patterns.h"
#include "daemon/service/endpoint.h"
#include "daemon/tracked.h"

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD};
enum { SIGNAL_COUNT = sizeof(handled_signals) / sizeof(*handled_signals) };

/* A configuration with all that it names, checked and ready, so that putting it in force cannot fail. */
struct loaded {
	struct config *config;
	gid_t admin_group;
	struct token token;
	SSL_CTX *tls;
	struct otlp_target *otlp;
};

struct daemon {
	const struct arguments *arguments;
	const struct config *first_config; /* for what only a restart can change */
	struct config *config;
	struct privileged *privileged;
	struct listeners listeners;
	struct event_base *base;
	struct service *service;
	struct tracer *tracer;
	struct control *control;
	struct http_server *http; /* NULL if that is off */
	struct otlp *otlp;
	struct health health;
	struct metrics metrics;
	struct api api;
	int status;
};

/* Loading. */

static bool load_tls(struct loaded *loaded, const struct file_copies *files)
{
	const struct config *config = loaded->config;
	if (!config->tls_certificate)
		return true;
	loaded->tls = must(SSL_CTX_new(TLS_server_method()));
	SSL_CTX_set_min_proto_version(loaded->tls, TLS1_2_VERSION);
	/* Tickets resume sessions at no cost in memory, where the cache would keep 20,000 of them. */
	SSL_CTX_set_session_cache_mode(loaded->tls, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_mode(loaded->tls, SSL_MODE_RELEASE_BUFFERS);
	const char *problem = tls_use_identity(loaded->tls, file_copy_path(files, FILE_TLS_CERTIFICATE),
	                                       file_copy_path(files, FILE_TLS_KEY));
	return !problem ||
	       log_failure("cannot use %s with %s: %s", config->tls_certificate, config->tls_key, problem);
}

static bool load_admin_group(struct loaded *loaded)
{
	const char *name = loaded->config->admin_group;
	const struct group *group = getgrnam(name ? name : "pitchpipe");
	loaded->admin_group = group ? group->gr_gid : NO_GROUP;
	return group || !name || log_failure("admin-group: there is no group '%s'", name);
}

static void unload(struct loaded *loaded)
{
	otlp_target_free(loaded->otlp);
	SSL_CTX_free(loaded->tls);
	config_free(loaded->config);
}

static bool load(struct loaded *loaded, struct privileged *privileged, const struct arguments *arguments)
{
	struct file_copies files;
	if (!file_copies_fetch(&files, privileged, arguments))
		return false;
	char error[CONFIG_ERROR_SIZE];
	*loaded =
	        (struct loaded){.config = config_load(arguments, file_copy_path(&files, FILE_CONFIG), error)};
	bool good =
	        (loaded->config || log_failure("%s", error)) && load_admin_group(loaded) &&
	        token_load(&loaded->token, file_copy_path(&files, FILE_TOKEN), loaded->config->token_file) &&
	        load_tls(loaded, &files) && otlp_target_load(&loaded->otlp, &loaded->config->otlp, &files);
	file_copies_release(&files);
	if (!good)
		unload(loaded);
	return good;
}

int daemon_check_config(const struct arguments *arguments)
{
	struct loaded loaded;
	if (!load(&loaded, NULL, arguments))
		return EXIT_FAILURE;
	config_print(loaded.config, stdout);
	unload(&loaded);
	return EXIT_SUCCESS;
}

/* Takes over what was loaded. */
static void put_in_force(struct daemon *daemon, struct loaded *loaded)
{
	struct config *config = loaded->config;
	if (daemon->config != daemon->first_config)
		config_free(daemon->config);
	daemon->config = config;
	log_set_verbose(config->verbose);
	control_set_admin_group(daemon->control, loaded->admin_group);
	daemon->api.guard.token = loaded->token;
	daemon->api.guard.allowed_hosts = config->allowed_hosts;
	daemon->metrics.dotnet_monitor_names = config->dotnet_monitor_names;
	otlp_set_target(daemon->otlp, loaded->otlp);
	if (daemon->http)
		http_server_set_tls(daemon->http, loaded->tls);
	else
		SSL_CTX_free(loaded->tls);
}

static void warn_if_changed(const char *name, const char *running, const char *wanted)
{
	if (strcmp(running ? running : "", wanted ? wanted : "") != 0)
		log_line(LOG_WARNING, "the change of %s takes effect at the next start", name);
}

static void reload(struct daemon *daemon)
{
	struct loaded loaded;
	if (!load(&loaded, daemon->privileged, daemon->arguments)) {
		daemon->health.reload_failures++;
		log_line(LOG_ERR, "not reloaded: the running configuration stays in force");
		return;
	}
	bool new_interval = loaded.config->interval_ms != daemon->config->interval_ms;
	put_in_force(daemon, &loaded);
	const struct config *first = daemon->first_config, *config = daemon->config;
	warn_if_changed("socket", first->socket, config->socket);
	warn_if_changed("scan-dir", first->scan_dir, config->scan_dir);
	warn_if_changed("reverse-port", first->reverse_port, config->reverse_port);
	warn_if_changed("user", first->user, config->user);
	warn_if_changed("ebpf", first->ebpf ? "yes" : "no", config->ebpf ? "yes" : "no");
	warn_if_changed("listen", first->listen, config->listen);

	struct collector *collector = service_collector(daemon->service);
	if (new_interval)
		service_set_interval(daemon->service, config->interval_ms);
	for (struct process *process = NULL; (process = collector_next(collector, process));)
		if (config_watches(config, process))
			tracked_reconfigure(process, config);
	collector_rescan(collector);
	daemon->health.reloads++;
	log_line(LOG_INFO, "reloaded the configuration");
}

/* The collector's observer. */

static bool wants(void *context, const struct process *process)
{
	return config_watches(((struct daemon *)context)->config, process);
}

static void on_log(void *context, enum collect_log_level level, const struct process *process,
                   const char *message)
{
	(void)context;
	int priority = level == COLLECT_WARNING ? LOG_WARNING : level == COLLECT_INFO ? LOG_INFO : LOG_DEBUG;
	if (process)
		log_line(priority, "%s (%d): %s", process->name, process->pid, message);
	else
		log_line(priority, "%s", message);
}

static void on_added(void *context, struct process *process)
{
	struct daemon *daemon = context;
	on_log(daemon, COLLECT_DEBUG, process, "watching");
	tracked_add(process, daemon->config);
	tracer_add(daemon->tracer, process);
}

static void on_sample(void *context, struct process *process)
{
	tracer_sample(((struct daemon *)context)->tracer, process);
	history_record(tracked_history(process), &process->series);
}

static void on_removed(void *context, struct process *process)
{
	struct daemon *daemon = context;
	on_log(daemon, COLLECT_DEBUG, process, "gone");
	tracer_remove(daemon->tracer, process);
	metrics_count_ended(&daemon->metrics, process);
	otlp_add_process(daemon->otlp, process);
	tracked_remove(process);
}

/* Running. */

static void on_signal(evutil_socket_t number, short what, void *context)
{
	(void)what;
	struct daemon *daemon = context;
	if (number == SIGHUP) {
		sd_notify(false, "RELOADING=1");
		reload(daemon);
		sd_notify(false, "READY=1");
	} else if (number != SIGCHLD) {
		event_base_loopbreak(daemon->base);
	} else if (privileged_has_ended(daemon->privileged)) {
		log_line(LOG_ERR, "the privileged part has ended");
		daemon->status = EXIT_FAILURE;
		event_base_loopbreak(daemon->base);
	}
}

static void feed_watchdog(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)what;
	if (privileged_is_responsive(context))
		sd_notify(false, "WATCHDOG=1");
}

static void mask_signals(int how)
{
	sigset_t set;
	sigemptyset(&set);
	for (size_t i = 0; i < SIGNAL_COUNT; i++)
		sigaddset(&set, handled_signals[i]);
	sigprocmask(how, &set, NULL);
}

static void log_from_libevent(int severity, const char *message)
{
	log_line(severity >= EVENT_LOG_WARN ? LOG_WARNING : LOG_DEBUG, "libevent: %s", message);
}

/* The sockets may be systemd's, and so differ from the settings. */
static void log_ready(const struct daemon *daemon)
{
	char control[SOCKET_TEXT_SIZE], http[SOCKET_TEXT_SIZE] = "";
	socket_describe(daemon->listeners.control, control);
	if (daemon->http)
		socket_describe(daemon->listeners.http, http);
	log_line(LOG_INFO, "version %s is ready on %s%s%s", PACKAGE_VERSION, control,
	         !daemon->http                     ? ""
	         : daemon->config->tls_certificate ? " and https://"
	                                           : " and http://",
	         http);
}

static void run_loop(struct daemon *daemon)
{
	log_queue_start(&daemon->health.log_lines_dropped);
	event_set_log_callback(log_from_libevent);
	struct event *signals[SIGNAL_COUNT];
	for (size_t i = 0; i < SIGNAL_COUNT; i++) {
		signals[i] = must(evsignal_new(daemon->base, handled_signals[i], on_signal, daemon));
		evsignal_add(signals[i], NULL);
	}
	struct event *watchdog =
	        must(event_new(daemon->base, -1, EV_PERSIST, feed_watchdog, daemon->privileged));
	uint64_t limit_us;
	if (sd_watchdog_enabled(false, &limit_us) > 0)
		evtimer_add(watchdog, (&(struct timeval){(time_t)(limit_us / 3 / 1000000),
		                                         (suseconds_t)(limit_us / 3 % 1000000)}));

	log_ready(daemon);
	sd_notify(false, "READY=1");
	mask_signals(SIG_UNBLOCK);
	event_base_dispatch(daemon->base);
	mask_signals(SIG_BLOCK);
	sd_notify(false, "STOPPING=1");
	otlp_flush(daemon->otlp);
	event_free(watchdog);
	for (size_t i = 0; i < SIGNAL_COUNT; i++)
		event_free(signals[i]);
}

/* Reads nothing from a client or a target before the loop runs, by which time privileges are gone. */
static void assemble(struct daemon *daemon, const struct config *config)
{
	daemon->base = must(event_base_new());
	struct collect_options options = {.host_socket = privileged_connect(daemon->privileged, daemon->base),
	                                  .scan_dir = config->scan_dir,
	                                  .depth = COLLECT_WATCH,
	                                  .interval_ms = config->interval_ms,
	                                  .observer = {.wants = wants,
	                                               .on_added = on_added,
	                                               .on_sample = on_sample,
	                                               .on_removed = on_removed,
	                                               .log = on_log,
	                                               .context = daemon}};
	daemon->service = service_new(daemon->base, &options);
	service_set_health(daemon->service, &daemon->health);
	struct collector *collector = service_collector(daemon->service);
	daemon->tracer = tracer_new(daemon->base, daemon->service, config->ebpf ? daemon->privileged : NULL,
	                            &daemon->health);
	daemon->metrics = (struct metrics){.collector = collector, .health = &daemon->health};
	daemon->api = (struct api){
	        .service = daemon->service, .metrics = &daemon->metrics, .health = &daemon->health};
	daemon->otlp = otlp_new(daemon->base, collector, &daemon->health);
	daemon->control =
	        control_new(daemon->base, daemon->listeners.control, daemon->service, &daemon->health);
	if (daemon->listeners.http >= 0)
		daemon->http = http_server_new(daemon->base, daemon->listeners.http, &daemon->health,
		                               api_handle, &daemon->api);
}

static void dismantle(struct daemon *daemon)
{
	otlp_free(daemon->otlp);
	if (daemon->http)
		http_server_free(daemon->http);
	control_free(daemon->control);
	struct collector *collector = service_collector(daemon->service);
	for (struct process *process = NULL; (process = collector_next(collector, process));)
		tracked_remove(process);
	service_free(daemon->service);
	tracer_free(daemon->tracer);
	privileged_disconnect(daemon->privileged);
	event_base_free(daemon->base);
	if (daemon->config != daemon->first_config)
		config_free(daemon->config);
}

int daemon_run(const struct arguments *arguments)
{
	struct loaded loaded;
	if (!load(&loaded, NULL, arguments))
		return EXIT_FAILURE;
	struct config *config = loaded.config;
	struct daemon daemon = {.arguments = arguments, .first_config = config};
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	mask_signals(SIG_BLOCK);
	collect_allow_all_descriptors();
	if (listeners_open(&daemon.listeners, config))
		daemon.privileged = privileged_start(arguments, config,
		                                     daemon.listeners.owns_control ? config->socket : NULL);
	if (!daemon.privileged) {
		unload(&loaded);
		return EXIT_FAILURE;
	}
	assemble(&daemon, config);
	put_in_force(&daemon, &loaded);
	if (privileges_drop(config->user))
		run_loop(&daemon);
	else
		daemon.status = EXIT_FAILURE;
	dismantle(&daemon);
	privileged_stop(daemon.privileged);
	config_free(config);
	log_queue_flush();
	return daemon.status;
}
