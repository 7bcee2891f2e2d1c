/*
 * Nothing can be read after an exit, but a stock runtime that shuts down removes its socket a millisecond or
 * two before. This hears of that, and takes the last reading then.
 */
#include <sys/inotify.h>
#include <unistd.h>

#include "daemon/collect/target.h"

static void on_removals(evutil_socket_t fd, short what, void *argument)
{
	(void)what;
	struct collector *collector = argument;
	struct inotify_event events[64]; /* the watches are on files, so no event has a name */
	ssize_t count = read(fd, events, sizeof(events)) / (ssize_t)sizeof(*events);
	for (ssize_t i = 0; i < count; i++) {
		struct target *target;
		HASH_FIND(by_watch, collector->endings.targets, &events[i].wd, sizeof(int), target);
		if (!target)
			continue;
		stock_read_last(target);
		endings_forget(target);
	}
}

static void on_opened(void *context, const void *answer, int descriptor)
{
	(void)answer;
	struct collector *collector = context;
	if (descriptor < 0)
		return;
	collector->endings.removals = collect_allocated(
	        event_new(collector->base, descriptor, EV_READ | EV_PERSIST, on_removals, collector));
	event_add(collector->endings.removals, NULL);
}

void endings_start(struct collector *collector)
{
	if (collector->options.depth == COLLECT_WATCH)
		collector_call(
		        collector, &collector->endings.call,
		        (struct host_call){HOST_OPEN_REMOVALS, .on_answer = on_opened, .context = collector});
}

void endings_stop(struct collector *collector)
{
	channel_cancel(&collector->endings.call);
	collect_close_event(collector->endings.removals);
}

static void on_watched(void *context, const void *answer, int descriptor)
{
	(void)descriptor;
	struct target *target = context;
	struct collector *collector = target->collector;
	const struct host_reply *reply = answer;
	target->ending.has_asked = !collector_was_hindered(reply);
	if (reply->error)
		return;
	target->ending.watch = reply->watch;
	HASH_ADD(by_watch, collector->endings.targets, ending.watch, sizeof(int), target);
}

void endings_follow(struct target *target)
{
	if (target->ending.has_asked || !target->has_socket || !target->collector->endings.removals)
		return;
	target->ending.has_asked = true;
	collector_call(target->collector, &target->ending.call,
	               (struct host_call){HOST_WATCH_SOCKET, .process = target_key(target),
	                                  .on_answer = on_watched, .context = target});
}

void endings_forget(struct target *target)
{
	struct collector *collector = target->collector;
	channel_cancel(&target->ending.call);
	if (!target->ending.watch)
		return;
	/* A killed runtime leaves its socket, and so the watch. */
	inotify_rm_watch(event_get_fd(collector->endings.removals), target->ending.watch);
	HASH_DELETE(by_watch, collector->endings.targets, target);
	target->ending.watch = 0;
}
