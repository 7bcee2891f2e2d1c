#include <errno.h>
#include <event2/bufferevent.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "cli/base.h"
#include "cli/link.h"

struct socket_link {
	struct link link;
	struct bufferevent *stream;
	struct reply_reader reader;
	char *peer;
};

void reply_reader_fail(struct reply_reader *reader, const char *format, ...)
{
	if (reader->finished)
		return;
	char message[1024];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	Pp__Error error = PP__ERROR__INIT;
	Pp__Reply reply = PP__REPLY__INIT;
	error.message = message;
	reply.error = &error;
	reply.last = reader->finished = true;
	reader->call.on_reply(reader->call.context, &reply);
}

void reply_reader_feed(struct reply_reader *reader, struct evbuffer *in)
{
	while (!reader->finished) {
		Pp__Reply *reply;
		enum wire_result result = wire_read_reply(in, &reader->pieces, &reply);
		if (result == WIRE_MALFORMED)
			reply_reader_fail(reader, "the answer is damaged, or does not come from pitchpiped");
		if (result != WIRE_MESSAGE)
			return;
		reader->finished = reply->last;
		reader->call.on_reply(reader->call.context, reply);
		pp__reply__free_unpacked(reply, NULL);
	}
}

static void on_readable(struct bufferevent *stream, void *context)
{
	struct socket_link *link = context;
	reply_reader_feed(&link->reader, bufferevent_get_input(stream));
}

static void on_trouble(struct bufferevent *stream, short what, void *context)
{
	(void)stream, (void)what;
	struct socket_link *link = context;
	reply_reader_fail(&link->reader, "%s has gone away", link->peer);
}

static void close_link(struct link *base)
{
	struct socket_link *link = (struct socket_link *)base;
	int descriptor = bufferevent_getfd(link->stream);
	bufferevent_free(link->stream);
	close(descriptor); /* Now: libevent would leave that to the loop. */
	free(link->peer);
	builder_fini(&link->reader.pieces);
	free(link);
}

struct link *link_over(const struct link_call *call, int descriptor, const char *peer)
{
	struct socket_link *link = allocated(malloc(sizeof(*link)));
	*link = (struct socket_link){
	        .link.close = close_link,
	        .stream = allocated(bufferevent_socket_new(call->base, descriptor, 0)),
	        .reader.call = *call,
	        .peer = allocated(strdup(peer)),
	};
	bufferevent_setcb(link->stream, on_readable, NULL, on_trouble, link);
	bufferevent_enable(link->stream, EV_READ);
	return &link->link;
}

int connect_to_socket(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	if (!memccpy(address.sun_path, path, '\0', sizeof(address.sun_path))) {
		errno = ENAMETOOLONG;
		return -1;
	}
	int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (descriptor < 0 || connect(descriptor, (struct sockaddr *)&address, sizeof(address)) == 0)
		return descriptor;
	close(descriptor);
	return -1;
}

struct link *link_socket(const struct link_call *call)
{
	const char *named = call->options->socket;
	const char *path = named ? named : environment("PITCHPIPE_SOCKET", CONTROL_DEFAULT_SOCKET);
	int descriptor = connect_to_socket(path);
	if (descriptor < 0 && !named && (errno == ENOENT || errno == EACCES))
		return NULL;
	if (descriptor < 0 && errno == ECONNREFUSED)
		die(EXIT_REFUSED, "the daemon is dead: nothing listens on %s; restart it, or add --direct",
		    path);
	if (descriptor < 0)
		die(EXIT_REFUSED, "cannot reach the daemon at %s: %s", path, strerror(errno));

	char *peer = text_printf("the daemon at %s", path);
	struct socket_link *link = (struct socket_link *)link_over(call, descriptor, peer);
	free(peer);
	if (!wire_write_request(bufferevent_get_output(link->stream), call->request))
		die(EXIT_BAD_ARGUMENT, "the request is too long");
	return &link->link;
}
