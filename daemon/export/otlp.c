#include "daemon/export/otlp.h"

#include <event2/dns.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/http_struct.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

#include "daemon/collect/support.h"
#include "daemon/export/otlp.pb-c.h"
#include "daemon/export/otlp_encode.h"
#include "daemon/gzip.h"
#include "daemon/log.h"
#include "daemon/service/convert.h"
#include "daemon/service/endpoint.h"
#include "daemon/values.h"
#include "proto/bytes.h"

enum {
	BATCH_BYTES = 256 << 10, /* a batch is closed once it has this many */
	RESPONSE_MAX = 64 << 10,
	FIRST_BACKOFF_MS = 1000,
	LONGEST_BACKOFF_MS = 60000,
	LONGEST_RETRY_AFTER_S = 3600,
	FIRST_PUSH_MS = 5000,
	FLUSH_MS = 3000,
	LEAST_CLOCK_STEP_NS = 50000000,
	REMARK_SIZE = 256,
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
	/* The pids of the push under way. They are encoded as the receiver takes them, to hold little memory.
	 */
	struct builder due;
	struct cursor still_due;

	/* One request at a time. `step` is its deadline and, between requests, the wait for the next. */
	struct event *step;
	struct batch *sending;
	struct evhttp_connection *connection;
	bool is_reusable;         /* the connection */
	bool has_overflowed;      /* the response passed RESPONSE_MAX */
	unsigned failures;        /* in a row */
	char remark[REMARK_SIZE]; /* the last that was logged */
};

/* Settings. */

static bool add_pairs(struct evkeyvalq *pairs, const struct text_list *items)
{
	bool valid = true;
	for (; items && valid; items = items->next) {
		char *key = must(strdup(items->text));
		char *encoded = strchr(key, '=');
		*encoded++ = '\0';
		SCOPED_TEXT decoded = must(evhttp_uridecode(value_trim(encoded), false, NULL));
		/* One string that is not UTF-8 makes a receiver refuse the whole request. */
		SCOPED_TEXT name = collect_keep_text(value_trim(key), SIZE_MAX);
		SCOPED_TEXT value = collect_keep_text(decoded, SIZE_MAX);
		valid = !strpbrk(value, "\r\n") && evhttp_add_header(pairs, name, value) == 0;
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
	/* Two readings differ a little, and a sample that is sent twice must have one time. */
	if (llabs((int64_t)(unix_ns_at(0) - otlp->unix_offset_ns)) > LEAST_CLOCK_STEP_NS)
		otlp->unix_offset_ns = unix_ns_at(0);
	otlp_encode(&(struct otlp_encoding){&otlp->target->attributes, otlp->unix_offset_ns}, process,
	            otlp->open);
	if (evbuffer_get_length(otlp->open) >= BATCH_BYTES)
		close_batch(otlp);
}

/* Goes on with the push under way: to its end, or until there is something to send. */
static void encode_due(struct otlp *otlp, bool all)
{
	while (otlp->still_due.left && (all || !otlp->queue)) {
		const struct process *process =
		        collector_find(otlp->collector, (pid_t)cursor_u32(&otlp->still_due));
		if (process)
			otlp_add_process(otlp, process);
		if (!otlp->still_due.left)
			close_batch(otlp);
	}
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)what;
	struct otlp *otlp = context;
	encode_due(otlp, true);
	otlp->due.size = 0;
	for (struct process *process = NULL; (process = collector_next(otlp->collector, process));)
		builder_u32(&otlp->due, (uint32_t)process->pid);
	otlp->still_due = cursor_over(otlp->due.data, otlp->due.size);
	if (otlp->still_due.left)
		encode_due(otlp, otlp->failures);
	else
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
	otlp->is_reusable = false;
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

/* A push is many requests, and a receiver says the same of each. */
static void log_remark(struct otlp *otlp, const char *what, const char *message)
{
	char remark[REMARK_SIZE];
	SCOPED_TEXT whole = collect_format("%s%s%s", what, *message ? ": " : "", message);
	collect_copy_text(remark, sizeof(remark), whole);
	if (strcmp(remark, otlp->remark) != 0)
		log_line(LOG_WARNING, "OTLP: %s: %s", otlp->target->endpoint.authority, remark);
	memcpy(otlp->remark, remark, sizeof(remark));
}

static void read_success(struct otlp *otlp, struct evbuffer *body)
{
	Otlp__ExportResponse *response =
	        otlp__export_response__unpack(NULL, evbuffer_get_length(body), evbuffer_pullup(body, -1));
	const Otlp__ExportResponse__PartialSuccess *partial = response ? response->partial_success : NULL;
	if (partial && partial->rejected_data_points > 0) {
		otlp->health->otlp_points_rejected += (uint64_t)partial->rejected_data_points;
		log_remark(otlp, "it rejected some points", partial->error_message);
	} else if (partial && *partial->error_message) {
		log_remark(otlp, "it warns", partial->error_message);
	} else {
		*otlp->remark = '\0';
	}
	otlp__export_response__free_unpacked(response, NULL);
}

static void read_refusal(struct otlp *otlp, int status, struct evbuffer *body)
{
	Otlp__Status *details =
	        otlp__status__unpack(NULL, evbuffer_get_length(body), evbuffer_pullup(body, -1));
	SCOPED_TEXT what = collect_format("it answered %d, so a batch is dropped", status);
	log_remark(otlp, what, details ? details->message : "");
	otlp__status__free_unpacked(details, NULL);
}

static void on_error(enum evhttp_request_error error, void *context)
{
	((struct otlp *)context)->has_overflowed = error == EVREQ_HTTP_DATA_TOO_LONG;
}

static void on_closed(struct evhttp_connection *connection, void *context)
{
	(void)connection;
	((struct otlp *)context)->is_reusable = false;
}

static void on_response(struct evhttp_request *response, void *context)
{
	struct otlp *otlp = context;
	int status = response ? evhttp_request_get_response_code(response) : 0;
	char cause[32];
	snprintf(cause, sizeof(cause), "it answered %d", status);
	if (!status && !otlp->has_overflowed) {
		retry(otlp, endpoint_problem(otlp->connection), 0);
		return;
	}
	if (status == 429 || (status >= 502 && status <= 504)) {
		retry(otlp, cause, retry_after_ms(response));
		return;
	}
	if (status / 100 == 2) {
		otlp->health->otlp_batches_sent++;
		read_success(otlp, evhttp_request_get_input_buffer(response));
		if (otlp->failures)
			log_line(LOG_INFO, "OTLP: %s takes metrics again", otlp->target->endpoint.authority);
	} else {
		otlp->health->otlp_batches_dropped++;
		if (status)
			read_refusal(otlp, status, evhttp_request_get_input_buffer(response));
		else
			log_remark(otlp, "its answer is too long, so a batch is not sent again", "");
	}
	otlp->is_reusable = otlp->is_reusable && status && response->major == 1 && response->minor >= 1;
	otlp->failures = 0;
	batch_free(otlp->sending);
	otlp->sending = NULL;
	wait_ms(otlp->step, 0);
}

static void dial(struct otlp *otlp)
{
	const struct otlp_target *target = otlp->target;
	if (!otlp->dns && !host_is_address(target->endpoint.host))
		otlp->dns = evdns_base_new(otlp->base, EVDNS_BASE_INITIALIZE_NAMESERVERS);
	otlp->connection = must(endpoint_connection(&target->endpoint, otlp->base, otlp->dns));
	evhttp_connection_set_max_headers_size(otlp->connection, RESPONSE_MAX);
	evhttp_connection_set_max_body_size(otlp->connection, RESPONSE_MAX);
	evhttp_connection_set_timeout(otlp->connection, (int)(target->timeout_ms / 1000 + 1));
	evhttp_connection_set_closecb(otlp->connection, on_closed, otlp);
	otlp->is_reusable = true;
}

static void send_oldest(struct otlp *otlp)
{
	const struct otlp_target *target = otlp->target;
	if (!otlp->connection)
		dial(otlp);
	otlp->sending = take_oldest(otlp);
	otlp->has_overflowed = false;

	struct evhttp_request *request = must(evhttp_request_new(on_response, otlp));
	evhttp_request_set_error_cb(request, on_error);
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
	encode_due(otlp, false);
	/* A connection lasts for one push, since the receiver may close an idle one just as it is used. */
	if (otlp->sending || !otlp->queue || !otlp->is_reusable)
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
	if (!target)
		otlp->still_due.left = 0;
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
	while ((otlp->queue || otlp->sending || otlp->still_due.left) && !otlp->failures &&
	       monotonic_now_ns() < deadline_ns)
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
	builder_fini(&otlp->due);
	free(otlp);
}
