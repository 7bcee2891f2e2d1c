#include "proto/nettrace_reader_types.h"

#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum type_code {
	TYPE_STRUCT = 1,
	TYPE_BOOL = 3,
	TYPE_CHAR,
	TYPE_I8,
	TYPE_U8,
	TYPE_I16,
	TYPE_U16,
	TYPE_I32,
	TYPE_U32,
	TYPE_I64,
	TYPE_U64,
	TYPE_F32,
	TYPE_F64,
	TYPE_FILETIME = 16,
	TYPE_GUID,
	TYPE_TEXT,
	TYPE_ARRAY,
};

enum { TAG_FIELDS_V2 = 2, GUID_SIZE = 16, SMALLEST_FIELD = 6 };

struct nettrace_field {
	const char *name;
	uint32_t type;
	const struct nettrace_field *members; /* a struct's members, or an array's one element */
	size_t member_count;
};

struct nettrace_allocation {
	struct nettrace_allocation *next;
	max_align_t bytes[];
};

/* The runtime's own events carry neither names nor fields. Later versions only append. */
static const struct nettrace_field gc_start[] = {
        {.name = "Count", .type = TYPE_U32},         {.name = "Depth", .type = TYPE_U32},
        {.name = "Reason", .type = TYPE_U32},        {.name = "Type", .type = TYPE_U32},
        {.name = "ClrInstanceID", .type = TYPE_U16}, {.name = "ClientSequenceNumber", .type = TYPE_U64},
};
static const struct nettrace_field gc_end[] = {
        {.name = "Count", .type = TYPE_U32},
        {.name = "Depth", .type = TYPE_U32},
        {.name = "ClrInstanceID", .type = TYPE_U16},
};
static const struct nettrace_field suspend_begin[] = {
        {.name = "Reason", .type = TYPE_U32},
        {.name = "Count", .type = TYPE_U32},
        {.name = "ClrInstanceID", .type = TYPE_U16},
};
static const struct nettrace_field instance_only[] = {{.name = "ClrInstanceID", .type = TYPE_U16}};

#define RUNTIME_EVENT(id_, version_, name_, fields_)                              \
	{                                                                         \
		.id = id_, .version = version_, .name = name_, .fields = fields_, \
		.field_count = COUNT_OF(fields_)                                  \
	}
static const struct nettrace_event_type runtime_events[] = {
        RUNTIME_EVENT(NETTRACE_GC_START, 2, "GCStart", gc_start),
        RUNTIME_EVENT(NETTRACE_GC_END, 1, "GCEnd", gc_end),
        RUNTIME_EVENT(NETTRACE_RESTART_END, 1, "GCRestartEEEnd", instance_only),
        RUNTIME_EVENT(NETTRACE_RESTART_BEGIN, 1, "GCRestartEEBegin", instance_only),
        RUNTIME_EVENT(NETTRACE_SUSPEND_END, 1, "GCSuspendEEEnd", instance_only),
        RUNTIME_EVENT(NETTRACE_SUSPEND_BEGIN, 1, "GCSuspendEEBegin", suspend_begin),
};

static void reject(struct nettrace_types *types, struct cursor *in, const char *error)
{
	if (!types->error)
		types->error = error;
	cursor_fail(in);
}

/* Zeroed memory that lasts as long as the table. */
static void *allocate(struct nettrace_types *types, struct cursor *in, size_t size)
{
	size += sizeof(struct nettrace_allocation);
	if (size > NETTRACE_MAX_METADATA_SIZE - types->allocated) {
		reject(types, in, "the event types take more than the limit of 4 MiB");
		return NULL;
	}
	struct nettrace_allocation *allocation = calloc(1, size);
	if (!allocation) {
		reject(types, in, "out of memory");
		return NULL;
	}
	types->allocated += size;
	allocation->next = types->allocations;
	types->allocations = allocation;
	return allocation->bytes;
}

static const char *read_name(struct nettrace_types *types, struct cursor *in)
{
	char *text = cursor_utf16z(in);
	size_t size = text ? strlen(text) + 1 : 0;
	char *kept = text ? allocate(types, in, size) : NULL;
	if (kept)
		memcpy(kept, text, size);
	free(text);
	return kept ? kept : "";
}

static void read_members(struct nettrace_types *types, struct cursor *in, struct nettrace_field *parent,
                         bool second_layout, unsigned depth);

/* i32 type, a struct's members, z name. */
static void read_field(struct nettrace_types *types, struct cursor *in, struct nettrace_field *field,
                       unsigned depth)
{
	field->type = cursor_u32(in);
	if (field->type == TYPE_STRUCT)
		read_members(types, in, field, false, depth + 1);
	field->name = read_name(types, in);
}

/* i32 size, z name, i32 type, an array's element type, a struct's members, padding up to the size. */
static void read_field_v2(struct nettrace_types *types, struct cursor *outer, struct nettrace_field *field,
                          unsigned depth)
{
	struct cursor in = cursor_slice(outer, cursor_u32(outer) - (uint32_t)sizeof(uint32_t));
	field->name = read_name(types, &in);
	field->type = cursor_u32(&in);
	struct nettrace_field *element =
	        field->type == TYPE_ARRAY ? allocate(types, &in, sizeof(*element)) : NULL;
	if (element) {
		*element = (struct nettrace_field){.name = "", .type = cursor_u32(&in)};
		field->members = element;
		field->member_count = 1;
		field = element;
	}
	if (field->type == TYPE_STRUCT)
		read_members(types, &in, field, true, depth + 1);
	if (in.failed)
		cursor_fail(outer);
}

static void read_members(struct nettrace_types *types, struct cursor *in, struct nettrace_field *parent,
                         bool second_layout, unsigned depth)
{
	size_t count = cursor_u32(in);
	if (depth > NETTRACE_MAX_NESTING)
		reject(types, in, "an event's fields nest deeper than the limit of 16");
	if (count > in->left / SMALLEST_FIELD)
		cursor_fail(in);
	struct nettrace_field *members = in->failed ? NULL : allocate(types, in, count * sizeof(*members));
	for (size_t i = 0; i < count && !in->failed; i++)
		(second_layout ? read_field_v2 : read_field)(types, in, &members[i], depth);
	parent->members = members;
	parent->member_count = count;
}

static void describe_runtime_event(struct nettrace_event_type *type)
{
	for (size_t i = 0; i < COUNT_OF(runtime_events); i++) {
		const struct nettrace_event_type *known = &runtime_events[i];
		if (known->id == type->id && known->version <= type->version) {
			type->name = known->name;
			type->fields = known->fields;
			type->field_count = known->field_count;
		}
	}
}

static void store(struct nettrace_types *types, struct cursor *in, uint32_t id,
                  const struct nettrace_event_type *type)
{
	if (id == 0 || id >= NETTRACE_MAX_TYPES) {
		reject(types, in, "a metadata id is 0 or past the limit of 65535");
		return;
	}
	if (id >= types->capacity) {
		size_t capacity = (size_t)id * 2;
		void *grown = realloc(types->by_id, capacity * sizeof(*types->by_id));
		if (!grown) {
			reject(types, in, "out of memory");
			return;
		}
		types->by_id = grown;
		while (types->capacity < capacity)
			types->by_id[types->capacity++] = NULL;
	}
	types->by_id[id] = type;
}

bool nettrace_types_add(struct nettrace_types *types, struct cursor record)
{
	struct nettrace_event_type *type = allocate(types, &record, sizeof(*type));
	if (!type)
		return false;
	uint32_t id = cursor_u32(&record);
	type->provider = read_name(types, &record);
	type->id = cursor_u32(&record);
	type->name = read_name(types, &record);
	type->keywords = cursor_u64(&record);
	type->version = cursor_u32(&record);
	type->level = cursor_u32(&record);

	struct nettrace_field all = {0};
	if (record.left)
		read_members(types, &record, &all, false, 0);
	while (record.left) {
		uint32_t size = cursor_u32(&record);
		uint8_t kind = cursor_u8(&record);
		struct cursor tag = cursor_slice(&record, size);
		if (kind == TAG_FIELDS_V2)
			read_members(types, &tag, &all, true, 0);
		if (tag.failed)
			cursor_fail(&record);
	}
	type->fields = all.members;
	type->field_count = all.member_count;
	if (!type->field_count && strcmp(type->provider, NETTRACE_RUNTIME_PROVIDER) == 0)
		describe_runtime_event(type);

	if (!record.failed)
		store(types, &record, id, type);
	if (record.failed)
		reject(types, &record, "a metadata record is cut short");
	return !record.failed;
}

void nettrace_types_fini(struct nettrace_types *types)
{
	while (types->allocations) {
		struct nettrace_allocation *next = types->allocations->next;
		free(types->allocations);
		types->allocations = next;
	}
	free(types->by_id);
}

struct walk {
	struct cursor in;
	size_t bool_size;
	size_t values_left; /* empty structs take no bytes, so the payload alone does not bound the work */
	nettrace_value_fn *visit; /* NULL while only measuring */
	void *context;
};

static uint64_t read_unsigned(struct cursor *in, size_t size)
{
	return size == 1   ? cursor_u8(in)
	       : size == 2 ? cursor_u16(in)
	       : size == 4 ? cursor_u32(in)
	                   : cursor_u64(in);
}

static void read_integer(struct cursor *in, uint32_t type, struct nettrace_value *value)
{
	/* The codes run in pairs, signed first, from one byte to eight. */
	size_t size = (size_t)1 << ((type - TYPE_I8) / 2);
	uint64_t sign = (type - TYPE_I8) % 2 ? 0 : UINT64_C(1) << (size * 8 - 1);
	value->kind = sign ? NETTRACE_VALUE_SIGNED : NETTRACE_VALUE_UNSIGNED;
	value->as_unsigned = (read_unsigned(in, size) ^ sign) - sign;
}

static void read_bytes(struct cursor *in, enum nettrace_value_kind kind, size_t size,
                       struct nettrace_value *value)
{
	value->kind = kind;
	value->size = size;
	value->bytes = cursor_take(in, size);
}

static void read_scalar(struct walk *walk, uint32_t type, struct nettrace_value *value)
{
	struct cursor *in = &walk->in;
	size_t size = 0;
	switch (type) {
	case TYPE_BOOL:
		value->kind = NETTRACE_VALUE_BOOL;
		value->as_unsigned = read_unsigned(in, walk->bool_size) != 0;
		break;
	case TYPE_I8 ... TYPE_U64:
		read_integer(in, type, value);
		break;
	case TYPE_F32:
	case TYPE_F64:
		value->kind = NETTRACE_VALUE_REAL;
		value->as_real = type == TYPE_F32 ? cursor_f32(in) : cursor_f64(in);
		break;
	case TYPE_FILETIME:
		value->kind = NETTRACE_VALUE_FILETIME;
		value->as_unsigned = cursor_u64(in);
		break;
	case TYPE_GUID:
		read_bytes(in, NETTRACE_VALUE_GUID, GUID_SIZE, value);
		break;
	case TYPE_CHAR:
		read_bytes(in, NETTRACE_VALUE_TEXT, sizeof(uint16_t), value);
		break;
	case TYPE_TEXT:
		while (size + 1 < in->left && (in->at[size] | in->at[size + 1]))
			size += sizeof(uint16_t);
		read_bytes(in, NETTRACE_VALUE_TEXT, size, value);
		cursor_u16(in);
		break;
	default:
		cursor_fail(in);
	}
}

static void report(const struct walk *walk, const struct nettrace_value *value)
{
	if (walk->visit)
		walk->visit(walk->context, value);
}

static void walk_field(struct walk *walk, const struct nettrace_field *field)
{
	struct nettrace_value value = {.name = field->name};
	bool is_array = field->type == TYPE_ARRAY && field->members;
	if (walk->values_left-- == 0) {
		cursor_fail(&walk->in);
	} else if (is_array || field->type == TYPE_STRUCT) {
		value.kind = is_array ? NETTRACE_VALUE_ARRAY : NETTRACE_VALUE_STRUCT;
		report(walk, &value);
		size_t count = is_array ? cursor_u16(&walk->in) : field->member_count;
		for (size_t i = 0; i < count && !walk->in.failed; i++)
			walk_field(walk, &field->members[is_array ? 0 : i]);
		value.kind = NETTRACE_VALUE_END;
		report(walk, &value);
	} else {
		read_scalar(walk, field->type, &value);
		report(walk, &value);
	}
}

/* Returns what is left of the payload. */
static struct cursor walk_event(const struct nettrace_event *event, size_t bool_size,
                                nettrace_value_fn *visit, void *context)
{
	struct walk walk = {cursor_over(event->payload, event->size), bool_size,
	                    4 * (event->size + NETTRACE_MAX_NESTING), visit, context};
	for (size_t i = 0; i < event->type->field_count && !walk.in.failed; i++)
		walk_field(&walk, &event->type->fields[i]);
	return walk.in;
}

bool nettrace_event_visit(const struct nettrace_event *event, nettrace_value_fn *visit, void *context)
{
	/* A bool has four bytes in a declared event and one in EventSource.Write; only the fit tells. */
	size_t bool_size = sizeof(uint32_t);
	struct cursor rest = walk_event(event, bool_size, NULL, NULL);
	if (rest.failed || rest.left) {
		struct cursor narrow_rest = walk_event(event, 1, NULL, NULL);
		if (!narrow_rest.failed && !narrow_rest.left)
			bool_size = 1;
		else if (rest.failed)
			return false;
	}
	walk_event(event, bool_size, visit, context);
	return true;
}
