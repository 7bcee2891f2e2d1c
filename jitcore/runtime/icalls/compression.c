/* DeflateStream and GZipStream, on zlib. Results are byte counts, or negative: zlib's errors or a callback's.
 */
#include "jitcore/runtime/icalls/tables.h"

#include <stdlib.h>
#include <zlib.h>

/* Reads from the managed stream underneath, or writes all the bytes to it. */
typedef int32_t transfer_function(void *bytes, int32_t size, void *context);

struct deflate_stream {
	z_stream zlib;
	transfer_function *transfer;
	void *context;
	bool is_compressing, is_gzip;
	bool has_ended; /* the compressed data, or one member of a gzip file */
	Bytef buffer[4096];
};

static struct deflate_stream *open_stream(int32_t is_compressing, int32_t is_gzip,
                                          transfer_function *transfer, void *context)
{
	enum { GZIP_HEADER = 16, MEMORY_LEVEL = 8 };
	struct deflate_stream *stream = malloc(sizeof(*stream));
	int window = is_gzip ? MAX_WBITS + GZIP_HEADER : -MAX_WBITS;

	if (!stream)
		return NULL;
	*stream = (struct deflate_stream){.transfer = transfer,
	                                  .context = context,
	                                  .is_compressing = is_compressing,
	                                  .is_gzip = is_gzip};

	int status = is_compressing ? deflateInit2(&stream->zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window,
	                                           MEMORY_LEVEL, Z_DEFAULT_STRATEGY)
	                            : inflateInit2(&stream->zlib, window);

	if (status == Z_OK)
		return stream;
	free(stream);
	return NULL;
}

/* Compresses all the input that zlib has been given, and hands on what comes out. */
static int32_t drain(struct deflate_stream *stream, int flush)
{
	do {
		stream->zlib.next_out = stream->buffer;
		stream->zlib.avail_out = sizeof(stream->buffer);
		if (deflate(&stream->zlib, flush) == Z_STREAM_ERROR)
			return Z_STREAM_ERROR;

		int32_t size = (int32_t)(sizeof(stream->buffer) - stream->zlib.avail_out);
		int32_t written = size ? stream->transfer(stream->buffer, size, stream->context) : 0;

		if (written < 0) {
			stream->zlib.avail_in = 0; /* the caller's buffer is about to go */
			return written;
		}
	} while (stream->zlib.avail_out == 0);
	return 0;
}

static int32_t write_stream(struct deflate_stream *stream, Bytef *bytes, int32_t size)
{
	stream->zlib.next_in = bytes;
	stream->zlib.avail_in = size;

	int32_t status = drain(stream, Z_NO_FLUSH);

	return status < 0 ? status : size;
}

static int32_t flush_stream(struct deflate_stream *stream)
{
	return stream->is_compressing && stream->zlib.total_in ? drain(stream, Z_SYNC_FLUSH) : 0;
}

/* Returns as soon as there is something to return, so that a reader of a pipe is not held up. */
static int32_t read_stream(struct deflate_stream *stream, Bytef *bytes, int32_t size)
{
	enum { GZIP_FIRST_BYTE = 0x1f };
	z_stream *zlib = &stream->zlib;

	zlib->next_out = bytes;
	zlib->avail_out = size;
	while (size > 0) {
		if (stream->has_ended &&
		    (!stream->is_gzip || (zlib->avail_in && *zlib->next_in != GZIP_FIRST_BYTE)))
			return 0;
		if (stream->has_ended && zlib->avail_in)
			inflateReset(zlib);

		int status = inflate(zlib, Z_SYNC_FLUSH);

		if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
			return status < 0 ? status : Z_DATA_ERROR;
		stream->has_ended = status == Z_STREAM_END;
		if (zlib->next_out != bytes)
			break;
		if (zlib->avail_in || (stream->has_ended && !stream->is_gzip))
			continue;

		int32_t count = stream->transfer(stream->buffer, sizeof(stream->buffer), stream->context);

		if (count <= 0)
			return count;
		zlib->next_in = stream->buffer;
		zlib->avail_in = count;
	}
	return size - (int32_t)zlib->avail_out;
}

static int32_t close_stream(struct deflate_stream *stream)
{
	int32_t status = 0;

	if (stream->is_compressing) {
		status = drain(stream, Z_FINISH);
		deflateEnd(&stream->zlib);
	} else {
		inflateEnd(&stream->zlib);
	}
	free(stream);
	return status;
}

const struct icall compression_icalls[] = {
        ICALL_LIBRARY("MonoPosixHelper"),
        ICALL("CreateZStream", open_stream),
        ICALL("ReadZStream", read_stream),
        ICALL("WriteZStream", write_stream),
        ICALL("Flush", flush_stream),
        ICALL("CloseZStream", close_stream),
        ICALL_END,
};
