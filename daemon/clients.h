/*
 * Shares a server fairly among its clients. A client is a local user or a remote address, and each of its
 * connections has a seat. At a limit, the client that holds the most gives way.
 */
#ifndef PITCHPIPE_DAEMON_CLIENTS_H
#define PITCHPIPE_DAEMON_CLIENTS_H

#include <event2/buffer.h>
#include <sys/types.h>
#include <uthash.h>

#include "daemon/health.h"
#include "daemon/service/allowance.h"

#define CLIENT_TOO_BUSY "this client has made too many requests; try again later"

enum { CLIENT_NAME_SIZE = 64 };

/* Outlives its last seat at least until another seat is taken. */
struct client {
	char name[CLIENT_NAME_SIZE];
	struct allowance requests; /* also pays for the work that they cause */
	struct allowance guesses;  /* of the token */
	struct allowance changes;  /* over HTTP */
	size_t seats;
	size_t unsent; /* bytes */
	UT_hash_handle hh;
};

struct seat {
	struct clients *clients;
	struct client *client; /* NULL until it is taken */
	struct evbuffer *output;
	void (*close)(void *connection); /* must call seat_leave() */
	void *connection;
	size_t held; /* for a response that is still to be made; it counts as unsent */
	bool streaming;
	struct seat *prev, *next;
};

/* Starts with the first two members set. */
struct clients {
	struct health *health;
	size_t seats_max;
	struct client *known; /* the longest absent first */
	struct seat *seats;   /* the longest unused first */
	size_t seat_count;
	size_t unsent;
};

/* Closes every connection. */
void clients_fini(struct clients *clients);
/* Closes one connection if some client holds many, and says whether it did. */
bool clients_give_back_descriptor(struct clients *clients);

void client_name_user(char name[CLIENT_NAME_SIZE], uid_t uid);

/* Set `clients`, `output`, `close` and `connection` first. It may close other connections. */
void seat_take(struct seat *seat, const char *client_name);
void seat_leave(struct seat *seat);
/* False, and counted, if its client is past the limit on requests. */
bool seat_admit_request(struct seat *seat);
/* Sets `held`, which must be 0 again before the seat is left. */
void seat_hold(struct seat *seat, size_t bytes);
/* Before more is sent: closes others while too much is unsent. */
void seat_make_room(struct seat *seat);

#endif
