#include "agent/trace_request.h"

#include <errno.h>
#include <stdlib.h>

enum { SESSION_STREAMING = 0, FORMAT_NETTRACE = 1, FEEDS_MAX = 64 };

/* The ids listed are the only ones wanted, or else the only ones not. */
struct event_filter {
	bool lists_wanted;
	struct cursor ids;
};

static struct event_filter read_filter(struct cursor *in)
{
	struct event_filter filter = {.lists_wanted = cursor_u8(in)};
	uint32_t count = cursor_u32(in);
	if (count > in->left / sizeof(uint32_t))
		cursor_fail(in);
	filter.ids = cursor_slice(in, count * sizeof(uint32_t));
	return filter;
}

static bool passes(struct event_filter filter, uint32_t id)
{
	while (filter.ids.left)
		if (cursor_u32(&filter.ids) == id)
			return filter.lists_wanted;
	return !filter.lists_wanted;
}

static uint32_t add_feed(struct trace_request *request, const char *provider, const char *arguments)
{
	uint32_t interval_ms = counter_feed_interval(arguments);
	if (!interval_ms || strlen(provider) >= HOST_NAME_SIZE)
		return 0;
	for (const struct counter_feed *feed = request->feeds; feed; feed = feed->next)
		if (strcasecmp(feed->provider, provider) == 0)
			return 0;
	struct counter_feed *feed =
	        ++request->feed_count > FEEDS_MAX ? NULL : counter_feed_new(provider, interval_ms);
	if (!feed)
		return IPC_E_FAILED;
	feed->next = request->feeds;
	request->feeds = feed;
	return 0;
}

/*
 * u64 keywords, u32 level, name, arguments, and in version 5 a filter. A provider that we do not have is
 * accepted, and stays silent.
 */
static uint32_t read_provider(struct trace_request *request, uint16_t command, struct cursor *in)
{
	uint64_t keywords = cursor_u64(in);
	uint32_t level = cursor_u32(in);
	errno = 0;
	char *name = ipc_read_string(in);
	char *arguments = ipc_read_string(in);
	struct event_filter filter =
	        command == IPC_COLLECT_TRACING5 ? read_filter(in) : (struct event_filter){0};
	uint32_t error = 0;
	if (in->failed || !*name)
		error = errno == ENOMEM ? IPC_E_FAILED : IPC_E_BAD_ENCODING;
	else if (!filter.lists_wanted) /* EventCounters have no fixed id that a filter could list. */
		error = add_feed(request, name, arguments);
	if (!error && strcasecmp(name, CLR_PROVIDER) == 0 && (keywords & KEYWORD_JIT) &&
	    (level == LEVEL_ALWAYS || level >= LEVEL_INFORMATIONAL)) {
		request->wants_method_event[true] |= passes(filter, METHOD_LOAD_VERBOSE);
		request->wants_method_event[false] |= passes(filter, METHOD_UNLOAD_VERBOSE);
	}
	free(name);
	free(arguments);
	return error;
}

/* Version 1 always wants it, versions 2 and 3 have a switch, and later ones its provider's keywords. */
static bool read_rundown(uint16_t command, struct cursor *in)
{
	if (command >= IPC_COLLECT_TRACING4)
		return cursor_u64(in) & KEYWORD_JIT;
	return command == IPC_COLLECT_TRACING || cursor_u8(in);
}

/*
 * In version 5 a u32 type of session; u32 buffer size, u32 format, rundown, from version 3 a byte that asks
 * for stacks, u32 count, providers.
 */
uint32_t trace_request_read(struct trace_request *request, uint16_t command, struct cursor payload)
{
	struct cursor *in = &payload;
	*request = (struct trace_request){0};
	if (command == IPC_COLLECT_TRACING5 && cursor_u32(in) != SESSION_STREAMING)
		return IPC_E_NOT_SUPPORTED;
	request->buffer_mb = cursor_u32(in);
	uint32_t format = cursor_u32(in);
	request->wants_rundown = read_rundown(command, in);
	if (command >= IPC_COLLECT_TRACING3)
		cursor_u8(in);
	uint32_t providers = cursor_u32(in);
	if (in->failed)
		return IPC_E_BAD_ENCODING;
	if (format != FORMAT_NETTRACE)
		return IPC_E_NOT_SUPPORTED;
	if (!request->buffer_mb || !providers)
		return IPC_E_BAD_ARGUMENT;
	uint32_t error = 0;
	for (; providers && !error; providers--)
		error = read_provider(request, command, in);
	return error;
}

void trace_request_fini(struct trace_request *request)
{
	while (request->feeds) {
		struct counter_feed *feed = request->feeds;
		request->feeds = feed->next;
		free(feed);
	}
}
