#include "daemon/export/otlp.h"

#include <event2/dns.h>
#include <event2/event.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

#include "daemon/export/otlp.pb-c.h"
#include "daemon/export/otlp_encode.h"
#include "daemon/gzip.h"
#include "daemon/log.h"
#include "daemon/service/convert.h"
#include "daemon/service/endpoint.h"
#include "daemon/values.h"

enum {
	BATCH_BYTES = 1 << 20, /* a batch is closed once it has this many */
	RESPONSE_MAX = 64 << 10,
	FIRST_BACKOFF_MS = 1000,
	LONGEST_BACKOFF_MS = 60000,
	LONGEST_RETRY_AFTER_S = 3600,
	FIRST_PUSH_MS = 5000,
	FLUSH_MS = 3000,
};

struct otlp_target {
	struct endpoint endpoint;
	struct evkeyvalq headers;
	struct evkeyvalq attributes;
	bool gzip;
	unsigned interval_ms;
	unsigned timeout_ms;
	size_t queue_bytes;
};

struct batch {
	struct evbuffer *bytes;
	struct batch *prev, *next;
};

struct otlp {
	struct event_base *base;
	struct evdns_base *dns; /* made at the first need */
	struct collector *collector;
	struct health *health;
	struct otlp_target *target;
	struct event *tick;
	struct evbuffer *open; /* the batch being filled */
	struct batch *queue;   /* the oldest first */
	size_t queued_bytes;
	uint64_t unix_offset_ns;

	/* One request at a time. `step` is its deadline and, between requests, the wait for the next. */
	struct event *step;
	struct batch *sending;
	struct evhttp_connection *connection;
	unsigned failures; /* in a row */
};

/* Settings. */

static bool add_pairs(struct evkeyvalq *pairs, const struct text_list *items)
{
	bool valid = true;
	for (; items && valid; items = items->next) {
		char *key = must(strdup(items->text));
		char *encoded = strchr(key, '=');
		*encoded++ = '\0';
		char *value = must(evhttp_uridecode(value_trim(encoded), false, NULL));
		valid = !strpbrk(value, "\r\n") && evhttp_add_header(pairs, value_trim(key), value) == 0;
		free(value);
		free(key);
	}
	return valid;
}

static const char *prepare(struct otlp_target *target, const struct otlp_settings *settings,
                           const struct file_copies *files, char reason[ENDPOINT_REASON_SIZE])
{
	char url[PATH_MAX], host[HOST_NAME_MAX + 1];
	const char *base = settings->endpoint;
	if (settings->metrics_endpoint)
		snprintf(url, sizeof(url), "%s", settings->metrics_endpoint);
	else
		snprintf(url, sizeof(url), "%s%sv1/metrics", base, base[strlen(base) - 1] == '/' ? "" : "/");
	if (!endpoint_init(&target->endpoint, url, file_copy_path(files, FILE_OTLP_CERTIFICATE), reason))
		return reason;
	if (!add_pairs(&target->headers, settings->headers) ||
	    !add_pairs(&target->attributes, settings->resource_attributes))
		return "a header or resource attribute holds a line break";
	if (gethostname(host, sizeof(host)) == 0)
		evhttp_add_header(&target->attributes, "host.name", host);
	if (!settings->client_certificate || !target->endpoint.tls)
		return NULL;
	return tls_use_identity(target->endpoint.tls, file_copy_path(files, FILE_OTLP_CLIENT_CERTIFICATE),
	                        file_copy_path(files, FILE_OTLP_CLIENT_KEY));
}

bool otlp_target_load(struct otlp_target **result, const struct otlp_settings *settings,
                      const struct file_copies *files)
{
	*result = NULL;
	if (!settings->endpoint && !settings->metrics_endpoint)
		return true;
	struct otlp_target *target = must(malloc(sizeof(*target)));
	*target = (struct otlp_target){.gzip = settings->compression && !value_is_off(settings->compression),
	                               .interval_ms = settings->interval_ms,
	                               .timeout_ms = settings->timeout_ms,
	                               .queue_bytes = settings->queue_bytes};
	TAILQ_INIT(&target->headers);
	TAILQ_INIT(&target->attributes);
	char reason[ENDPOINT_REASON_SIZE];
	const char *problem = prepare(target, settings, files, reason);
	if (problem)
		otlp_target_free(target);
	else
		*result = target;
	return !problem || log_failure("OTLP: %s", problem);
}

void otlp_target_free(struct otlp_target *target)
{
	if (!target)
		return;
	endpoint_fini(&target->endpoint);
	evhttp_clear_headers(&target->headers);
	evhttp_clear_headers(&target->attributes);
	free(target);
}

/* The queue. */

static void wait_ms(struct event *timer, unsigned ms)
{
	event_add(timer, &(struct timeval){.tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000});
}

static void batch_free(struct batch *batch)
{
	evbuffer_free(batch->bytes);
	free(batch);
}

static struct batch *take_oldest(struct otlp *otlp)
{
	struct batch *batch = otlp->queue;
	DL_DELETE(otlp->queue, batch);
	otlp->queued_bytes -= evbuffer_get_length(batch->bytes);
	return batch;
}

/* Sums are cumulative, so the oldest batches are the ones to lose. */
static void trim_queue(struct otlp *otlp)
{
	while (otlp->queued_bytes > otlp->target->queue_bytes && otlp->queue->next) {
		batch_free(take_oldest(otlp));
		otlp->health->otlp_batches_dropped++;
	}
}

static void close_batch(struct otlp *otlp)
{
	if (!evbuffer_get_length(otlp->open))
		return;
	struct batch *batch = must(malloc(sizeof(*batch)));
	batch->bytes = otlp->open;
	otlp->open = must(evbuffer_new());
	DL_APPEND(otlp->queue, batch);
	otlp->queued_bytes += evbuffer_get_length(batch->bytes);
	trim_queue(otlp);
	if (!evtimer_pending(otlp->step, NULL))
		wait_ms(otlp->step, 0);
}

void otlp_add_process(struct otlp *otlp, const struct process *process)
{
	if (!otlp->target)
		return;
	/* A start time identifies a stream, so it moves only when the wall clock has really been stepped. */
	if (llabs((int64_t)(unix_ns_at(0) - otlp->unix_offset_ns)) > 1000000000)
		otlp->unix_offset_ns = unix_ns_at(0);
	otlp_encode(&(struct otlp_encoding){&otlp->target->attributes, otlp->unix_offset_ns}, process,
	            otlp->open);
	if (evbuffer_get_length(otlp->open) >= BATCH_BYTES)
		close_batch(otlp);
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)what;
	struct otlp *otlp = context;
	for (struct process *process = NULL; (process = collector_next(otlp->collector, process));)
		otlp_add_process(otlp, process);
	close_batch(otlp);
	wait_ms(otlp->tick, otlp->target->interval_ms);
}

/* Sending. */

static void requeue(struct otlp *otlp)
{
	DL_PREPEND(otlp->queue, otlp->sending);
	otlp->queued_bytes += evbuffer_get_length(otlp->sending->bytes);
	otlp->sending = NULL;
	trim_queue(otlp);
}

static void retry(struct otlp *otlp, const char *cause, unsigned asked_ms)
{
	unsigned backoff_ms = MIN(FIRST_BACKOFF_MS << MIN(otlp->failures, 6), LONGEST_BACKOFF_MS);
	if (!otlp->failures++)
		log_line(LOG_WARNING, "OTLP: %s: %s; retrying", otlp->target->endpoint.authority, cause);
	otlp->health->otlp_retries++;
	requeue(otlp);
	backoff_ms = backoff_ms / 2 + arc4random_uniform(backoff_ms / 2);
	wait_ms(otlp->step, MAX(asked_ms, backoff_ms));
}

/* Seconds, or an HTTP date. */
static unsigned retry_after_ms(struct evhttp_request *response)
{
	const char *text = evhttp_find_header(evhttp_request_get_input_headers(response), "Retry-After");
	struct tm date = {0};
	if (!text)
		return 0;
	long seconds = strptime(text, "%a, %d %b %Y %T GMT", &date) ? timegm(&date) - time(NULL)
	                                                            : strtol(text, NULL, 10);
	return (unsigned)MIN(MAX(seconds, 0), LONGEST_RETRY_AFTER_S) * 1000;
}

static void read_partial_success(struct otlp *otlp, struct evbuffer *body)
{
	Otlp__ExportResponse *response =
	        otlp__export_response__unpack(NULL, evbuffer_get_length(body), evbuffer_pullup(body, -1));
	const Otlp__ExportResponse__PartialSuccess *partial = response ? response->partial_success : NULL;
	if (partial && partial->rejected_data_points > 0) {
		otlp->health->otlp_points_rejected += (uint64_t)partial->rejected_data_points;
		log_line(LOG_WARNING, "OTLP: the receiver rejected %lld points: %s",
		         (long long)partial->rejected_data_points, partial->error_message);
	}
	otlp__export_response__free_unpacked(response, NULL);
}

static void on_response(struct evhttp_request *response, void *context)
{
	struct otlp *otlp = context;
	int status = response ? evhttp_request_get_response_code(response) : 0;
	char cause[32];
	snprintf(cause, sizeof(cause), "it answered %d", status);
	if (!status) {
		retry(otlp, endpoint_problem(otlp->connection), 0);
		return;
	}
	if (status == 429 || (status >= 502 && status <= 504)) {
		retry(otlp, cause, retry_after_ms(response));
		return;
	}
	if (status / 100 == 2) {
		otlp->health->otlp_batches_sent++;
		read_partial_success(otlp, evhttp_request_get_input_buffer(response));
		if (otlp->failures)
			log_line(LOG_INFO, "OTLP: %s takes metrics again", otlp->target->endpoint.authority);
	} else {
		otlp->health->otlp_batches_dropped++;
		log_line(LOG_WARNING, "OTLP: %s: %s; a batch is dropped", otlp->target->endpoint.authority,
		         cause);
	}
	otlp->failures = 0;
	batch_free(otlp->sending);
	otlp->sending = NULL;
	wait_ms(otlp->step, 0);
}

static void send_oldest(struct otlp *otlp)
{
	const struct otlp_target *target = otlp->target;
	if (!otlp->dns && !host_is_address(target->endpoint.host))
		otlp->dns = evdns_base_new(otlp->base, EVDNS_BASE_INITIALIZE_NAMESERVERS);
	otlp->connection = must(endpoint_connection(&target->endpoint, otlp->base, otlp->dns));
	evhttp_connection_set_max_headers_size(otlp->connection, RESPONSE_MAX);
	evhttp_connection_set_max_body_size(otlp->connection, RESPONSE_MAX);
	evhttp_connection_set_timeout(otlp->connection, (int)(target->timeout_ms / 1000 + 1));
	otlp->sending = take_oldest(otlp);

	struct evhttp_request *request = must(evhttp_request_new(on_response, otlp));
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	struct evbuffer *body = evhttp_request_get_output_buffer(request);
	evbuffer_add(body, evbuffer_pullup(otlp->sending->bytes, -1),
	             evbuffer_get_length(otlp->sending->bytes));
	evhttp_add_header(headers, "Host", target->endpoint.authority);
	evhttp_add_header(headers, "Content-Type", "application/x-protobuf");
	evhttp_add_header(headers, "User-Agent", "pitchpiped/" PACKAGE_VERSION);
	for (const struct evkeyval *each = target->headers.tqh_first; each; each = each->next.tqe_next)
		evhttp_add_header(headers, each->key, each->value);
	if (target->gzip) {
		evhttp_add_header(headers, "Content-Encoding", "gzip");
		gzip_in_place(body);
	}
	wait_ms(otlp->step, target->timeout_ms);
	evhttp_make_request(otlp->connection, request, EVHTTP_REQ_POST,
	                    *target->endpoint.path ? target->endpoint.path : "/");
}

/* No callback runs for a request that was under way. */
static void hang_up(struct otlp *otlp)
{
	if (otlp->connection)
		evhttp_connection_free(otlp->connection);
	otlp->connection = NULL;
}

static void on_step(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)what;
	struct otlp *otlp = context;
	hang_up(otlp);
	if (otlp->sending)
		retry(otlp, "no answer in time", 0);
	else if (otlp->queue)
		send_oldest(otlp);
}

struct otlp *otlp_new(struct event_base *base, struct collector *collector, struct health *health)
{
	struct otlp *otlp = must(malloc(sizeof(*otlp)));
	*otlp = (struct otlp){.base = base,
	                      .collector = collector,
	                      .health = health,
	                      .tick = must(evtimer_new(base, on_tick, otlp)),
	                      .step = must(evtimer_new(base, on_step, otlp)),
	                      .open = must(evbuffer_new())};
	return otlp;
}

void otlp_set_target(struct otlp *otlp, struct otlp_target *target)
{
	hang_up(otlp);
	if (otlp->sending)
		requeue(otlp);
	otlp_target_free(otlp->target);
	otlp->target = target;
	otlp->failures = 0;
	evtimer_del(otlp->tick);
	wait_ms(otlp->step, 0);
	if (target)
		wait_ms(otlp->tick, MIN(target->interval_ms, FIRST_PUSH_MS));
	while (!target && otlp->queue)
		batch_free(take_oldest(otlp));
}

void otlp_flush(struct otlp *otlp)
{
	if (!otlp->target)
		return;
	on_tick(-1, 0, otlp);
	/* The tick wakes the loop at the deadline. */
	uint64_t deadline_ns = monotonic_now_ns() + FLUSH_MS * 1000000ULL;
	wait_ms(otlp->tick, FLUSH_MS + 10);
	while ((otlp->queue || otlp->sending) && !otlp->failures && monotonic_now_ns() < deadline_ns)
		event_base_loop(otlp->base, EVLOOP_ONCE);
}

void otlp_free(struct otlp *otlp)
{
	otlp_set_target(otlp, NULL);
	if (otlp->dns)
		evdns_base_free(otlp->dns, false);
	event_free(otlp->tick);
	event_free(otlp->step);
	evbuffer_free(otlp->open);
	free(otlp);
}
