#include "daemon/gzip.h"

#include <libdeflate.h>
#include <stdlib.h>

#include "daemon/log.h"

void gzip_in_place(struct evbuffer *buffer)
{
	struct libdeflate_compressor *compressor = must(libdeflate_alloc_compressor(1));
	size_t size = evbuffer_get_length(buffer);
	size_t room = libdeflate_gzip_compress_bound(compressor, size);
	void *packed = must(malloc(room));
	size_t packed_size =
	        libdeflate_gzip_compress(compressor, evbuffer_pullup(buffer, -1), size, packed, room);
	evbuffer_drain(buffer, size);
	evbuffer_add(buffer, packed, packed_size);
	free(packed);
	libdeflate_free_compressor(compressor);
}
