#include "daemon/http/api.h"

#include <event2/keyvalq_struct.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/http/page.h"
#include "daemon/http/relay.h"
#include "daemon/service/parse.h"
#include "daemon/service/wire.h"

#define PROCESS_PATH "/api/v1/processes/"

enum { READ = EVHTTP_REQ_GET | EVHTTP_REQ_HEAD, WRITE = EVHTTP_REQ_POST | EVHTTP_REQ_PUT };

static bool write_exposition(void *exposition, struct evbuffer *out)
{
	return exposition_write(exposition, out);
}

static void release_exposition(void *exposition)
{
	exposition_free(exposition);
}

static void serve_metrics(struct api *api, struct exchange *exchange)
{
	double weight = exchange_weight(exchange, "Accept", "application/openmetrics-text");
	bool open_metrics = weight > 0 && weight >= exchange_weight(exchange, "Accept", "text/plain");
	struct exposition *exposition = metrics_gather(api->metrics, open_metrics);
	exchange_respond_in_pieces(exchange,
	                           open_metrics ? "application/openmetrics-text; version=1.0.0; charset=utf-8"
	                                        : "text/plain; version=0.0.4; charset=utf-8",
	                           (struct pieces){write_exposition, release_exposition, exposition,
	                                           exposition_size(exposition)});
}

static void serve_health(struct api *api, struct exchange *exchange)
{
	(void)api;
	evbuffer_add_printf(exchange->body, "ok\n");
	exchange_respond(exchange, HTTP_OK, "text/plain; charset=utf-8");
}

static void serve_call(struct api *api, struct exchange *exchange)
{
	Pp__Request *request;
	if (wire_read_request(evhttp_request_get_input_buffer(exchange->request), &request) != WIRE_MESSAGE) {
		api->health->requests_malformed++;
		exchange_refuse(exchange, HTTP_BADREQUEST, "the body is not a control request");
		return;
	}
	relay_request(api, exchange, request, RELAY_FRAMES);
	pp__request__free_unpacked(request, NULL);
}

/* A path that does not start with "/" follows PROCESS_PATH and a pid. With no `serve`, it is a control
 * request. */
static const struct route {
	const char *path;
	int methods;
	void (*serve)(struct api *api, struct exchange *exchange);
	Pp__Request__Verb verb;
} routes[] = {
        {"/metrics", READ, .serve = serve_metrics},
        {"/healthz", READ, .serve = serve_health},
        {"/api/v1/call", EVHTTP_REQ_POST, .serve = serve_call},
        {"/api/v1/processes", READ, .verb = PP__REQUEST__VERB__LIST},
        {"/api/v1/stream", EVHTTP_REQ_GET, .verb = PP__REQUEST__VERB__WATCH},
        {"", READ, .verb = PP__REQUEST__VERB__SNAPSHOT},
        {"pitch", EVHTTP_REQ_POST, .verb = PP__REQUEST__VERB__PITCH},
        {"budget", READ | WRITE, .verb = PP__REQUEST__VERB__BUDGET},
        {"methods", READ, .verb = PP__REQUEST__VERB__METHODS},
        {"profile", READ, .verb = PP__REQUEST__VERB__PROFILE},
};

/* Steps over up to 18 digits. */
static bool take_number(const char **text, uint64_t *number)
{
	size_t digits = strspn(*text, "0123456789");
	*number = strtoull(*text, NULL, 10);
	*text += digits;
	return digits && digits <= 18;
}

static bool set_flag(const char *text, protobuf_c_boolean *flag)
{
	bool value = true;
	bool understood = !*text || !parse_boolean(text, &value);
	*flag = value;
	return understood;
}

/* Borrows `text`. A mistyped dry_run must not pitch, so what is not understood is an error. */
static bool set_parameter(Pp__Request *request, const char *name, const char *text)
{
	uint64_t number;
	const char *rest = text;
	bool numeric = take_number(&rest, &number) && !*rest;
	bool pitch = request->verb == PP__REQUEST__VERB__PITCH,
	     watch = request->verb == PP__REQUEST__VERB__WATCH;
	if (pitch && strcmp(name, "all") == 0)
		return set_flag(text, &request->pitch->all);
	if (pitch && strcmp(name, "dry_run") == 0)
		return set_flag(text, &request->pitch->dry_run);
	if (request->verb == PP__REQUEST__VERB__BUDGET && strcmp(name, "bytes") == 0) {
		request->budget->bytes = number;
		request->budget->change = true;
		return numeric;
	}
	if (watch && strcmp(name, "counters") == 0) {
		request->counters = (char *)text;
		return true;
	}
	uint32_t *member = strcmp(name, "pid") == 0        ? &request->pid
	                   : strcmp(name, "interval") == 0 ? &request->interval_seconds
	                                                   : NULL;
	if (!watch || !member || !numeric || number > INT32_MAX)
		return false;
	*member = (uint32_t)number;
	return true;
}

/* The query's parameters, and the members of a JSON object in the body, all as text. */
static bool read_parameters(struct evhttp_request *http, struct evkeyvalq *parameters)
{
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(http));
	struct evbuffer *body = evhttp_request_get_input_buffer(http);
	if (evhttp_parse_query_str(query ? query : "", parameters) != 0)
		return false;
	if (!evbuffer_get_length(body))
		return true;
	json_t *object = json_loadb((char *)evbuffer_pullup(body, -1), evbuffer_get_length(body), 0, NULL);
	bool understood = json_is_object(object);
	for (void *member = json_object_iter(object); member;
	     member = json_object_iter_next(object, member)) {
		char *text = json_dumps(json_object_iter_value(member), JSON_ENCODE_ANY);
		understood = understood && text &&
		             evhttp_add_header(parameters, json_object_iter_key(member), text) == 0;
		free(text);
	}
	json_decref(object);
	return understood;
}

static void serve_verb(struct api *api, struct exchange *exchange, Pp__Request__Verb verb, uint32_t pid)
{
	Pp__PitchRequest pitch = PP__PITCH_REQUEST__INIT;
	Pp__BudgetRequest budget = PP__BUDGET_REQUEST__INIT;
	Pp__Request request = PP__REQUEST__INIT;
	request.verb = verb;
	request.pid = pid;
	request.pitch = &pitch;
	request.budget = &budget;

	struct evkeyvalq parameters;
	char problem[160] = "";
	if (!read_parameters(exchange->request, &parameters))
		strcpy(problem, "parameters must be name=value in the query, or a JSON object in the body");
	for (const struct evkeyval *each = parameters.tqh_first; each && !*problem;
	     each = each->next.tqe_next)
		if (!set_parameter(&request, each->key, each->value))
			snprintf(problem, sizeof(problem),
			         "the parameter '%.40s' is unknown here or has a bad value", each->key);
	bool writes = (int)evhttp_request_get_command(exchange->request) & WRITE;
	if (!*problem && verb == PP__REQUEST__VERB__BUDGET && writes != (bool)budget.change)
		strcpy(problem, "GET reads the budget, and PUT with the parameter 'bytes' changes it");

	if (*problem) {
		api->health->requests_malformed++;
		exchange_refuse(exchange, HTTP_BADREQUEST, problem);
	} else {
		relay_request(api, exchange, &request,
		              verb == PP__REQUEST__VERB__WATCH ? RELAY_EVENTS : RELAY_JSON);
	}
	evhttp_clear_headers(&parameters);
}

static const struct route *find_route(const char *path, uint64_t *pid)
{
	if (strncmp(path, PROCESS_PATH, strlen(PROCESS_PATH)) == 0) {
		path += strlen(PROCESS_PATH);
		if (!take_number(&path, pid) || !*pid || *pid > INT32_MAX ||
		    (*path && (*path++ != '/' || *path == '/')))
			return NULL;
	} else if (*path != '/') {
		return NULL;
	}
	for (size_t i = 0; i < sizeof(routes) / sizeof(*routes); i++)
		if (strcmp(path, routes[i].path) == 0)
			return &routes[i];
	return NULL;
}

static void refuse_method(struct exchange *exchange, int allowed)
{
	char list[32];
	snprintf(list, sizeof(list), "%s%s%s%s", allowed & EVHTTP_REQ_GET ? ", GET" : "",
	         allowed & EVHTTP_REQ_HEAD ? ", HEAD" : "", allowed & EVHTTP_REQ_POST ? ", POST" : "",
	         allowed & EVHTTP_REQ_PUT ? ", PUT" : "");
	exchange_add_header(exchange, "Allow", list + strlen(", "));
	exchange_refuse(exchange, HTTP_BADMETHOD, "this path does not take that method");
}

void api_handle(void *context, struct exchange *exchange)
{
	struct api *api = context;
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(exchange->request));
	int method = (int)evhttp_request_get_command(exchange->request);
	path = path && *path ? path : "/";
	uint64_t pid = 0;
	const struct route *route = find_route(path, &pid);
	struct refusal refusal = guard_check_site(&api->guard, exchange, strcmp(path, "/") == 0);
	if (refusal.status) {
		relay_refusal(api, exchange, refusal);
	} else if (page_has(path)) {
		if (method & READ)
			page_serve(exchange, path);
		else
			refuse_method(exchange, READ);
	} else if (!route) {
		exchange_refuse(exchange, HTTP_NOTFOUND, "there is no such path");
	} else if (!(method & route->methods)) {
		refuse_method(exchange, route->methods);
	} else if (route->serve) {
		route->serve(api, exchange);
	} else {
		serve_verb(api, exchange, route->verb, (uint32_t)pid);
	}
}
