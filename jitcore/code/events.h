/* Telling profilers when code comes and goes. */
#pragma once

#include "jitcore/code/code.h"

enum code_event {
	CODE_LOADED,   /* before its first call; also for the new copy of a body that is moved */
	CODE_UNLOADED, /* before its address is used again */
	CODE_PRESENT,  /* only from code_replay() */
};

/*
 * `notify` runs on the thread that compiles or pitches, so it must be quick, and must not run managed
 * code or start a cycle. The body, its code and body->cell->method are valid during the call.
 */
struct code_listener {
	void (*notify)(struct code_listener *listener, enum code_event event, const struct code_body *body);
	struct code_listener *next;
};

/* For the life of the process. */
void code_add_listener(struct code_listener *listener);

/* Gives CODE_PRESENT for each body held now. The listener need not have been added. */
void code_replay(struct code_listener *listener);
