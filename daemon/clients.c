#include "daemon/clients.h"

#include <stdio.h>
#include <utlist.h>

#include "daemon/log.h"

enum { CLIENTS_REMEMBERED = 1024, UNSENT_MAX = 32 << 20, FEW_SEATS = 4 };

static void forget(struct clients *clients, struct client *client)
{
	HASH_DEL(clients->known, client);
	free(client);
}

void clients_fini(struct clients *clients)
{
	while (clients->seats)
		clients->seats->close(clients->seats->connection);
	while (clients->known)
		forget(clients, clients->known);
}

void client_name_user(char name[CLIENT_NAME_SIZE], uid_t uid)
{
	snprintf(name, CLIENT_NAME_SIZE, "uid %u", uid);
}

static struct client *greet(struct clients *clients, const char *name)
{
	struct client *client;
	HASH_FIND_STR(clients->known, name, client);
	if (client) {
		HASH_DEL(clients->known, client);
	} else {
		client = must(calloc(1, sizeof(*client)));
		snprintf(client->name, sizeof(client->name), "%s", name);
	}
	struct client *absent = HASH_COUNT(clients->known) >= CLIENTS_REMEMBERED ? clients->known : NULL;
	while (absent && absent->seats)
		absent = absent->hh.next;
	if (absent)
		forget(clients, absent);
	HASH_ADD_STR(clients->known, name, client);
	return client;
}

/* A weight of 0 keeps a seat. */
typedef size_t weigh_fn(const struct seat *seat);

static size_t by_seats(const struct seat *seat)
{
	return 2 * seat->client->seats + !seat->streaming;
}

static size_t by_spare_seats(const struct seat *seat)
{
	return seat->client->seats > FEW_SEATS ? by_seats(seat) : 0;
}

static size_t unsent_of(const struct seat *seat)
{
	return evbuffer_get_length(seat->output) + seat->held;
}

static size_t by_unsent(const struct seat *seat)
{
	return unsent_of(seat) ? seat->client->unsent : 0;
}

/* Of the heaviest, the longest unused goes. */
static bool shed(struct clients *clients, weigh_fn *weigh, const struct seat *spared)
{
	struct seat *heaviest = NULL;
	size_t most = 0;
	for (struct seat *seat = clients->seats; seat; seat = seat->next) {
		size_t weight = seat == spared ? 0 : weigh(seat);
		if (weight > most) {
			most = weight;
			heaviest = seat;
		}
	}
	if (!heaviest)
		return false;
	clients->health->clients_dropped++;
	heaviest->close(heaviest->connection);
	return true;
}

bool clients_give_back_descriptor(struct clients *clients)
{
	return shed(clients, by_spare_seats, NULL);
}

static void count_unsent(struct evbuffer *output, const struct evbuffer_cb_info *change, void *context)
{
	(void)output;
	struct seat *seat = context;
	seat->client->unsent += change->n_added - change->n_deleted;
	seat->clients->unsent += change->n_added - change->n_deleted;
}

void seat_take(struct seat *seat, const char *client_name)
{
	struct clients *clients = seat->clients;
	seat->client = greet(clients, client_name);
	seat->client->seats++;
	count_unsent(seat->output, &(struct evbuffer_cb_info){.n_added = evbuffer_get_length(seat->output)},
	             seat);
	must(evbuffer_add_cb(seat->output, count_unsent, seat));
	DL_APPEND(clients->seats, seat);
	if (++clients->seat_count > clients->seats_max)
		shed(clients, by_seats, seat);
}

void seat_leave(struct seat *seat)
{
	if (!seat->client)
		return;
	evbuffer_remove_cb(seat->output, count_unsent, seat);
	count_unsent(seat->output, &(struct evbuffer_cb_info){.n_deleted = evbuffer_get_length(seat->output)},
	             seat);
	DL_DELETE(seat->clients->seats, seat);
	seat->clients->seat_count--;
	seat->client->seats--;
}

bool seat_admit_request(struct seat *seat)
{
	DL_DELETE(seat->clients->seats, seat);
	DL_APPEND(seat->clients->seats, seat);
	bool admitted = allowance_take(&seat->client->requests, CLIENT_RATE);
	seat->clients->health->requests_throttled += !admitted;
	return admitted;
}

void seat_hold(struct seat *seat, size_t bytes)
{
	count_unsent(seat->output, &(struct evbuffer_cb_info){.n_added = bytes, .n_deleted = seat->held},
	             seat);
	seat->held = bytes;
}

void seat_make_room(struct seat *seat)
{
	while (seat->clients->unsent - unsent_of(seat) > UNSENT_MAX)
		shed(seat->clients, by_unsent, seat);
}
