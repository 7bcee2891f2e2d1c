/* Method bodies: those in a file, ECMA-335 II.25.4, and those made at run time. */
#include "jitcore/base/arena.h"
#include "jitcore/types/loader.h"

#include <stdlib.h>

static void *take(struct arena *scratch, size_t size, struct error *error)
{
	void *memory = arena_take(scratch, size);

	if (!memory)
		error_set(error, ERROR_OUT_OF_MEMORY, "out of memory while reading a method");
	return memory;
}

static bool bad_body(const struct method *method, struct error *error)
{
	return bad_metadata(method->owner->assembly, "body of method", method->token, error);
}

static bool read_locals(struct method *method, uint32_t token, struct arena *scratch,
                        struct method_body *body, struct error *error)
{
	struct blob blob = image_blob(&method->owner->assembly->image, SIGNATURE_BLOB, token_row(token));
	bool is_locals = token_table(token) == TABLE_SIGNATURE && blob_u8(&blob) == SIGNATURE_LOCALS;
	uint32_t count = blob_number(&blob);
	struct scope scope;

	if (!is_locals || count > blob_left(&blob) || count > UINT16_MAX)
		return bad_body(method, error);
	struct type **locals = take(scratch, count * sizeof(*locals), error);
	if (!locals || !scope_of_method(&scope, method, error))
		return false;
	for (uint32_t index = 0; index < count; index++) {
		body->pinned_locals |= (uint64_t)(blob_peek(&blob) == ELEMENT_PINNED) << index % 64;
		locals[index] = read_type(&scope, &blob, error);
		if (!locals[index])
			return false;
		if (locals[index]->kind == TYPE_VOID)
			return bad_body(method, error);
	}
	body->locals = locals;
	body->local_count = count;
	body->locals_token = token;
	return true;
}

static bool read_range(struct blob *section, bool is_fat, uint32_t il_size, uint32_t *start, uint32_t *end)
{
	*start = (uint32_t)blob_integer(section, is_fat ? 4 : 2);
	*end = *start + (uint32_t)blob_integer(section, is_fat ? 4 : 1);
	return *start <= *end && *end <= il_size;
}

static bool read_clause(struct blob *section, bool is_fat, uint32_t il_size, struct il_clause *clause)
{
	clause->kind = (uint32_t)blob_integer(section, is_fat ? 4 : 2);
	if (!read_range(section, is_fat, il_size, &clause->try_start, &clause->try_end) ||
	    !read_range(section, is_fat, il_size, &clause->handler_start, &clause->handler_end))
		return false;
	clause->class_token = blob_u32(section);
	if (clause->kind == CLAUSE_FILTER)
		return clause->filter_start < il_size;
	return clause->kind <= CLAUSE_FINALLY || clause->kind == CLAUSE_FAULT;
}

/* `bytes` starts at a multiple of 4. */
static bool read_clauses(struct method *method, struct blob bytes, struct arena *scratch,
                         struct method_body *body, struct error *error)
{
	uint32_t header = blob_u32(&bytes);
	bool is_fat = header & SECTION_FAT;
	uint32_t clause_size = is_fat ? FAT_CLAUSE_SIZE : SMALL_CLAUSE_SIZE;
	uint32_t count = (is_fat ? header >> 8 : header >> 8 & 0xff) / clause_size;
	struct blob section = blob_slice(&bytes, count * clause_size);

	if (section.failed || (header & (SECTION_CLAUSES | SECTION_MORE)) != SECTION_CLAUSES)
		return bad_body(method, error);
	struct il_clause *clauses = take(scratch, count * sizeof(*clauses), error);
	if (!clauses)
		return false;
	for (uint32_t index = 0; index < count; index++)
		if (!read_clause(&section, is_fat, body->il_size, &clauses[index]))
			return bad_body(method, error);
	body->clauses = clauses;
	body->clause_count = count;
	return true;
}

bool method_read_body(struct method *method, struct arena *scratch, struct method_body *body,
                      struct error *error)
{
	if (method->dynamic) {
		*body = method->dynamic->body;
		return true;
	}
	const struct image *image = method->token ? &method->owner->assembly->image : NULL;
	uint32_t rva = image ? image_cell(image, METHOD_DEF_RVA, token_row(method->token)) : 0;
	if (!rva)
		return error_set(error, ERROR_BAD_IMAGE, "the method %s has no body", method->name);

	struct blob bytes = image_at(image, rva);
	*body = (struct method_body){.max_stack = TINY_MAX_STACK};
	if ((blob_peek(&bytes) & HEADER_FORMAT) == HEADER_TINY) {
		body->il_size = blob_u8(&bytes) >> 2;
		body->il = blob_take(&bytes, body->il_size);
		return body->il || bad_body(method, error);
	}
	unsigned flags = blob_u16(&bytes);
	body->max_stack = blob_u16(&bytes);
	body->il_size = blob_u32(&bytes);
	body->init_locals = flags & HEADER_INIT_LOCALS;
	uint32_t locals = blob_u32(&bytes);
	body->il = blob_take(&bytes, body->il_size);
	if (bytes.failed || (flags & HEADER_FORMAT) != HEADER_FAT || (flags >> 12) * 4 != FAT_HEADER_SIZE)
		return bad_body(method, error);
	blob_take(&bytes, -(rva + body->il_size) & 3);
	return (!token_row(locals) || read_locals(method, locals, scratch, body, error)) &&
	       (!(flags & HEADER_MORE_SECTIONS) || read_clauses(method, bytes, scratch, body, error));
}

static void *append(uint8_t **end, const void *bytes, size_t size)
{
	void *copy = *end;

	if (size)
		memcpy(copy, bytes, size);
	*end += size;
	return copy;
}

/* One block holds it all, in order of falling alignment. */
bool method_give_body(struct method *method, const struct dynamic_body *body, struct error *error)
{
	size_t targets_size = body->target_count * sizeof(*body->targets);
	size_t locals_size = body->body.local_count * sizeof(*body->body.locals);
	size_t clauses_size = body->body.clause_count * sizeof(*body->body.clauses);
	struct dynamic_body *copy =
	        malloc(sizeof(*copy) + targets_size + locals_size + clauses_size + body->body.il_size);

	if (!copy)
		return error_set(error, ERROR_OUT_OF_MEMORY, "out of memory for the method %s", method->name);
	uint8_t *end = (uint8_t *)(copy + 1);
	*copy = *body;
	copy->targets = append(&end, copy->targets, targets_size);
	copy->body.locals = append(&end, copy->body.locals, locals_size);
	copy->body.clauses = append(&end, copy->body.clauses, clauses_size);
	copy->body.il = append(&end, copy->body.il, copy->body.il_size);
	method->dynamic = copy;
	return true;
}

struct method *method_new_dynamic(struct type *owner, const char *name, const struct signature *signature,
                                  const struct dynamic_body *body, struct error *error)
{
	size_t name_size = strlen(name) + 1;
	struct method *method = calloc(1, sizeof(*method) + name_size);

	if (!method) {
		error_set(error, ERROR_OUT_OF_MEMORY, "out of memory for the method %s", name);
		return NULL;
	}
	method->owner = owner ? owner : type_primitive(TYPE_OBJECT);
	method->name = memcpy(method + 1, name, name_size);
	method->attributes = MEMBER_PUBLIC | (signature->has_this ? 0 : METHOD_ATTRIBUTE_STATIC);
	method->signature = signature;
	method->definition = method;
	if (!body || method_give_body(method, body, error))
		return method;
	free(method);
	return NULL;
}

void method_free_dynamic(struct method *method)
{
	if (method)
		free(method->dynamic);
	free(method);
}
