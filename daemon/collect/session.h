/* Starts, replaces and stops a stock runtime's EventPipe session, so that it follows the plan. */
#ifndef PITCHPIPE_COLLECT_SESSION_H
#define PITCHPIPE_COLLECT_SESSION_H

struct collector;
struct target;

void session_advance(struct target *target);

/* Closes the streams without a word, as is right when the process has ended. */
void session_free_all(struct target *target);

/* Stops every session of the collector outside the event loop, waiting two seconds at most. */
void session_stop_all(struct collector *collector);

#endif
