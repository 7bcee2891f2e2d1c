/* A full-screen view on the event loop. It scrolls, and handles the keys q, p and r itself. */
#ifndef CLI_SCREEN_H
#define CLI_SCREEN_H

#include "cli/page.h"

struct event_base;

struct view {
	/* Lines up to the first table header stay in place while the rest scrolls. */
	void (*lay_out)(void *context, struct page *page);
	void (*on_key)(void *context, int key); /* may be NULL */
	const char *key_help;                   /* for the keys that on_key takes */
	void *context;
};

/* False, with nothing changed, unless input and output are a capable terminal. q breaks the loop. */
bool screen_open(struct event_base *base, const struct view *view);
bool screen_is_open(void);

/* The rest do nothing while no screen is open. */

/* Lays the view out again, unless the user has paused it. */
void screen_refresh(void);
/* Shows a line under the view until the next one, which may be empty; false without a screen. */
bool screen_notice(const char *message);
/* Gives the terminal back until the next refresh. */
void screen_leave(void);
void screen_close(void);

#endif
