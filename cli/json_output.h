/* JSON as the client writes it: a value on one line, in ASCII. Each function releases the values. */
#ifndef CLI_JSON_OUTPUT_H
#define CLI_JSON_OUTPUT_H

#include <jansson.h>

#include "proto/bytes.h"

void add_json(struct builder *out, json_t *value);
void print_json(json_t *value);

/* Makes and prints one element at a time, since a whole tree takes many times the memory of its text. */
void print_json_array(const char *before, json_t *(*element)(const void *items, size_t index),
                      const void *items, size_t count, const char *after);

#endif
