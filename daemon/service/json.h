/* The JSON form of control messages, for the client's output and the HTTP API alike. Results are new
 * references. */
#ifndef PITCHPIPE_SERVICE_JSON_H
#define PITCHPIPE_SERVICE_JSON_H

#include <event2/buffer.h>
#include <jansson.h>

#include "proto/control.pb-c.h"

/* Flags for json_dump*(): one line, numbers without binary noise, and no C1 or direction controls for a
 * terminal to obey. */
#define JSON_LINE_FLAGS (JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))

/* An integer where the value is whole, and null where it is not finite. */
json_t *number_json(double value);

/* Any message, by its field names; enumerations in lower case. Absent messages and bytes are left out. */
json_t *message_json(const ProtobufCMessage *message);

/*
 * A process's fields, with its series as "counters": {KEY: value} and "histograms": [series].
 * A KEY is "name" for a built-in series and otherwise "provider/name", followed by any "[tag=value;...]".
 */
json_t *process_json(const Pp__Process *process);

/* An array of process_json(). */
json_t *processes_json(const Pp__Reply *reply);

/* What a verb's single reply gives to `--format json` and to the HTTP API. Not for errors or a profile. */
json_t *result_json(Pp__Request__Verb verb, const Pp__Reply *reply);

/* Appends a value's text, and takes the reference. */
void json_write(json_t *value, struct evbuffer *out);

#endif
