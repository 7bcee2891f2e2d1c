#include <stdlib.h>

#include "cli/client.h"
#include "cli/ranking.h"
#include "cli/verbs.h"

enum { COLUMN_SIZE, COLUMN_IL, COLUMN_TIME, COLUMN_PITCHES, COLUMN_TIER, COLUMN_STATE, COLUMN_NAME };

static const struct ranking_column columns[] = {
        [COLUMN_SIZE] = {"SIZE", .show = text_number},
        [COLUMN_IL] = {"IL", .show = text_number},
        [COLUMN_TIME] = {"TIME", .show = text_seconds},
        [COLUMN_PITCHES] = {"PITCHES", .show = text_number},
        [COLUMN_TIER] = {.title = "TIER"},
        [COLUMN_STATE] = {.title = "STATE"},
        [COLUMN_NAME] = {"NAME", .elastic = true},
};

struct listing {
	const struct options *options;
	struct ranking ranking;
};

static union ranking_cell cell_of(const void *item, size_t column)
{
	const Pp__Method *method = item;
	const union ranking_cell cells[] = {
	        [COLUMN_SIZE].number = method->native_bytes,
	        [COLUMN_IL].number = method->il_bytes,
	        [COLUMN_TIME].number = method->compile_seconds,
	        [COLUMN_PITCHES].number = method->pitch_count,
	        [COLUMN_TIER].text = method->tier,
	        [COLUMN_STATE].text = method->state,
	        [COLUMN_NAME].text = method->name,
	};
	return cells[column];
}

static void on_reply(void *context, const Pp__Reply *reply)
{
	const struct listing *listing = context;
	if (!reply->last)
		return;
	Pp__Reply shown = *reply;
	shown.methods = allocated(calloc(reply->n_methods + 1, sizeof(Pp__Method *)));
	for (size_t i = 0; i < reply->n_methods; i++)
		shown.methods[i] = reply->methods[i];
	shown.n_methods =
	        ranking_sort(&listing->ranking, shown.methods, reply->n_methods, listing->options->limit);
	if (listing->options->format == FORMAT_JSON) {
		print_json(result_json(PP__REQUEST__VERB__METHODS, &shown));
	} else {
		struct page page = page_for_output();
		ranking_lay_out(&listing->ranking, &page, shown.methods, shown.n_methods);
		page_print(&page);
	}
	free(shown.methods);
}

int verb_methods(const struct options *options)
{
	struct listing listing = {options, {columns, ARRAY_LENGTH(columns), cell_of, COLUMN_SIZE}};
	ranking_choose(&listing.ranking, options->sort);
	return client_run(options, &(struct exchange){.request = request_for(PP__REQUEST__VERB__METHODS),
	                                              .on_reply = on_reply,
	                                              .context = &listing});
}
