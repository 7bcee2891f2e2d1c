#include "jitcore/runtime/open_streams.h"

#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/throw.h"

#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

struct stream {
	struct stream *next;
	uint32_t handle; /* weak, and kept until the finalizer has run */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream *streams;
static size_t count, count_to_prune;

static void prune(void)
{
	for (struct stream **link = &streams, *stream; (stream = *link);) {
		if (handle_target(stream->handle)) {
			link = &stream->next;
			continue;
		}
		*link = stream->next;
		count--;
		handle_free(stream->handle);
		free(stream);
	}
	count_to_prune = 2 * count;
}

void open_streams_note(struct object *object)
{
	if (!vtable_is_assignable(object_vtable(object),
	                          ONCE(vtable_require(corlib_type("System.IO", "FileStream")))))
		return;
	uint32_t handle = handle_new(object, HANDLE_WEAK_TRACKING);
	struct stream *stream = malloc(sizeof *stream);

	if (!stream) {
		handle_free(handle);
		throw_out_of_memory();
	}
	stream->handle = handle;
	pthread_mutex_lock(&lock);
	LL_PREPEND(streams, stream);
	if (++count > count_to_prune)
		prune();
	pthread_mutex_unlock(&lock);
}

static void flush(void *stream)
{
	if (FIELD(stream, bool, "buf_dirty"))
		INVOKE(CORLIB_METHOD("System.IO", "FileStream", "FlushBuffer()"), stream);
}

void open_streams_flush(void)
{
	/* Managed code runs meanwhile, so the list is taken out from under the lock, and put back. */
	pthread_mutex_lock(&lock);
	struct stream *taken = streams;
	streams = NULL;
	pthread_mutex_unlock(&lock);
	for (const struct stream *stream = taken; stream; stream = stream->next) {
		struct object *object = handle_target(stream->handle);

		if (object)
			invoke_protected(flush, object);
	}
	pthread_mutex_lock(&lock);
	LL_CONCAT(streams, taken);
	pthread_mutex_unlock(&lock);
}
