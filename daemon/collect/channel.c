#include "daemon/collect/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "daemon/collect/collector.h"
#include "daemon/collect/procfs.h"
#include "daemon/collect/workers.h"

#define RETRY_NS (10 * NS_PER_MS)
#define STALL_NS (CHANNEL_STALL_SECONDS * NS_PER_SECOND)

/* Calls under way: those not yet slow; those about one user's processes; all that are about processes. */
enum { PROMPT_MAX = 8, PER_USER_MAX = 64, SENT_MAX = WORKERS_MAX - 8 };

enum call_state { QUEUED, SENT, ANSWERED, STATE_COUNT };

struct channel_call {
	struct channel_call *prev, *next;
	struct channel_call **handle; /* NULL if nobody listens */
	struct channel *channel;
	struct channel_request request; /* its bytes follow this struct */
	enum call_state state;
	uint32_t tag;
	uint64_t sent_ns;
	bool has_stalled;
	bool knows_owner;
	struct procfs_owner owner;
	int descriptor; /* while it is under way, a stand-in that keeps room for the reply's */
	void *reply;
};

struct channel {
	const struct channel_type *type;
	void *context;
	int socket;
	int error; /* why it is closed, or 0 */
	uint32_t next_tag;
	struct event *readable;
	struct event *timer;
	struct channel_call *calls[STATE_COUNT];
};

static void move(struct channel_call *call, enum call_state state)
{
	DL_DELETE(call->channel->calls[call->state], call);
	call->state = state;
	DL_APPEND(call->channel->calls[state], call);
}

static void release(struct channel_call *call)
{
	DL_DELETE(call->channel->calls[call->state], call);
	if (call->handle)
		*call->handle = NULL;
	collect_close_scoped(&call->descriptor);
	free(call->reply);
	free(call);
}

/* Moves it among the answered, with an empty reply. */
static void conclude(struct channel_call *call)
{
	collect_close_scoped(&call->descriptor);
	call->descriptor = -1;
	free(call->reply);
	call->reply = collect_zeroed(call->channel->type->reply_size);
	move(call, ANSWERED);
}

static void fail(struct channel_call *call, int error)
{
	conclude(call);
	call->channel->type->make_failure(call->reply, error);
}

static void deliver(struct channel_call *call)
{
	const struct channel *channel = call->channel;
	struct channel_call answered = *call;
	call->reply = NULL;
	call->descriptor = -1;
	release(call);
	if (channel->type->on_reply)
		channel->type->on_reply(channel->context, answered.reply);
	if (answered.handle)
		answered.request.on_answer(answered.request.context, answered.reply, answered.descriptor);
	else
		collect_close_scoped(&answered.descriptor);
	free(answered.reply);
}

static bool receive_one(struct channel *channel)
{
	struct call_header header = {0};
	ssize_t size = recv(channel->socket, &header, sizeof(header), MSG_PEEK | MSG_DONTWAIT);
	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return false;
	struct channel_call *call;
	DL_SEARCH_SCALAR(channel->calls[SENT], call, tag, header.tag);
	if (size <= 0 || !call) {
		channel->error = EPIPE;
		event_del(channel->readable);
		while (channel->calls[SENT])
			fail(channel->calls[SENT], channel->error);
		return false;
	}
	conclude(call);
	_Alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof(int))];
	struct iovec parts[] = {{&header, sizeof(header)}, {call->reply, channel->type->reply_size}};
	struct msghdr message = {.msg_iov = parts,
	                         .msg_iovlen = LENGTH_OF(parts),
	                         .msg_control = space,
	                         .msg_controllen = sizeof(space)};
	if (recvmsg(channel->socket, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) < 0)
		fail(call, errno);
	else if (header.error || (message.msg_flags & MSG_CTRUNC))
		fail(call, header.error ? header.error : EMFILE);
	else if (CMSG_FIRSTHDR(&message))
		memcpy(&call->descriptor, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(call->descriptor));
	return channel->calls[SENT];
}

/* Returns false if the socket is full. */
static bool transmit(struct channel_call *call, uint64_t now)
{
	struct channel *channel = call->channel;
	struct call_header header = {.tag = call->tag};
	struct iovec parts[] = {{&header, sizeof(header)}, {call + 1, call->request.size}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = LENGTH_OF(parts)};
	if (channel->error) {
		fail(call, channel->error);
	} else if ((!call->request.gives_descriptor || call->descriptor >= 0 ||
	            (call->descriptor = fcntl(channel->socket, F_DUPFD_CLOEXEC, 0)) >= 0) &&
	           sendmsg(channel->socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0) {
		call->sent_ns = now;
		move(call, SENT);
	} else if (errno != EAGAIN) {
		fail(call, errno);
	}
	return call->state != QUEUED;
}

/* Looked up only when calls pile up. */
static const struct procfs_owner *owner_of(struct channel_call *call)
{
	if (!call->knows_owner)
		procfs_read_owner(call->request.pid, &call->owner);
	call->knows_owner = true;
	return &call->owner;
}

static bool must_wait(struct channel_call *call, size_t sent)
{
	size_t of_its_user = 0;
	for (struct channel_call *other = call->channel->calls[SENT]; other; other = other->next) {
		/* A call can hang for longer than its process lives, and the pid then serves another. */
		if (other->request.pid == call->request.pid &&
		    (!other->has_stalled || owner_of(other)->inode == owner_of(call)->inode))
			return true;
		of_its_user += sent >= PER_USER_MAX && owner_of(other)->uid == owner_of(call)->uid;
	}
	return call->request.pid && (of_its_user >= PER_USER_MAX || sent >= SENT_MAX);
}

/* Sends what may go, and sets the timer for whatever comes next. */
static void pump(struct channel *channel)
{
	uint64_t now = collect_now_ns(), due = UINT64_MAX;
	size_t sent = 0, prompt = 0;
	struct channel_call *call, *next;
	DL_FOREACH(channel->calls[SENT], call) {
		sent++;
		prompt += now - call->sent_ns < channel->type->slow_ms * NS_PER_MS;
	}
	DL_FOREACH_SAFE(channel->calls[QUEUED], call, next)
	{
		bool has_room = prompt < PROMPT_MAX || !call->request.pid;
		if (has_room && must_wait(call, sent))
			continue;
		if (!has_room || !transmit(call, now)) {
			due = now + RETRY_NS;
			break;
		}
		sent += call->state == SENT;
		prompt += call->state == SENT;
	}
	DL_SEARCH_SCALAR(channel->calls[SENT], call, has_stalled, false);
	if (call)
		due = MIN(due, MAX(call->sent_ns + STALL_NS, now));
	if (channel->calls[ANSWERED])
		due = now;
	if (due == UINT64_MAX)
		event_del(channel->timer);
	else
		collect_arm(channel->timer, due - now);
}

static void report_stalls(struct channel *channel)
{
	for (struct channel_call *call = channel->calls[SENT]; call; call = call->next) {
		if (call->has_stalled || collect_now_ns() - call->sent_ns < STALL_NS)
			continue;
		call->has_stalled = true;
		owner_of(call);
		if (channel->type->on_stall)
			channel->type->on_stall(channel->context, call->request.pid);
	}
}

static void on_activity(evutil_socket_t fd, short what, void *argument)
{
	(void)fd;
	(void)what;
	struct channel *channel = argument;
	while (!channel->error && receive_one(channel))
		continue;
	report_stalls(channel);
	/* A callback may make a call that fails at once, which waits for the next turn. */
	size_t count;
	const struct channel_call *call;
	DL_COUNT(channel->calls[ANSWERED], call, count);
	while (count-- && channel->calls[ANSWERED])
		deliver(channel->calls[ANSWERED]);
	pump(channel);
}

struct channel *channel_new(struct event_base *base, int socket, const struct channel_type *type,
                            void *context)
{
	int error = socket < 0 ? errno : 0;
	struct channel *channel = collect_allocated(malloc(sizeof(*channel)));
	*channel = (struct channel){.type = type, .context = context, .socket = socket, .error = error};
	channel->readable =
	        collect_allocated(event_new(base, socket, EV_READ | EV_PERSIST, on_activity, channel));
	channel->timer = collect_allocated(evtimer_new(base, on_activity, channel));
	if (!error)
		event_add(channel->readable, NULL);
	return channel;
}

void channel_free(struct channel *channel)
{
	for (enum call_state state = 0; state < STATE_COUNT; state++)
		while (channel->calls[state])
			release(channel->calls[state]);
	collect_close_event(channel->readable);
	event_free(channel->timer);
	free(channel);
}

void channel_send(struct channel *channel, struct channel_call **handle,
                  const struct channel_request *request)
{
	struct channel_call *call = collect_allocated(malloc(sizeof(*call) + request->size));
	*call = (struct channel_call){.handle = handle,
	                              .channel = channel,
	                              .request = *request,
	                              .tag = channel->next_tag++,
	                              .descriptor = -1};
	memcpy(call + 1, request->bytes, request->size);
	/* One that looks at no process goes ahead of all that do. */
	struct channel_call *overtaken = request->pid ? NULL : channel->calls[QUEUED];
	while (overtaken && !overtaken->request.pid)
		overtaken = overtaken->next;
	DL_PREPEND_ELEM(channel->calls[QUEUED], overtaken, call);
	if (handle)
		*handle = call;
	pump(channel);
}

void channel_cancel(struct channel_call **handle)
{
	struct channel_call *call = *handle;
	if (call && call->state == SENT)
		call->handle = NULL;
	else if (call)
		release(call);
	*handle = NULL;
}

bool channel_has_sent(const struct channel_call *call)
{
	return call->state != QUEUED;
}

bool channel_wait(struct channel_call **handle, uint64_t until_ns)
{
	struct channel_call *call = *handle;
	for (uint64_t now; call && call->state != ANSWERED;) {
		if ((now = collect_now_ns()) >= until_ns)
			return false;
		struct channel *channel = call->channel;
		struct pollfd readable = {.fd = channel->socket, .events = POLLIN};
		if (poll(&readable, 1, (int)(MIN(until_ns - now, RETRY_NS) / NS_PER_MS) + 1) > 0)
			receive_one(channel);
		pump(channel);
	}
	if (call)
		deliver(call);
	return true;
}
