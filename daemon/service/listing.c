#include "daemon/service/listing.h"

#include <stdlib.h>

#include "daemon/collect/support.h"
#include "daemon/service/internal.h"
#include "daemon/service/json.h"
#include "daemon/service/wire.h"

enum { LEAST_PIECE = 32 << 10, METHOD_TEXT_SIZE = 4096 };

struct listing {
	struct service *service;
	struct service_call *stream; /* which waits for it; or NULL */
	struct caller caller;
	Pp__Reply *ending; /* the rest of the reply */
	bool of_methods;
	struct builder items; /* pids, or the sizes of the chunks; 32 bits each */
	struct cursor items_left;
	struct builder chunks; /* an agent's, of methods */
	struct cursor chunks_left;
	size_t written; /* elements of the JSON array */
	bool has_begun;
	uint64_t work_ns;
};

/* Some of a list, as a reply. That of the last part has the other fields too. */
struct part {
	Pp__Reply reply;
	struct obstack arena;
	Pp__MethodChunk *chunk; /* or NULL */
};

static void take_processes(struct listing *listing, size_t most, struct part *part)
{
	Pp__Reply *reply = &part->reply;
	reply->processes = ARENA_ARRAY(&part->arena, Pp__Process *, most);
	while (reply->n_processes < most && listing->items_left.left) {
		struct process *process =
		        collector_find(listing->service->collector, (pid_t)cursor_u32(&listing->items_left));
		if (process && caller_may_see(&listing->caller, process))
			reply->processes[reply->n_processes++] =
			        caller_describe(&part->arena, &listing->caller, process, NULL, false);
	}
}

/* An unpacked message shares the default of an empty string, and owns any other. */
static void repair_text(char **text)
{
	if (!**text)
		return;
	char *repaired = collect_keep_text(*text, METHOD_TEXT_SIZE);
	free(*text);
	*text = repaired;
}

/* Chunks join as they are, since a repeated field of a message may be continued. */
static void take_methods(struct listing *listing, size_t most, struct part *part)
{
	size_t size = 0;
	for (size_t i = 0; i < most && listing->items_left.left; i++)
		size += cursor_u32(&listing->items_left);
	Pp__MethodChunk *chunk = part->chunk = collect_allocated(
	        pp__method_chunk__unpack(NULL, size, size ? cursor_take(&listing->chunks_left, size) : NULL));
	for (size_t i = 0; i < chunk->n_methods; i++) {
		repair_text(&chunk->methods[i]->name);
		repair_text(&chunk->methods[i]->tier);
		repair_text(&chunk->methods[i]->state);
	}
	part->reply.n_methods = chunk->n_methods;
	part->reply.methods = chunk->methods;
}

/* Takes up to `most` items, and returns whether more follow. */
static bool part_init(struct part *part, struct listing *listing, size_t most)
{
	*part = (struct part){.reply = PP__REPLY__INIT};
	arena_init(&part->arena);
	(listing->of_methods ? take_methods : take_processes)(listing, most, part);
	if (listing->items_left.left)
		return true;
	part->reply.last = listing->ending->last;
	part->reply.unix_ns = listing->ending->unix_ns;
	if (listing->of_methods) {
		part->reply.n_processes = listing->ending->n_processes;
		part->reply.processes = listing->ending->processes;
	}
	return false;
}

static void part_fini(struct part *part)
{
	pp__method_chunk__free_unpacked(part->chunk, NULL);
	obstack_free(&part->arena, NULL);
}

typedef void spell_fn(struct listing *listing, const Pp__Reply *part, bool more, struct evbuffer *out);

static bool write_piece(struct listing *listing, spell_fn *spell, struct evbuffer *out)
{
	uint64_t began_ns = work_clock_ns();
	size_t before = evbuffer_get_length(out);
	bool more;
	do {
		struct part part;
		more = part_init(&part, listing, 1);
		spell(listing, &part.reply, more, out);
		part_fini(&part);
	} while (more && evbuffer_get_length(out) - before < LEAST_PIECE);
	listing->work_ns += work_clock_ns() - began_ns;
	return more;
}

static void spell_frames(struct listing *listing, const Pp__Reply *part, bool more, struct evbuffer *out)
{
	(void)listing;
	collect_allocated((more ? wire_write_part : wire_write_reply)(out, part) ? out : NULL);
}

static void spell_json(struct listing *listing, const Pp__Reply *part, bool more, struct evbuffer *out)
{
	evbuffer_add(out, "[", !listing->has_begun);
	listing->has_begun = true;
	for (size_t i = 0; i < (listing->of_methods ? part->n_methods : part->n_processes); i++) {
		evbuffer_add(out, ",", listing->written++ > 0);
		json_write(listing->of_methods ? message_json(&part->methods[i]->base)
		                               : process_json(part->processes[i]),
		           out);
	}
	if (!more)
		evbuffer_add(out, "]\n", 2);
}

bool listing_write_frames(struct listing *listing, struct evbuffer *out)
{
	return write_piece(listing, spell_frames, out);
}

bool listing_write_json(struct listing *listing, struct evbuffer *out)
{
	return write_piece(listing, spell_json, out);
}

size_t listing_size(const struct listing *listing)
{
	return sizeof(*listing) + listing->items.size + listing->chunks.size;
}

void listing_detach(struct service_call *call)
{
	if (call->listing)
		call->listing->stream = NULL;
	call->listing = NULL;
}

void listing_free(struct listing *listing)
{
	if (listing->stream) {
		listing->stream->listing_work_ns = listing->work_ns;
		listing_detach(listing->stream);
	}
	pp__reply__free_unpacked(listing->ending, NULL);
	builder_fini(&listing->items);
	builder_fini(&listing->chunks);
	free(listing);
}

void service_take_listings(struct service_call *call, service_listing_fn *on_listing)
{
	call->on_listing = on_listing;
}

static void send_whole(struct service_call *call, struct listing *listing)
{
	uint64_t began_ns = work_clock_ns();
	struct part whole;
	part_init(&whole, listing, listing->items.size / sizeof(uint32_t));
	call->on_reply(call->context, &whole.reply);
	part_fini(&whole);
	listing->work_ns = work_clock_ns() - began_ns;
	listing_free(listing);
}

void listing_send(struct service_call *call, const Pp__Reply *ending)
{
	struct listing *listing = collect_allocated(malloc(sizeof(*listing)));
	*listing = (struct listing){.service = call->service,
	                            .stream = call,
	                            .caller = call->caller,
	                            .ending = message_copy(&ending->base),
	                            .of_methods = call->request->verb == PP__REQUEST__VERB__METHODS,
	                            .items = call->chunk_sizes,
	                            .chunks = call->gathered};
	call->chunk_sizes = call->gathered = (struct builder){0};
	call->listing = listing;
	for (struct process *process = NULL;
	     !listing->of_methods && (process = collector_next(call->service->collector, process));)
		builder_u32(&listing->items, (uint32_t)process->pid);
	collect_allocated(listing->items.failed ? NULL : listing);
	listing->items_left = cursor_over(listing->items.data, listing->items.size);
	listing->chunks_left = cursor_over(listing->chunks.data, listing->chunks.size);
	if (call->on_listing)
		call->on_listing(call->context, listing, ending->last);
	else
		send_whole(call, listing);
}
