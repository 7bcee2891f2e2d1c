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
	switch (column) {
	case COLUMN_SIZE:
		return (union ranking_cell){.number = method->native_bytes};
	case COLUMN_IL:
		return (union ranking_cell){.number = method->il_bytes};
	case COLUMN_TIME:
		return (union ranking_cell){.number = method->compile_seconds};
	case COLUMN_PITCHES:
		return (union ranking_cell){.number = method->pitch_count};
	case COLUMN_TIER:
		return (union ranking_cell){.text = method->tier};
	case COLUMN_STATE:
		return (union ranking_cell){.text = method->state};
	default:
		return (union ranking_cell){.text = method->name};
	}
}

static json_t *method_json(const void *methods, size_t index)
{
	return message_json(&((Pp__Method *const *)methods)[index]->base);
}

static void on_reply(void *context, const Pp__Reply *reply)
{
	const struct listing *listing = context;
	if (!reply->last)
		return;
	Pp__Method **methods = allocated(calloc(reply->n_methods + 1, sizeof(Pp__Method *)));
	for (size_t i = 0; i < reply->n_methods; i++)
		methods[i] = reply->methods[i];
	size_t count = ranking_sort(&listing->ranking, methods, reply->n_methods, listing->options->limit);
	if (listing->options->format == FORMAT_JSON) {
		print_json_array("", method_json, methods, count, "");
	} else {
		struct page page = page_for_output();
		ranking_lay_out(&listing->ranking, &page, methods, count);
		page_print(&page);
	}
	free(methods);
}

int verb_methods(const struct options *options)
{
	struct listing listing = {options, {columns, ARRAY_LENGTH(columns), cell_of, COLUMN_SIZE}};
	ranking_choose(&listing.ranking, options->sort);
	return client_run(options, &(struct exchange){.request = request_for(PP__REQUEST__VERB__METHODS),
	                                              .on_reply = on_reply,
	                                              .context = &listing});
}
