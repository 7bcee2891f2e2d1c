/*
 * Runs a direct link on a thread of its own, which stands in for the daemon. A runtime whose event stream
 * is not read cannot exit, so the reading must go on while the output blocks.
 */
#include <errno.h>
#include <event2/bufferevent.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "cli/link.h"

enum { BACKLOG_MAX = 4 << 20 };

struct thread_link {
	struct link link;
	struct link *near_end;
	pthread_t thread;
	/* The thread's own, until it has been joined. */
	struct event_base *base;
	struct link *direct;
	struct bufferevent *far_end;
	unsigned skipped;
};

static void send_reply(struct thread_link *link, const Pp__Reply *reply)
{
	if (!wire_write_reply(bufferevent_get_output(link->far_end), reply))
		abort();
}

static void on_reply(void *context, const Pp__Reply *reply)
{
	struct thread_link *link = context;
	if (!reply->last && evbuffer_get_length(bufferevent_get_output(link->far_end)) > BACKLOG_MAX) {
		link->skipped++;
		return;
	}
	if (link->skipped) {
		Pp__Reply remark = PP__REPLY__INIT;
		remark.notice =
		        text_printf("%u samples were skipped while the output was stalled", link->skipped);
		send_reply(link, &remark);
		free(remark.notice);
		link->skipped = 0;
	}
	send_reply(link, reply);
}

static void on_hang_up(struct bufferevent *stream, short what, void *context)
{
	(void)stream, (void)what;
	event_base_loopbreak(((struct thread_link *)context)->base);
}

static void *run(void *context)
{
	event_base_dispatch(((struct thread_link *)context)->base);
	return NULL;
}

static void close_link(struct link *base)
{
	struct thread_link *link = (struct thread_link *)base;
	link->near_end->close(link->near_end);
	pthread_join(link->thread, NULL);
	link->direct->close(link->direct);
	bufferevent_free(link->far_end);
	event_base_free(link->base);
	free(link);
}

struct link *link_thread(const struct link_call *call, const char *scan_dir, const char *reverse_port)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0)
		die(EXIT_REFUSED, "cannot make a socket: %s", strerror(errno));
	struct thread_link *link = allocated(malloc(sizeof(*link)));
	*link = (struct thread_link){.link.close = close_link,
	                             .near_end = link_over(call, ends[0], "the collector"),
	                             .base = allocated(event_base_new())};
	link->far_end = allocated(bufferevent_socket_new(link->base, ends[1], BEV_OPT_CLOSE_ON_FREE));
	bufferevent_setcb(link->far_end, NULL, NULL, on_hang_up, link);
	bufferevent_enable(link->far_end, EV_READ);
	link->direct =
	        link_direct(&(struct link_call){link->base, call->options, call->request, on_reply, link},
	                    scan_dir, reverse_port);

	mallopt(M_ARENA_MAX, 1); /* The two threads take turns, so a second heap would only cost memory. */
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(&link->thread, NULL, run, link);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error)
		die(EXIT_REFUSED, "cannot start a thread: %s", strerror(error));
	return &link->link;
}
