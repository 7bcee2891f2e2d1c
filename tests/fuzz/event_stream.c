/* Whatever a stock runtime streams, the collector's series stay fit to export. No process is contacted. */
#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/collect/collect.h"
#include "daemon/collect/link.h"
#include "tests/fuzz/fuzz.h"

enum { LONGEST_STREAM = 65536 };

/* The collector's end of the stream, until it has taken that. */
static int session;

static int serve(void *context, const struct host_request *request, struct host_reply *reply)
{
	(void)context;
	*reply = (struct host_reply){.identity = {.pid = getpid(),
	                                          .has_coreclr = true,
	                                          .name_is_certain = true,
	                                          .reachable = true,
	                                          .version = "10"}};
	if (request->operation == HOST_INSPECT)
		return -1;
	int fd = request->operation == HOST_SEND_COMMAND ? session : -1;
	if (fd >= 0)
		session = -1;
	else
		*reply = (struct host_reply){.error = EPERM, .reason = "refused"};
	return fd;
}

static void subscribe(void *context, struct process *process)
{
	(void)context;
	char reason[HOST_REASON_SIZE];
	process_subscribe(process, &(struct collect_wish){.counters = "*,System.Runtime", .gc_events = true},
	                  reason);
}

static bool is_sound(const struct series *series)
{
	const struct metric *metric = series->metric;
	const char *name = metric->prometheus_name;
	for (size_t i = 0; i < series->tag_count; i++)
		for (size_t earlier = 0; earlier < i; earlier++)
			if (strcmp(series->tags[i].key, series->tags[earlier].key) == 0)
				return false;
	return !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] &&
	       !(*name >= '0' && *name <= '9') && (metric->kind != METRIC_TOTAL || series->value >= 0) &&
	       series->interval_seconds >= 0 &&
	       (series->distribution != NULL) == (metric->kind >= METRIC_HISTOGRAM);
}

static void check(void *context, struct process *process)
{
	(void)context;
	for (size_t i = 0; i < process->series.count; i++)
		if (!is_sound(process->series.items[i]))
			abort();
}

int fuzz_start(void)
{
	fuzz_seed_files("tests/captures/*.nettrace");
	return 100;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int ends[2];
	struct builder answer = link_message(IPC_OK, &(uint64_t){1}, sizeof(uint64_t));
	builder_bytes(&answer, data, size < LONGEST_STREAM ? size : LONGEST_STREAM);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0 ||
	    write(ends[0], answer.data, answer.size) != (ssize_t)answer.size)
		abort();
	shutdown(ends[0], SHUT_WR);
	session = ends[1];

	struct event_base *base = event_base_new();
	struct collector *collector =
	        collector_new(base, &(struct collect_options){
	                                    .host_call = serve,
	                                    .depth = COLLECT_SNAPSHOT,
	                                    .only_pid = getpid(),
	                                    .observer = {.on_added = subscribe, .on_sample = check},
	                            });
	for (char byte; read(ends[0], &byte, 1) < 0 && errno == EAGAIN;)
		event_base_loop(base, EVLOOP_ONCE);
	collector_free(collector);
	event_base_free(base);
	builder_fini(&answer);
	close(ends[0]);
	return 0;
}
