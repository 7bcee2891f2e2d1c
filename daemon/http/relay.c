#include "daemon/http/relay.h"

#include <stdlib.h>

#include "daemon/audit.h"
#include "daemon/log.h"
#include "daemon/service/json.h"
#include "daemon/service/listing.h"
#include "daemon/service/wire.h"
#include "daemon/tracked.h"

struct relay {
	struct api *api;
	struct exchange *exchange;
	struct service_call *call;
	Pp__Request__Verb verb;
	enum relay_form form;
	bool streaming;
	uint64_t next_history_row;
	struct audit audit;
};

static int status_of(const Pp__Error *error)
{
	switch (error->code) {
	case PP__ERROR__CODE__BAD_REQUEST:
		return HTTP_BADREQUEST;
	case PP__ERROR__CODE__NOT_FOUND:
		return HTTP_NOTFOUND;
	case PP__ERROR__CODE__AMBIGUOUS:
		return HTTP_CONFLICT;
	case PP__ERROR__CODE__DENIED:
		return HTTP_DENIED;
	case PP__ERROR__CODE__UNSUPPORTED:
		return HTTP_UNPROCESSABLE;
	case PP__ERROR__CODE__BUSY:
		return HTTP_TOO_MANY_REQUESTS;
	default:
		return HTTP_BAD_GATEWAY;
	}
}

static void respond(struct relay *relay, const Pp__Reply *reply)
{
	struct exchange *exchange = relay->exchange;
	if (relay->form == RELAY_FRAMES) {
		wire_write_reply(exchange->body, reply);
		exchange_respond(exchange, HTTP_OK, CONTROL_MEDIA_TYPE);
	} else if (reply->error) {
		exchange_refuse(exchange, status_of(reply->error), reply->error->message);
	} else if (relay->verb == PP__REQUEST__VERB__PROFILE) {
		evbuffer_add(exchange->body, reply->profile.data, reply->profile.len);
		exchange_respond(exchange, HTTP_OK, "application/octet-stream");
	} else {
		exchange_add_json(exchange, result_json(relay->verb, reply));
		exchange_respond(exchange, HTTP_OK, "application/json");
	}
}

static void add_event(struct exchange *exchange, const char *name, json_t *data)
{
	evbuffer_add_printf(exchange->body, "event: %s\ndata: ", name);
	exchange_add_json(exchange, data);
	evbuffer_add(exchange->body, "\n", 1);
}

static void add_events(struct relay *relay, const Pp__Reply *reply)
{
	struct exchange *exchange = relay->exchange;
	if (*reply->notice)
		add_event(exchange, "notice", json_pack("{s:s}", "message", reply->notice));
	if (reply->last) {
		add_event(exchange, "end",
		          json_pack("{s:s}", "message",
		                    reply->error ? reply->error->message : "the process has ended"));
	} else if (reply->n_processes) {
		const struct process *process = collector_find(service_collector(relay->api->service),
		                                               (pid_t)reply->processes[0]->pid);
		add_event(exchange, "process", process_json(reply->processes[0]));
		if (process)
			add_event(exchange, "history",
			          history_json(tracked_history(process), &relay->next_history_row));
	}
}

/* A refusal ends the exchange without on_abandoned, and frees the relay. */
static bool start_stream(struct relay *relay)
{
	relay->streaming = true;
	if (exchange_start_stream(relay->exchange,
	                          relay->form == RELAY_FRAMES ? CONTROL_MEDIA_TYPE : "text/event-stream"))
		return true;
	service_cancel(relay->call);
	free(relay);
	return false;
}

/* False if the reply is not to be sent, when the relay may have been freed. */
static bool admit_to_stream(struct relay *relay, bool last)
{
	if (!relay->streaming && !start_stream(relay))
		return false;
	bool is_skipped = !last && exchange_lags(relay->exchange);
	relay->api->health->replies_skipped += is_skipped;
	return !is_skipped;
}

static void on_reply(void *context, const Pp__Reply *reply)
{
	struct relay *relay = context;
	struct exchange *exchange = relay->exchange;
	audit_reply(&relay->audit, reply);
	if (!relay->streaming && reply->last) {
		respond(relay, reply);
		free(relay);
		return;
	}
	if (!admit_to_stream(relay, reply->last))
		return;
	if (relay->form == RELAY_FRAMES)
		wire_write_reply(exchange->body, reply);
	else
		add_events(relay, reply);
	exchange_flush(exchange);
	if (reply->last) {
		exchange_end_stream(exchange);
		free(relay);
	}
}

static bool write_frames(void *listing, struct evbuffer *out)
{
	return listing_write_frames(listing, out);
}

static bool write_json(void *listing, struct evbuffer *out)
{
	return listing_write_json(listing, out);
}

static bool write_event_data(void *listing, struct evbuffer *out)
{
	bool more = listing_write_json(listing, out);
	evbuffer_add(out, "\n", !more);
	return more;
}

static void release_listing(void *listing)
{
	listing_free(listing);
}

static void on_listing(void *context, struct listing *listing, bool last)
{
	static bool (*const writers[])(void *, struct evbuffer *) = {
	        [RELAY_FRAMES] = write_frames, [RELAY_JSON] = write_json, [RELAY_EVENTS] = write_event_data};
	struct relay *relay = context;
	struct exchange *exchange = relay->exchange;
	enum relay_form form = relay->form;
	struct pieces pieces = {writers[form], release_listing, listing, listing_size(listing)};
	bool is_stream = relay->streaming || !last;
	if (is_stream && !admit_to_stream(relay, last)) {
		listing_free(listing);
		return;
	}
	if (last) {
		exchange->on_abandoned = NULL;
		free(relay);
	}
	if (form == RELAY_EVENTS)
		evbuffer_add_printf(exchange->body, "event: processes\ndata: ");
	if (is_stream)
		exchange_stream_pieces(exchange, pieces, last);
	else
		exchange_respond_in_pieces(
		        exchange, form == RELAY_FRAMES ? CONTROL_MEDIA_TYPE : "application/json", pieces);
}

static void on_abandoned(void *context)
{
	struct relay *relay = context;
	audit_abandon(&relay->audit);
	service_cancel(relay->call);
	free(relay);
}

void relay_refusal(struct api *api, struct exchange *exchange, struct refusal refusal)
{
	if (refusal.status == HTTP_TOO_MANY_REQUESTS)
		api->health->requests_throttled++;
	else
		api->health->requests_denied++;
	if (refusal.status == HTTP_UNAUTHORIZED)
		exchange_add_header(exchange, "WWW-Authenticate", "Bearer");
	exchange_refuse(exchange, refusal.status, refusal.message);
}

void relay_request(struct api *api, struct exchange *exchange, const Pp__Request *request,
                   enum relay_form form)
{
	char who[96];
	snprintf(who, sizeof(who), "%s over %s", exchange->peer, exchange->encrypted ? "HTTPS" : "HTTP");
	struct audit audit;
	audit_begin(&audit, who, request);

	bool offers_token = *exchange_header(exchange, "Authorization") && api->guard.token.configured;
	struct caller caller = {.sees_all = true,
	                        .may_act = offers_token || request_needs_authority(request),
	                        .allowance = &exchange->client->requests};
	struct refusal refusal = {0};
	if (caller.may_act)
		refusal = guard_check_token(&api->guard, exchange, request_changes_target(request));
	if (refusal.status) {
		audit_refusal(&audit, refusal.message);
		relay_refusal(api, exchange, refusal);
		return;
	}
	struct relay *relay = must(malloc(sizeof(*relay)));
	*relay = (struct relay){.api = api,
	                        .exchange = exchange,
	                        .call = service_call(api->service, &caller, request, on_reply, relay),
	                        .verb = request->verb,
	                        .form = form,
	                        .audit = audit};
	service_take_listings(relay->call, on_listing);
	exchange->on_abandoned = on_abandoned;
	exchange->context = relay;
	/* This wait has no end, and libevent notices that a client has gone only once it has answered. */
	if (request->await_target)
		start_stream(relay);
}
