/* Brings the signals that concern a stream to the event loop. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

struct event_base;

enum signal_kind {
	SIGNAL_END,     /* SIGINT, SIGTERM or SIGHUP; output that blocks is then given up */
	SIGNAL_SUSPEND, /* SIGTSTP */
	SIGNAL_CHILD,
};

typedef void signal_fn(void *context, enum signal_kind kind);

/* One watch at a time. Under nohup, a hang-up stays ignored. */
void signals_watch(struct event_base *base, signal_fn *on_signal, void *context);
/* From then on they are caught and dropped, so that a second Ctrl-C does not cut the tidying short. */
void signals_unwatch(void);

#endif
