#include "cli/json_output.h"

#include "cli/base.h"
#include "cli/output.h"
#include "cli/text.h"
#include "daemon/service/json.h"

static int take_json(const char *text, size_t size, void *out)
{
	builder_bytes(out, text, size);
	return 0;
}

void add_json(struct builder *out, json_t *value)
{
	json_dump_callback(allocated(value), take_json, out, JSON_LINE_FLAGS | JSON_ENCODE_ANY);
	json_decref(value);
}

static void print_line(struct builder *line)
{
	builder_u8(line, '\n');
	output_print_built(line);
	builder_fini(line);
}

void print_json(json_t *value)
{
	struct builder line = {0};
	add_json(&line, value);
	print_line(&line);
}

void print_json_array(const char *before, json_t *(*element)(const void *items, size_t index),
                      const void *items, size_t count, const char *after)
{
	struct builder line = {0};
	text_add(&line, before);
	text_add(&line, "[");
	for (size_t i = 0; i < count; i++) {
		text_add(&line, i ? "," : "");
		add_json(&line, element(items, i));
		if (line.size >= OUTPUT_CHUNK_SIZE)
			output_print_built(&line);
	}
	text_add(&line, "]");
	text_add(&line, after);
	print_line(&line);
}
