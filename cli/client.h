/* Runs one request to its end: picks the link, and deals with errors, signals, --duration and the screen. */
#ifndef CLI_CLIENT_H
#define CLI_CLIENT_H

#include "cli/json_output.h"
#include "cli/options.h"
#include "cli/screen.h"
#include "daemon/service/json.h"

struct exchange {
	Pp__Request request; /* the target and the sampling settings are added from the options */
	/* Never gets an error. However a stream ends, its final reply has `last`. */
	void (*on_reply)(void *context, const Pp__Reply *reply);
	void *context;
	/* If set, and there is a terminal, this is shown and refreshed after each reply. */
	const struct view *view;
	bool writes_file; /* so that a launched command may keep standard output */
};

Pp__Request request_for(Pp__Request__Verb verb);
/* For monitor and collect. */
Pp__Request request_for_counters(const struct options *options);

/* Returns 0, or the status of a launched command that ended by itself. */
int client_run(const struct options *options, const struct exchange *exchange);

/* For a verb with one reply: prints it as JSON, or as what `lay_out` makes of it. */
typedef void layout_fn(struct page *page, const Pp__Reply *reply, const struct options *options);
int client_report(const struct options *options, Pp__Request request, layout_fn *lay_out);

/* A line of a JSON stream: the reply's process, and the time. */
json_t *sample_json(const Pp__Reply *reply);

/* The caller frees it with pp__reply__free_unpacked(). */
Pp__Reply *reply_copy(const Pp__Reply *reply);

#endif
