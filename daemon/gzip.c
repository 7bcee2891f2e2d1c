#include "daemon/gzip.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>

#include "daemon/log.h"

enum { OUTPUT_STEP = 16 << 10 };

struct gzip {
	struct isal_zstream stream;
	_Alignas(max_align_t) uint8_t tables[ISAL_DEF_LVL1_SMALL];
};

struct gzip *gzip_new(void)
{
	struct gzip *gzip = must(malloc(sizeof(*gzip)));
	isal_deflate_init(&gzip->stream);
	gzip->stream.level = 1;
	gzip->stream.level_buf = gzip->tables;
	gzip->stream.level_buf_size = sizeof(gzip->tables);
	gzip->stream.gzip_flag = IGZIP_GZIP;
	return gzip;
}

void gzip_add(struct gzip *gzip, struct evbuffer *in, bool last, struct evbuffer *out)
{
	struct isal_zstream *stream = &gzip->stream;
	size_t size = evbuffer_get_length(in);
	uint8_t packed[OUTPUT_STEP];
	stream->next_in = size ? must(evbuffer_pullup(in, -1)) : packed;
	stream->avail_in = (uint32_t)size;
	stream->end_of_stream = last;
	do {
		stream->next_out = packed;
		stream->avail_out = sizeof(packed);
		if (isal_deflate(stream) != COMP_OK ||
		    evbuffer_add(out, packed, sizeof(packed) - stream->avail_out) != 0)
			must(NULL);
	} while (last ? stream->internal_state.state != ZSTATE_END : stream->avail_in > 0);
	evbuffer_drain(in, size);
}

void gzip_in_place(struct evbuffer *buffer)
{
	struct gzip *gzip = gzip_new();
	struct evbuffer *packed = must(evbuffer_new());
	gzip_add(gzip, buffer, true, packed);
	evbuffer_add_buffer(buffer, packed);
	evbuffer_free(packed);
	free(gzip);
}
