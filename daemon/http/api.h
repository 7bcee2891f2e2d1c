/* The paths that the daemon serves. See docs/http-api.md. */
#ifndef PITCHPIPE_HTTP_API_H
#define PITCHPIPE_HTTP_API_H

#include "daemon/export/metrics.h"
#include "daemon/http/guard.h"
#include "daemon/service/service.h"

struct api {
	struct service *service;
	struct metrics *metrics;
	struct health *health;
	struct guard guard;
};

/* An http_handler_fn whose context is a struct api. */
void api_handle(void *context, struct exchange *exchange);

#endif
