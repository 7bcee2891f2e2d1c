/* Carries a control request that came over HTTP to the service, and its replies back. */
#ifndef PITCHPIPE_HTTP_RELAY_H
#define PITCHPIPE_HTTP_RELAY_H

#include "daemon/http/api.h"

enum relay_form {
	RELAY_JSON,   /* one document */
	RELAY_EVENTS, /* server-sent events */
	RELAY_FRAMES, /* as on the control socket */
};

/* Checks the token where one is needed or offered. */
void relay_request(struct api *api, struct exchange *exchange, const Pp__Request *request,
                   enum relay_form form);

/* Refuses, and counts that. */
void relay_refusal(struct api *api, struct exchange *exchange, struct refusal refusal);

#endif
