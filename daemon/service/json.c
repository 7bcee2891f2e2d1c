#include "daemon/service/json.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/collect/support.h"

/* Jansson would leave out a string that is not UTF-8. */
static json_t *text_json(const char *text)
{
	json_t *string = json_string(text);
	if (string)
		return string;
	SCOPED_TEXT valid = collect_keep_text(text, SIZE_MAX);
	return json_string(valid);
}

json_t *number_json(double value)
{
	if (!isfinite(value))
		return json_null();
	if (fabs(value) < 0x1p63 && (double)(json_int_t)value == value)
		return json_integer((json_int_t)value);
	return json_real(value);
}

static json_t *enum_json(const ProtobufCEnumDescriptor *type, int number)
{
	const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
	if (!value)
		return json_integer(number);
	char name[64];
	size_t length = strnlen(value->name, sizeof(name));
	for (size_t i = 0; i < length; i++)
		name[i] = (char)tolower((unsigned char)value->name[i]);
	return json_stringn(name, length);
}

static json_t *element_json(const ProtobufCFieldDescriptor *field, const void *elements, size_t index)
{
	switch (field->type) {
	case PROTOBUF_C_TYPE_UINT32:
		return json_integer(((const uint32_t *)elements)[index]);
	case PROTOBUF_C_TYPE_UINT64:
		return json_integer((json_int_t)((const uint64_t *)elements)[index]);
	case PROTOBUF_C_TYPE_DOUBLE:
		return number_json(((const double *)elements)[index]);
	case PROTOBUF_C_TYPE_BOOL:
		return json_boolean(((const protobuf_c_boolean *)elements)[index]);
	case PROTOBUF_C_TYPE_ENUM:
		return enum_json(field->descriptor, ((const int *)elements)[index]);
	case PROTOBUF_C_TYPE_STRING:
		return text_json(((char *const *)elements)[index]);
	case PROTOBUF_C_TYPE_MESSAGE:
		return message_json(((ProtobufCMessage *const *)elements)[index]);
	default:
		return NULL;
	}
}

static json_t *field_json(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
	const void *member = (const char *)message + field->offset;
	if (field->label != PROTOBUF_C_LABEL_REPEATED)
		return element_json(field, member, 0);
	const size_t *count = (const void *)((const char *)message + field->quantifier_offset);
	json_t *array = json_array();
	for (size_t i = 0; i < *count; i++)
		json_array_append_new(array, element_json(field, *(const void *const *)member, i));
	return array;
}

json_t *message_json(const ProtobufCMessage *message)
{
	if (!message)
		return NULL;
	json_t *object = json_object();
	for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
		json_object_set_new_nocheck(object, field->name, field_json(message, field));
	}
	return object;
}

static void add_keyed(json_t *counters, json_t *since_attach, const char *key, const Pp__Series *series)
{
	json_object_set_new(counters, key, number_json(series->value));
	if (series->since_attach)
		json_array_append_new(since_attach, json_string(key));
}

static void add_counter(json_t *counters, json_t *since_attach, const Pp__Series *series)
{
	bool built_in = series->origin == PP__SERIES__ORIGIN__CATALOGUE;
	if (built_in && !series->n_tags) {
		add_keyed(counters, since_attach, series->name, series);
		return;
	}
	char *key;
	size_t size;
	FILE *out = open_memstream(&key, &size);
	if (!out)
		return;
	if (!built_in)
		fprintf(out, "%s/", series->provider);
	fputs(series->name, out);
	for (size_t i = 0; i < series->n_tags; i++)
		fprintf(out, "%c%s=%s%s", i ? ';' : '[', series->tags[i]->key, series->tags[i]->value,
		        i + 1 == series->n_tags ? "]" : "");
	fclose(out);
	add_keyed(counters, since_attach, key, series);
	free(key);
}

json_t *process_json(const Pp__Process *process)
{
	Pp__Process bare = *process;
	bare.n_series = 0;
	json_t *object = message_json(&bare.base);
	json_object_del(object, "series");
	if (!*process->command_line)
		json_object_del(object, "command_line");

	json_t *counters = json_object();
	json_t *histograms = json_array();
	json_t *since_attach = json_array();

	for (size_t i = 0; i < process->n_series; i++) {
		const Pp__Series *series = process->series[i];
		if (series->kind >= PP__SERIES__KIND__HISTOGRAM) {
			json_array_append_new(histograms, message_json(&series->base));
			continue;
		}
		add_counter(counters, since_attach, series);
	}
	json_object_set_new(object, "counters", counters);
	json_object_set_new(object, "since_attach", since_attach);
	json_object_set_new(object, "histograms", histograms);
	return object;
}

json_t *processes_json(const Pp__Reply *reply)
{
	json_t *array = json_array();
	for (size_t i = 0; i < reply->n_processes; i++)
		json_array_append_new(array, process_json(reply->processes[i]));
	return array;
}

json_t *result_json(Pp__Request__Verb verb, const Pp__Reply *reply)
{
	switch (verb) {
	case PP__REQUEST__VERB__LIST:
		return processes_json(reply);
	case PP__REQUEST__VERB__PITCH:
		return message_json((const ProtobufCMessage *)reply->pitch);
	case PP__REQUEST__VERB__BUDGET:
		return message_json((const ProtobufCMessage *)reply->budget);
	case PP__REQUEST__VERB__METHODS:
		return field_json(&reply->base, protobuf_c_message_descriptor_get_field_by_name(
		                                        &pp__reply__descriptor, "methods"));
	default:
		return reply->n_processes ? process_json(reply->processes[0]) : NULL;
	}
}

void json_write(json_t *value, struct evbuffer *out)
{
	SCOPED_TEXT text = json_dumps(value, JSON_LINE_FLAGS);
	if (text)
		evbuffer_add(out, text, strlen(text));
	json_decref(value);
}
