#include "jitcore/code/events.h"

#include "jitcore/code/bodies.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct code_listener *_Atomic listeners;

/* Listeners write to their parent's files and sockets, so a child has none. */
static void forget_listeners(void)
{
	listeners = NULL;
	pthread_mutex_init(&lock, NULL);
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_listeners);
}

void code_add_listener(struct code_listener *listener)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
	pthread_mutex_lock(&lock);
	listener->next = listeners;
	listeners = listener;
	pthread_mutex_unlock(&lock);
}

void code_notify(enum code_event event, const struct code_body *body)
{
	if (!listeners)
		return;
	pthread_mutex_lock(&lock);
	for (struct code_listener *listener = listeners; listener; listener = listener->next)
		listener->notify(listener, event, body);
	pthread_mutex_unlock(&lock);
}

void code_replay(struct code_listener *listener)
{
	pthread_mutex_lock(&bodies.cycle_lock);
	FOR_EACH_BODY(body) {
		if (body->code.start) {
			pthread_mutex_lock(&lock);
			listener->notify(listener, CODE_PRESENT, &body->code);
			pthread_mutex_unlock(&lock);
		}
	}
	pthread_mutex_unlock(&bodies.cycle_lock);
}
