/*
 * After the code, from a multiple of 8 bytes: a 32-bit count of clauses, the clauses, then the sites to the
 * end of the body. A site is two or three LEB128 numbers: the bytes since the last site, doubled, plus 1 if
 * the clause changes; the change in IL offset, zigzagged; and if it changes, the clause plus 1.
 */
#include "jitcore/compiler/tables.h"

#include "jitcore/compiler/backend/backend.h"

struct tables {
	uint32_t clause_count;
	struct code_clause clauses[];
};

static void append(struct emitter *out, const void *bytes, size_t size)
{
	emitter_make_room(out);
	memcpy(out->at, bytes, size);
	out->at += size;
}

static void append_number(struct emitter *out, uint32_t number)
{
	for (; number >= 0x80; number >>= 7)
		*out->at++ = (uint8_t)(number | 0x80);
	*out->at++ = (uint8_t)number;
}

/* A handler that was never imported is left out of every chain. */
static int32_t live_clause(const struct unit *unit, int32_t index)
{
	while (index != NO_CLAUSE && !unit->clauses[index].handler)
		index = unit->clauses[index].next;
	return index;
}

static void append_clauses(struct emitter *out)
{
	const struct unit *unit = out->unit;

	append(out, &unit->clause_count, sizeof(unit->clause_count));
	for (uint32_t i = 0; i < unit->clause_count; i++) {
		const struct ir_clause *clause = &unit->clauses[i];
		struct code_clause entry = {.kind = clause->kind,
		                            .next = live_clause(unit, clause->next),
		                            .caught = clause->caught};

		if (clause->handler)
			entry.handler = out->labels[clause->handler->id];
		if (clause->filter)
			entry.filter = out->labels[clause->filter->id];
		append(out, &entry, sizeof(entry));
	}
}

void append_tables(struct emitter *out)
{
	static const uint8_t zeros[8];
	struct code_site last = {0, NO_CLAUSE};
	uint32_t position = 0;

	append(out, zeros, (size_t)(out->start - out->at) % 8);
	append_clauses(out);
	for (const struct mark *mark = out->marks; mark < out->marks + out->mark_count; mark++) {
		if (mark->type != MARK_IS_SITE)
			continue;
		struct code_site site = {mark->il_offset, live_clause(out->unit, mark->clause)};
		int32_t step = site.il_offset - last.il_offset;

		emitter_make_room(out);
		append_number(out, (mark->position - position) * 2 + (site.clause != last.clause));
		append_number(out, (uint32_t)step << 1 ^ (uint32_t)(step >> 31));
		if (site.clause != last.clause)
			append_number(out, (uint32_t)(site.clause + 1));
		position = mark->position;
		last = site;
	}
}

static const struct tables *tables_of(const struct code_body *body)
{
	return (const struct tables *)(body->start + (size_t)(body->code_size + 7) / 8 * 8);
}

const struct code_clause *tables_clauses(const struct code_body *body)
{
	return tables_of(body)->clauses;
}

static uint32_t read_number(const uint8_t **cursor)
{
	uint32_t number = 0;

	for (unsigned shift = 0;; shift += 7) {
		uint8_t byte = *(*cursor)++;

		number |= (uint32_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
}

struct code_site tables_find_site(const struct code_body *body, const void *pc)
{
	const struct tables *tables = tables_of(body);
	const uint8_t *cursor = (const uint8_t *)(tables->clauses + tables->clause_count),
	              *reached = body->start;
	struct code_site site = {0, NO_CLAUSE};

	while (reached < (const uint8_t *)pc) {
		if (cursor == body->start + body->size)
			return (struct code_site){NO_IL_OFFSET, NO_CLAUSE};
		uint32_t distance = read_number(&cursor), step = read_number(&cursor);

		reached += distance / 2;
		site.il_offset += (int32_t)(step >> 1 ^ -(step & 1));
		if (distance & 1)
			site.clause = (int32_t)read_number(&cursor) - 1;
	}
	return site;
}
