/* What a healthy runtime answers, and what good clients ask. */
#include "daemon/service/wire.h"
#include "tests/fuzz/daemon_rig.h"

#define MESSAGE(type, lower, ...) (&(type){PROTOBUF_C_MESSAGE_INIT(&pp__##lower##__descriptor), __VA_ARGS__})
#define TEXT(text) ((char *)(text))

static void add(struct builder *seed, uint16_t command, const void *message)
{
	record_add(seed, command, RECORD_FRAMED, packed(message));
}

static void add_stock_replies(struct builder *seed)
{
	struct builder unknown = {0}, info = {0};
	builder_u32(&unknown, IPC_E_UNKNOWN_COMMAND);
	record_add(seed, IPC_DESCRIBE, RECORD_ERROR, unknown);
	builder_bytes(&info, (uint8_t[sizeof(uint64_t) + IPC_COOKIE_SIZE]){1},
	              sizeof(uint64_t) + IPC_COOKIE_SIZE);
	static const char *const texts[] = {"dotnet app.dll", "Linux", "x64", RIG_NAME, "8.0.1"};
	for (size_t i = 0; i < sizeof(texts) / sizeof(*texts); i++)
		ipc_write_string(&info, texts[i]);
	record_add(seed, IPC_PROCESS_INFO2, RECORD_FRAMED, info);
}

static void add_sample(struct builder *seed, uint64_t second)
{
	uint64_t buckets[] = {1, second, 0, 4};
	Pp__Counter *counters[] = {
	        MESSAGE(Pp__Counter, counter, .name = TEXT("il-bytes-jitted"), .value = (double)second),
	        MESSAGE(Pp__Counter, counter, .name = TEXT("time-in-jit"), .value = (double)second),
	        MESSAGE(Pp__Counter, counter, .name = TEXT("events-lost-count"), .value = (double)second),
	        MESSAGE(Pp__Counter, counter, .name = TEXT("cpu-time"), .value = (double)second)};
	Pp__HostCounter *own =
	        MESSAGE(Pp__HostCounter, host_counter, .name = TEXT("jobs"), .value = 2,
	                .provider = TEXT("Host"), .is_total = true, .unit = TEXT("B"), .help = TEXT("Jobs"));
	Pp__Histogram *pauses =
	        MESSAGE(Pp__Histogram, histogram, .name = TEXT("pause"), .reason = TEXT("gc"), .n_buckets = 4,
	                .buckets = buckets, .count = 5 + second, .sum_seconds = 1, .max_seconds = 1);
	add(seed, IPC_SUBSCRIBE,
	    MESSAGE(Pp__Sample, sample, .monotonic_ns = second << 30, .unix_ns = 1, .n_counters = 4,
	            .counters = counters, .n_histograms = 1, .histograms = &pauses, .n_host_counters = 1,
	            .host_counters = &own));
}

struct builder rig_replies(bool is_stock)
{
	struct builder seed = {0};
	if (is_stock) {
		add_stock_replies(&seed);
		return seed;
	}
	add(&seed, IPC_DESCRIBE,
	    MESSAGE(Pp__Description, description, .protocol_version = 1, .name = TEXT(RIG_NAME),
	            .agent_version = TEXT("1"), .architecture = TEXT("x64"), .has_runtime = true));
	add_sample(&seed, 1);
	add_sample(&seed, 2);
	add(&seed, IPC_PITCH,
	    MESSAGE(Pp__PitchReport, pitch_report, .methods_pitched = 1, .pause_seconds = 0.5));
	add(&seed, IPC_BUDGET, MESSAGE(Pp__BudgetReport, budget_report, .bytes = 1, .live_bytes = 2));
	Pp__Method *method = MESSAGE(Pp__Method, method, .name = TEXT("A.B()"), .tier = TEXT("baseline"),
	                             .state = TEXT("live"), .il_bytes = 1, .compile_seconds = 0.5);
	for (int last = 0; last <= 1; last++) {
		add(&seed, IPC_LIST_METHODS,
		    MESSAGE(Pp__MethodChunk, method_chunk, .n_methods = 1, .methods = &method, .last = last));
		add(&seed, IPC_PROFILE,
		    MESSAGE(Pp__ProfileChunk, profile_chunk, .data = {2, (uint8_t[]){1, 2}}, .last = last));
	}
	return seed;
}

static void add_http(struct builder *seed, const char *line, const char *header, const void *body,
                     size_t size)
{
	char head[512];
	snprintf(head, sizeof(head),
	         "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " RIG_TOKEN
	         "\r\n%sContent-Length: %zu\r\n\r\n",
	         line, header, size);
	struct builder request = {0};
	builder_bytes(&request, head, strlen(head));
	builder_bytes(&request, body, size);
	record_add(seed, RIG_HTTP, RECORD_RAW, request);
}

struct builder rig_requests(void)
{
	struct builder seed = {0}, framed = {0};
	Pp__Request request = PP__REQUEST__INIT;
	request.name = TEXT(RIG_NAME);
	request.counters = TEXT("System.Runtime[time-in-jit],Host");
	request.interval_seconds = 1;
	request.pitch = MESSAGE(Pp__PitchRequest, pitch_request, .all = true);
	request.budget = MESSAGE(Pp__BudgetRequest, budget_request, .bytes = 1);
	for (request.verb = 0; request.verb <= PP__REQUEST__VERB__PAUSES; request.verb++)
		add(&seed, CONTROL_REQUEST, &request);
	request.verb = PP__REQUEST__VERB__SNAPSHOT;
	ipc_write_message(&framed, CONTROL_REQUEST, &request.base);
	add_http(&seed, "POST /api/v1/call", "Content-Type: " CONTROL_MEDIA_TYPE "\r\n", framed.data,
	         framed.size);
	builder_fini(&framed);

	static const char *const cases[][3] = {
	        {"GET /metrics", "", ""},
	        {"GET /metrics", "Accept: application/openmetrics-text;q=0.5\r\nAccept-Encoding: gzip\r\n",
	         ""},
	        {"GET /", "Origin: http://localhost\r\n", ""},
	        {"GET /api/v1/processes", "", ""},
	        {"GET /api/v1/stream?pid=" RIG_PID "&interval=1&counters=Host%5Bjobs%5D", "", ""},
	        {"GET /api/v1/processes/" RIG_PID, "", ""},
	        {"POST /api/v1/processes/" RIG_PID "/pitch?all=true", "", "{\"dry_run\": true}"},
	        {"GET /api/v1/processes/" RIG_PID "/budget", "", ""},
	        {"GET /api/v1/processes/" RIG_PID "/methods", "", ""},
	        {"GET /api/v1/processes/" RIG_PID "/profile", "", ""},
	};
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		add_http(&seed, cases[i][0], cases[i][1], cases[i][2], strlen(cases[i][2]));
	return seed;
}
