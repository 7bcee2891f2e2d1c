/* How protected blocks, handlers and filters nest, and the ways between them that ECMA-335 I.12.4.2 allows.
 */
#include "jitcore/compiler/import/importer.h"

#include <stdlib.h>

const struct region whole_method = {.end = UINT32_MAX, .protector = NO_CLAUSE, .part = PART_METHOD};

static bool holds(const struct region *region, uint32_t offset)
{
	return offset >= region->start && offset < region->end;
}

/* Outer regions first. Of clauses that protect the same block, the one listed first is innermost. */
static int by_nesting(const void *left, const void *right)
{
	const struct region *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->end != b->end)
		return a->end > b->end ? -1 : 1;
	return a->part != b->part ? b->part - a->part : b->clause - a->clause;
}

static uint32_t list_regions(struct importer *im, struct region *regions)
{
	const struct il_clause *clauses = im->frame->body.clauses.data;
	uint32_t count = 0;

	regions[count++] = whole_method;
	for (int32_t i = 0; i < (int32_t)im->unit->clause_count; i++) {
		const struct il_clause *clause = &clauses[i];
		uint32_t first = clause->kind == CLAUSE_FILTER ? clause->filter_start : clause->handler_start;

		if (first < clause->try_end && clause->try_start < clause->handler_end)
			importer_reject(im, "a handler overlaps the block that it protects");
		regions[count++] = (struct region){
		        .start = clause->try_start, .end = clause->try_end, .clause = i, .part = PART_TRY};
		regions[count++] =
		        (struct region){.start = clause->handler_start,
		                        .end = clause->handler_end,
		                        .clause = i,
		                        .part = clause->kind <= CLAUSE_FILTER ? PART_CATCH : PART_FINALLY};
		if (clause->kind == CLAUSE_FILTER)
			regions[count++] = (struct region){.start = first,
			                                   .end = clause->handler_start,
			                                   .clause = i,
			                                   .part = PART_FILTER};
	}
	qsort(regions + 1, count - 1, sizeof(*regions), by_nesting);
	return count;
}

static void nest(struct importer *im, struct region *region, struct region *parent)
{
	bool is_try = region->part == PART_TRY;

	im->frame->offset = region->start;
	if (region->end > parent->end ||
	    (!is_try && region->start == parent->start && region->end == parent->end))
		importer_reject(im, "two exception clauses overlap");
	if (parent->part == PART_FILTER)
		importer_reject(im, "an exception clause lies inside a filter");
	parent->has_children = true;
	region->parent = parent;
	region->handler = is_try ? parent->handler : region;
	region->protector = is_try ? region->clause : parent->protector;
	if (is_try)
		im->unit->clauses[region->clause].next = parent->protector;
}

void find_regions(struct importer *im)
{
	struct frame *frame = im->frame;
	struct region *regions = unit_take(im->unit, (3 * im->unit->clause_count + 1) * sizeof(*regions));
	struct region *open = regions, *next = regions + 1, *end = regions + list_regions(im, regions);

	frame->regions = regions;
	frame->region_count = (uint32_t)(end - regions);
	frame->region_numbers = unit_take(im->unit, frame->il_size * sizeof(*frame->region_numbers));
	for (uint32_t offset = 0; offset < frame->il_size;) {
		while (open->end == offset)
			open = open->parent;
		for (; next < end && next->start == offset; open = next++)
			nest(im, next, open);
		uint32_t stop = next < end ? next->start : frame->il_size;
		for (stop = stop < open->end ? stop : open->end; offset < stop; offset++)
			frame->region_numbers[offset] = (uint16_t)(open - regions);
	}
}

void check_entry(struct importer *im, const struct region *from, uint32_t target)
{
	const struct region *to = region_at(im->frame, target);

	if (!holds(from, target))
		importer_reject(im, "a protected block or a handler is left by a branch, or by running on");
	for (; to != from; to = to->parent) {
		unit_spend(im->unit, 1);
		if (to->part != PART_TRY || to->start != target)
			importer_reject(im, "control enters a handler, or the middle of a protected block");
	}
}

void check_leave(struct importer *im, uint32_t target)
{
	const struct il_clause *clauses = im->frame->body.clauses.data;
	const struct region *from = current_region(im);

	for (; !holds(from, target); from = from->parent) {
		unit_spend(im->unit, 1);
		if (from->part == PART_FINALLY || from->part == PART_FILTER)
			importer_reject(im, "a filter, a finally or a fault handler is left by `leave`");
		/* A catch may go back to any point of the block that it protects. */
		if (from->part == PART_CATCH && target >= clauses[from->clause].try_start &&
		    target < clauses[from->clause].try_end &&
		    region_at(im->frame, target)->handler == from->parent->handler)
			return;
	}
	check_entry(im, from, target);
}
