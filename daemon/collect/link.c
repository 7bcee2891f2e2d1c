#include "daemon/collect/link.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>
#include <utlist.h>

#include "daemon/collect/batch.h"
#include "daemon/collect/target.h"

enum { DEFAULT_TIMEOUT_SECONDS = 5, MAX_READS_TO_DRAIN = 64 };

#define LONGEST_RESEND_NS (250 * NS_PER_MS)

struct link {
	struct link *prev, *next;
	struct link **handle; /* NULL once closed */
	struct target *target;
	const struct link_type *type;
	void *owner;
	struct builder buffer; /* the message until it is sent, then the start of a frame */
	struct event *readable;
	struct event *timeout;
	struct channel_call *sending;
	uint64_t deadline_ns;
	uint64_t resend_ns; /* the pause after the last attempt */
	uint64_t resend_due_ns;
	char *obstacle; /* why that attempt failed, or NULL */
	bool is_answered;
	bool is_delivering;
	bool is_drained;
};

struct builder link_message(uint16_t command, const void *payload, size_t size)
{
	struct builder message = {0};
	size_t start = ipc_begin(&message, command);
	builder_bytes(&message, payload, size);
	ipc_end(&message, start);
	collect_allocated(message.data);
	return message;
}

static void release(struct link *link)
{
	DL_DELETE(link->target->links, link);
	if (!link->is_answered)
		target_wake(link->target, 0);
	if (link->is_answered && link->type->is_batched)
		batch_remove(link->target->collector->batch, link->readable);
	channel_cancel(&link->sending);
	free(link->obstacle);
	collect_close_event(link->readable);
	event_free(link->timeout);
	builder_fini(&link->buffer);
	free(link);
}

void link_close(struct link **handle)
{
	struct link *link = *handle;
	if (!link)
		return;
	*handle = NULL;
	link->handle = NULL;
	if (!link->is_delivering)
		release(link);
}

void link_close_all(struct target *target)
{
	while (target->links)
		link_close(target->links->handle);
}

static void end(struct link *link, int error, const char *cause)
{
	const struct link_type *type = link->type;
	void *owner = link->owner;
	link_close(link->handle);
	type->on_end(owner, error, cause);
}

static void take_frame(struct link *link, const struct ipc_frame *frame)
{
	if (frame->command == IPC_ERROR) {
		char raw[HOST_REASON_SIZE + 1], cause[HOST_REASON_SIZE];
		uint32_t code = ipc_read_error(frame, raw, sizeof(raw));
		collect_copy_text(cause, sizeof(cause), raw);
		end(link,
		    code == IPC_E_UNKNOWN_COMMAND ? EOPNOTSUPP
		    : code == IPC_E_FAILED        ? EREMOTEIO
		                                  : EPROTO,
		    cause);
		return;
	}
	if (frame->command != IPC_OK) {
		end(link, EPROTO, "its answer is not a reply");
		return;
	}
	if (!link->is_answered) {
		link->is_answered = link->target->has_answered = true;
		target_set_text(&link->target->process.unreachable, "");
		target_wake(link->target, 0);
		if (link->type->is_stream)
			event_del(link->timeout);
		if (link->type->is_batched)
			batch_add(link->target->collector->batch, link->readable);
	}
	link->type->on_frame(link->owner, frame->payload);
}

/* Returns how many bytes it has used. */
static size_t deliver(struct link *link, const uint8_t *bytes, size_t size)
{
	size_t used = 0;
	while (used < size && link->handle) {
		if (link->is_answered && link->type->on_bytes) {
			link->type->on_bytes(link->owner, bytes + used, size - used);
			return size;
		}
		struct ipc_frame frame;
		enum ipc_parse_result result = ipc_parse(bytes + used, size - used, &frame);
		if (result == IPC_PARSE_INCOMPLETE)
			break;
		if (result == IPC_PARSE_OK)
			take_frame(link, &frame);
		else
			end(link, EPROTO, "its answer is not Diagnostics IPC");
		used += frame.size;
	}
	return used < size ? used : size;
}

/* One read at a time, so that a busy process cannot delay the others. Returns whether more may wait. */
static bool read_once(struct link *link)
{
	struct collector *collector = link->target->collector;
	ssize_t size = read(link_descriptor(link), collector->input, sizeof(collector->input));
	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return false;
	if (size <= 0) {
		end(link, EPIPE, "it closed the connection");
		return false;
	}
	struct builder *buffer = &link->buffer;
	link->is_delivering = true;
	if (buffer->size) {
		builder_bytes(buffer, collector->input, (size_t)size);
		builder_consume(buffer, deliver(link, buffer->data, buffer->size));
	} else {
		size_t used = deliver(link, collector->input, (size_t)size);
		builder_bytes(buffer, collector->input + used, (size_t)size - used);
	}
	if (buffer->failed && link->handle)
		end(link, ENOMEM, "out of memory");
	if (!buffer->size)
		builder_fini(buffer);
	link->is_delivering = false;
	if (link->handle)
		return true;
	release(link);
	return false;
}

static void on_readable(evutil_socket_t fd, short what, void *argument)
{
	(void)fd;
	(void)what;
	read_once(argument);
}

void link_drain_all(struct target *target)
{
	/* A callback may close any link, so the walk starts again each time. */
	for (;;) {
		struct link *link;
		DL_SEARCH_SCALAR(target->links, link, is_drained, false);
		if (!link)
			return;
		link->is_drained = true;
		for (int reads = 0; reads < MAX_READS_TO_DRAIN && link->readable && read_once(link);)
			reads++;
	}
}

static void on_timeout(evutil_socket_t fd, short what, void *argument)
{
	(void)fd;
	(void)what;
	struct link *link = argument;
	link->target->collector->statistics.command_timeouts++;
	SCOPED_TEXT obstacle = link->obstacle;
	link->obstacle = NULL;
	end(link, ETIMEDOUT,
	    obstacle        ? obstacle
	    : link->sending ? TARGET_STALLED
	                    : "it does not answer on its diagnostics socket");
}

void link_set_timeout(struct link *link, uint64_t delay_ns)
{
	link->deadline_ns = collect_now_ns() + delay_ns;
	collect_arm(link->timeout, delay_ns);
}

bool link_is_sent(const struct link *link)
{
	return link->readable || (link->sending && channel_has_sent(link->sending));
}

int link_descriptor(const struct link *link)
{
	return link->readable ? event_get_fd(link->readable) : -1;
}

void link_open(struct link **handle, struct target *target, const struct link_type *type, void *owner,
               struct builder message)
{
	struct link *link = collect_allocated(malloc(sizeof(*link)));
	*link = (struct link){
	        .handle = handle, .target = target, .type = type, .owner = owner, .buffer = message};
	link->timeout = collect_allocated(evtimer_new(target->collector->base, on_timeout, link));
	link_set_timeout(link, (type->timeout_seconds ? type->timeout_seconds : DEFAULT_TIMEOUT_SECONDS) *
	                               NS_PER_SECOND);
	DL_APPEND(target->links, link);
	*handle = link;
	target_wake(target, 0);
}

static void on_sent(void *context, const void *answer, int fd)
{
	struct link *link = context;
	struct target *target = link->target;
	const struct host_reply *reply = answer;
	free(link->obstacle);
	link->obstacle = NULL;
	/* A new socket refuses between bind() and listen(), and the reverse port is empty between calls. */
	bool may_pass = reply->error == EAGAIN || collect_is_shortage(reply->error) ||
	                (reply->error == ECONNREFUSED && link->resend_ns < LONGEST_RESEND_NS &&
	                 !target->has_answered && !target->is_of_first_scan);
	if (fd >= 0) {
		builder_fini(&link->buffer);
		link->readable = collect_allocated(
		        event_new(target->collector->base, fd, EV_READ | EV_PERSIST, on_readable, link));
		event_add(link->readable, NULL);
	} else if (may_pass) {
		if (link->resend_ns < LONGEST_RESEND_NS)
			link->resend_ns += link->resend_ns + NS_PER_MS;
		link->resend_due_ns = collect_now_ns() + link->resend_ns;
		link->obstacle = collect_allocated(strdup(reply->reason));
		target_wake(target, link->resend_ns);
	} else {
		if (reply->error == ESRCH)
			target_end(target);
		end(link, reply->error, reply->reason);
	}
}

static struct link *first_unanswered(const struct target *target)
{
	struct link *link;
	DL_SEARCH_SCALAR(target->links, link, is_answered, false);
	return link;
}

bool link_has_unanswered(const struct target *target)
{
	return first_unanswered(target);
}

void link_send_next(struct target *target)
{
	struct link *link = first_unanswered(target);
	if (link && !link->readable && !link->sending && target_has_come(target, link->resend_due_ns))
		collector_call(target->collector, &link->sending,
		               (struct host_call){HOST_SEND_COMMAND, .process = target_key(target),
		                                  .message = &link->buffer, .deadline_ns = link->deadline_ns,
		                                  .on_answer = on_sent, .context = link});
}
