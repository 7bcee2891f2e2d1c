#include "daemon/listener.h"

#include <errno.h>
#include <event2/event.h>
#include <poll.h>
#include <utlist.h>

#include "daemon/log.h"

enum { BATCH = 16, REST_US = 100000 };

static const struct rate warning_rate = {.spacing_ms = 60000, .burst = 1};

/* They share the process's descriptors. */
static struct listener *listeners;

static void resume(evutil_socket_t fd, short what, void *listener)
{
	(void)fd;
	(void)what;
	evconnlistener_enable(((struct listener *)listener)->inner);
}

static void rest(struct listener *listener, suseconds_t microseconds)
{
	evconnlistener_disable(listener->inner);
	evtimer_add(listener->resume, &(struct timeval){.tv_usec = microseconds});
}

/* The context is whatever the accept callback has, so the listener is looked up. */
static void on_error(struct evconnlistener *inner, void *context)
{
	(void)context;
	int error = errno;
	/* accept() takes a descriptor before it looks for a client, so it also fails just after the last. */
	if (poll(&(struct pollfd){evconnlistener_get_fd(inner), POLLIN, 0}, 1, 0) == 0)
		return;
	bool has_room = false;
	for (struct listener *each = listeners; each && !has_room && (error == EMFILE || error == ENFILE);
	     each = each->next)
		has_room = clients_give_back_descriptor(each->clients);
	for (struct listener *each = listeners; each; each = each->next) {
		if (each->inner != inner)
			continue;
		each->clients->health->accept_failures++;
		if (allowance_take(&each->warnings, warning_rate))
			log_line(LOG_WARNING, "cannot accept a connection: %s", strerror(error));
		rest(each, has_room ? 0 : REST_US);
	}
}

void listener_init(struct listener *listener, struct event_base *base, int socket, struct clients *clients)
{
	*listener = (struct listener){
	        .inner = must(evconnlistener_new(base, NULL, NULL,
	                                         LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, socket)),
	        .clients = clients,
	        .resume = must(evtimer_new(base, resume, listener))};
	evconnlistener_set_error_cb(listener->inner, on_error);
	LL_PREPEND(listeners, listener);
}

void listener_fini(struct listener *listener)
{
	LL_DELETE(listeners, listener);
	event_free(listener->resume);
}

void listener_note_accepted(struct listener *listener)
{
	if (++listener->accepted % BATCH == 0)
		rest(listener, 0);
}
