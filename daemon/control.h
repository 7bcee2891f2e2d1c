/* The control socket: one request on each connection, judged by the peer's credentials. */
#ifndef PITCHPIPE_DAEMON_CONTROL_H
#define PITCHPIPE_DAEMON_CONTROL_H

#include "daemon/health.h"
#include "daemon/service/service.h"

#define NO_GROUP ((gid_t)-1)

struct control;

/* Owns `socket`. */
struct control *control_new(struct event_base *base, int socket, struct service *service,
                            struct health *health);
void control_set_admin_group(struct control *control, gid_t group);
void control_free(struct control *control);

#endif
