#include "daemon/control.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "daemon/audit.h"
#include "daemon/listen.h"
#include "daemon/log.h"
#include "daemon/service/wire.h"

/* Administrators are outside the total, so that users cannot lock them out. */
enum { CLIENTS_MAX = 512, CLIENTS_PER_USER_MAX = 128, BACKLOG_MAX = 1 << 20 };

static const struct timeval patience = {.tv_sec = 10};

struct control {
	struct evconnlistener *listener;
	struct service *service;
	struct health *health;
	gid_t admin_group;
	struct client *clients;
};

struct client {
	struct control *control;
	struct bufferevent *stream;
	struct event *deadline; /* for the whole request, and later for taking the last reply */
	struct ucred peer;
	struct caller caller;
	bool has_asked;
	struct service_call *call; /* NULL once it is over */
	struct audit audit;
	struct client *prev, *next;
};

static void client_free(struct client *client)
{
	if (client->call)
		service_cancel(client->call);
	audit_abandon(&client->audit);
	DL_DELETE(client->control->clients, client);
	event_free(client->deadline);
	bufferevent_free(client->stream);
	free(client);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)what;
	struct client *client = context;
	client->control->health->clients_dropped++;
	client_free(client);
}

/* A stream's replies hold totals, so a reader that lags misses rounds and nothing else. */
static void on_reply(void *context, const Pp__Reply *reply)
{
	struct client *client = context;
	struct evbuffer *out = bufferevent_get_output(client->stream);
	audit_reply(&client->audit, reply);
	if (!reply->last && evbuffer_get_length(out) > BACKLOG_MAX) {
		client->control->health->replies_skipped++;
		return;
	}
	if (reply->last) {
		client->call = NULL;
		evtimer_add(client->deadline, &patience);
	}
	if (!wire_write_reply(out, reply))
		client_free(client);
}

static void refuse(struct client *client, Pp__Error__Code code, const char *message)
{
	Pp__Error error = PP__ERROR__INIT;
	error.code = code;
	error.message = (char *)message;
	Pp__Reply reply = PP__REPLY__INIT;
	reply.last = true;
	reply.error = &error;
	client->has_asked = true;
	on_reply(client, &reply);
}

static void on_readable(struct bufferevent *stream, void *context)
{
	struct client *client = context;
	struct control *control = client->control;
	struct evbuffer *in = bufferevent_get_input(stream);
	Pp__Request *request;
	if (client->has_asked) {
		if (client->call)
			client_free(client);
		else
			bufferevent_disable(stream, EV_READ);
		return;
	}
	enum wire_result result = wire_read_request(in, &request);
	if (result == WIRE_MALFORMED) {
		control->health->requests_malformed++;
		refuse(client, PP__ERROR__CODE__BAD_REQUEST, "this is not a control request");
	} else if (result == WIRE_MESSAGE) {
		char who[64];
		snprintf(who, sizeof(who), "uid %u (pid %d)", client->peer.uid, client->peer.pid);
		audit_begin(&client->audit, who, request);
		control->health->control_requests++;
		client->has_asked = true;
		evtimer_del(client->deadline);
		client->call = service_call(control->service, &client->caller, request, on_reply, client);
		pp__request__free_unpacked(request, NULL);
	}
}

static void on_drained(struct bufferevent *stream, void *context)
{
	(void)stream;
	struct client *client = context;
	if (client->has_asked && !client->call)
		client_free(client);
}

static void on_closed(struct bufferevent *stream, short what, void *context)
{
	(void)stream;
	(void)what;
	client_free(context);
}

static bool is_in_group(int socket, const struct ucred *peer, gid_t group)
{
	socklen_t size = 0;
	getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
	gid_t *groups = must(malloc(size + 1));
	bool member = peer->gid == group;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0)
		for (size_t i = 0; i < size / sizeof(*groups); i++)
			member = member || groups[i] == group;
	free(groups);
	return member;
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t socket, struct sockaddr *address,
                      int address_size, void *context)
{
	(void)address;
	(void)address_size;
	struct control *control = context;
	struct ucred peer;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) != 0) {
		close(socket);
		return;
	}
	bool admin = peer.uid == 0 ||
	             (control->admin_group != NO_GROUP && is_in_group(socket, &peer, control->admin_group));
	size_t total = 0, own = 0;
	for (const struct client *other = control->clients; other; other = other->next, total++)
		own += other->peer.uid == peer.uid;

	struct event_base *base = evconnlistener_get_base(listener);
	struct client *client = must(malloc(sizeof(*client)));
	*client = (struct client){
	        .control = control,
	        .stream = must(bufferevent_socket_new(base, socket, BEV_OPT_CLOSE_ON_FREE)),
	        .deadline = must(evtimer_new(base, on_deadline, client)),
	        .peer = peer,
	        .caller = {.uid = peer.uid, .sees_all = admin, .sees_command_line = true, .may_act = true}};
	DL_APPEND(control->clients, client);
	evtimer_add(client->deadline, &patience);
	bufferevent_setcb(client->stream, on_readable, on_drained, on_closed, client);
	if (own >= CLIENTS_PER_USER_MAX || (total >= CLIENTS_MAX && !admin)) {
		control->health->connections_refused++;
		refuse(client, PP__ERROR__CODE__BUSY, "the daemon has too many clients");
	} else {
		bufferevent_enable(client->stream, EV_READ);
	}
}

struct control *control_new(struct event_base *base, int socket, struct service *service,
                            struct health *health)
{
	struct control *control = must(malloc(sizeof(*control)));
	*control = (struct control){.listener = listener_new(base, socket, on_accept, control),
	                            .service = service,
	                            .health = health,
	                            .admin_group = NO_GROUP};
	return control;
}

void control_set_admin_group(struct control *control, gid_t group)
{
	control->admin_group = group;
}

void control_free(struct control *control)
{
	while (control->clients)
		client_free(control->clients);
	evconnlistener_free(control->listener);
	free(control);
}
