#include "daemon/control.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/audit.h"
#include "daemon/listener.h"
#include "daemon/log.h"
#include "daemon/service/listing.h"
#include "daemon/service/wire.h"

enum { CONNECTIONS_MAX = 512, CONNECTIONS_PER_USER_MAX = 128, BACKLOG_MAX = 1 << 20 };

static const struct timeval patience = {.tv_sec = 10};

struct control {
	struct listener listener;
	struct service *service;
	struct health *health;
	gid_t admin_group;
	struct clients clients;
};

struct connection {
	struct control *control;
	struct seat seat;
	struct bufferevent *stream;
	struct event
	        *deadline; /* for the whole request, and later for taking the last reply or a piece of it */
	struct ucred peer;
	struct caller caller;
	bool has_asked;
	struct service_call *call; /* NULL once it is over */
	struct listing *listing;   /* being sent; or NULL */
	struct audit audit;
};

static void drop_listing(struct connection *connection)
{
	if (connection->listing)
		listing_free(connection->listing);
	connection->listing = NULL;
	seat_hold(&connection->seat, 0);
}

static void connection_free(void *context)
{
	struct connection *connection = context;
	if (connection->call)
		service_cancel(connection->call);
	drop_listing(connection);
	audit_abandon(&connection->audit);
	seat_leave(&connection->seat);
	event_free(connection->deadline);
	bufferevent_free(connection->stream);
	free(connection);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)what;
	struct connection *connection = context;
	connection->control->health->clients_dropped++;
	connection_free(connection);
}

/* A stream's replies hold totals, so a reader that lags misses rounds and nothing else. */
static bool admit_reply(struct connection *connection, bool last)
{
	if (!last && evbuffer_get_length(connection->seat.output) > BACKLOG_MAX) {
		connection->control->health->replies_skipped++;
		return false;
	}
	if (last) {
		connection->call = NULL;
		evtimer_add(connection->deadline, &patience);
	}
	seat_make_room(&connection->seat);
	return true;
}

static void on_reply(void *context, const Pp__Reply *reply)
{
	struct connection *connection = context;
	audit_reply(&connection->audit, reply);
	if (admit_reply(connection, reply->last) && !wire_write_reply(connection->seat.output, reply))
		connection_free(connection);
}

static void send_piece(struct connection *connection)
{
	if (!connection->call)
		evtimer_add(connection->deadline, &patience);
	if (!listing_write_frames(connection->listing, connection->seat.output))
		drop_listing(connection);
}

static void on_listing(void *context, struct listing *listing, bool last)
{
	struct connection *connection = context;
	if (!admit_reply(connection, last)) {
		listing_free(listing);
		return;
	}
	connection->listing = listing;
	seat_hold(&connection->seat, listing_size(listing));
	send_piece(connection);
}

static void refuse(struct connection *connection, Pp__Error__Code code, const char *message)
{
	Pp__Error error = PP__ERROR__INIT;
	error.code = code;
	error.message = (char *)message;
	Pp__Reply reply = PP__REPLY__INIT;
	reply.last = true;
	reply.error = &error;
	connection->has_asked = true;
	on_reply(connection, &reply);
}

static void begin_call(struct connection *connection, const Pp__Request *request)
{
	char who[64];
	snprintf(who, sizeof(who), "uid %u (pid %d)", connection->peer.uid, connection->peer.pid);
	audit_begin(&connection->audit, who, request);
	connection->has_asked = true;
	connection->seat.streaming = request_has_many_replies(request) || request->await_target;
	connection->caller.allowance = &connection->seat.client->requests;
	evtimer_del(connection->deadline);
	connection->call = service_call(connection->control->service, &connection->caller, request, on_reply,
	                                connection);
	service_take_listings(connection->call, on_listing);
}

static void on_readable(struct bufferevent *stream, void *context)
{
	struct connection *connection = context;
	struct control *control = connection->control;
	struct evbuffer *in = bufferevent_get_input(stream);
	Pp__Request *request;
	if (connection->has_asked) {
		if (connection->seat.streaming)
			connection_free(connection);
		else
			bufferevent_disable(stream, EV_READ);
		return;
	}
	enum wire_result result = wire_read_request(in, &request);
	if (result == WIRE_INCOMPLETE)
		return;
	if (result == WIRE_MALFORMED) {
		control->health->requests_malformed++;
		refuse(connection, PP__ERROR__CODE__BAD_REQUEST, "this is not a control request");
		return;
	}
	control->health->control_requests++;
	if (seat_admit_request(&connection->seat))
		begin_call(connection, request);
	else
		refuse(connection, PP__ERROR__CODE__BUSY, CLIENT_TOO_BUSY);
	pp__request__free_unpacked(request, NULL);
}

static void on_drained(struct bufferevent *stream, void *context)
{
	(void)stream;
	struct connection *connection = context;
	if (connection->listing) {
		/* Streams of the list have a limit of their own. */
		struct allowance *payer = connection->call ? NULL : connection->caller.allowance;
		uint64_t began_ns = work_clock_ns();
		send_piece(connection);
		allowance_charge_work(payer, began_ns);
	} else if (connection->has_asked && !connection->call) {
		connection_free(connection);
	}
}

/* A client may close its side once it has asked, as socat does. Only a stream ends at that. */
static void on_closed(struct bufferevent *stream, short what, void *context)
{
	(void)stream;
	struct connection *connection = context;
	if (what != (BEV_EVENT_READING | BEV_EVENT_EOF) || !connection->has_asked ||
	    connection->seat.streaming)
		connection_free(connection);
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
	listener_note_accepted(&control->listener);
	struct ucred peer;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) != 0) {
		close(socket);
		return;
	}
	bool admin = peer.uid == 0 ||
	             (control->admin_group != NO_GROUP && is_in_group(socket, &peer, control->admin_group));

	struct event_base *base = evconnlistener_get_base(listener);
	struct connection *connection = must(malloc(sizeof(*connection)));
	*connection = (struct connection){
	        .control = control,
	        .stream = must(bufferevent_socket_new(base, socket, BEV_OPT_CLOSE_ON_FREE)),
	        .deadline = must(evtimer_new(base, on_deadline, connection)),
	        .peer = peer,
	        .caller = {.uid = peer.uid, .sees_all = admin, .sees_command_line = true, .may_act = true}};
	connection->seat = (struct seat){.clients = &control->clients,
	                                 .output = bufferevent_get_output(connection->stream),
	                                 .close = connection_free,
	                                 .connection = connection};
	char name[CLIENT_NAME_SIZE];
	client_name_user(name, peer.uid);
	seat_take(&connection->seat, name);
	evtimer_add(connection->deadline, &patience);
	bufferevent_setcb(connection->stream, on_readable, on_drained, on_closed, connection);
	if (connection->seat.client->seats > CONNECTIONS_PER_USER_MAX) {
		control->health->connections_refused++;
		refuse(connection, PP__ERROR__CODE__BUSY, "this user has too many connections to the daemon");
	} else {
		bufferevent_enable(connection->stream, EV_READ);
	}
}

struct control *control_new(struct event_base *base, int socket, struct service *service,
                            struct health *health)
{
	struct control *control = must(malloc(sizeof(*control)));
	*control = (struct control){.service = service,
	                            .health = health,
	                            .admin_group = NO_GROUP,
	                            .clients = {.health = health, .seats_max = CONNECTIONS_MAX}};
	listener_init(&control->listener, base, socket, &control->clients);
	evconnlistener_set_cb(control->listener.inner, on_accept, control);
	return control;
}

void control_set_admin_group(struct control *control, gid_t group)
{
	control->admin_group = group;
}

void control_free(struct control *control)
{
	clients_fini(&control->clients);
	listener_fini(&control->listener);
	evconnlistener_free(control->listener.inner);
	free(control);
}
