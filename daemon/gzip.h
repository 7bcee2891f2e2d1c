#ifndef PITCHPIPE_DAEMON_GZIP_H
#define PITCHPIPE_DAEMON_GZIP_H

#include <event2/buffer.h>

/* Replaces the buffer's bytes with their gzip form, compressed for speed. */
void gzip_in_place(struct evbuffer *buffer);

#endif
