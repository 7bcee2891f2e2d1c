/* Gzip, compressed for speed. */
#ifndef PITCHPIPE_DAEMON_GZIP_H
#define PITCHPIPE_DAEMON_GZIP_H

#include <event2/buffer.h>
#include <stdbool.h>

/* One stream. The caller frees it with free(). */
struct gzip *gzip_new(void);
/* Drains `in`. Some of its bytes may reach `out` only with the last call. */
void gzip_add(struct gzip *gzip, struct evbuffer *in, bool last, struct evbuffer *out);

/* Replaces the buffer's bytes with their gzip form. */
void gzip_in_place(struct evbuffer *buffer);

#endif
