/*
 * A reply that lists processes or methods, written only as fast as its reader takes it. Each process is
 * described when its turn comes, and left out if it has gone by then.
 */
#ifndef PITCHPIPE_SERVICE_LISTING_H
#define PITCHPIPE_SERVICE_LISTING_H

#include <event2/buffer.h>

#include "daemon/service/service.h"

/* May outlive its call, but not its service. */
struct listing;

/* Owns the listing. With `last` the call is over; otherwise it misses rounds until the listing is freed. */
typedef void service_listing_fn(void *context, struct listing *listing, bool last);

/* The call's lists go to `on_listing` in place of its on_reply, with the same context. */
void service_take_listings(struct service_call *call, service_listing_fn *on_listing);

/*
 * Each appends the next piece, which is never empty, and returns whether more follow: of the reply's frames,
 * or of a JSON array on one line. Running out of memory ends the program.
 */
bool listing_write_frames(struct listing *listing, struct evbuffer *out);
bool listing_write_json(struct listing *listing, struct evbuffer *out);

/* The memory that it holds. */
size_t listing_size(const struct listing *listing);
void listing_free(struct listing *listing);

#endif
