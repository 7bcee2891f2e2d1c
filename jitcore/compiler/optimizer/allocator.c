/*
 * The optimizing tier's register allocator. It finds exact live ranges, merges the vregs that moves connect,
 * and hands out registers to the busiest first. Instruction n reads at position 2n and writes at 2n + 1.
 */
#include "jitcore/compiler/backend/backend.h"
#include "jitcore/compiler/optimizer/optimizer.h"

#include <stdlib.h>

/* Even cold code counts a little, so that it gets what registers are left. */
static const float LEAST_WEIGHT = 0.001f;

struct segment {
	struct segment *next; /* later */
	uint32_t start, end;  /* the end is exclusive */
};

struct interval {
	struct segment *segments;
	vreg merged_into;
	vreg partner; /* sharing its register would save a move */
	float weight;
};

/* Something to sort, heaviest first. */
struct ranked {
	float rank;
	vreg first, second;
};

struct allocator {
	struct graph *graph;
	struct unit *unit;
	struct interval *intervals; /* by vreg */
	int8_t *hints;
	struct ranked *moves;
	uint32_t move_count;
	uint32_t ins_count;
	float *call_weight_before;      /* by instruction, summed */
	uint64_t *busy[REGISTER_COUNT]; /* by position */
};

/* Segments arrive from the last to the first. */
static void add_segment(struct allocator *allocator, vreg value, uint32_t start, uint32_t end)
{
	struct segment **first = &allocator->intervals[value].segments;

	unit_spend(allocator->unit, 1);
	if (*first && (*first)->start <= end) {
		(*first)->start = start;
		return;
	}
	unit_spend(allocator->unit, COST_OF_INSTRUCTION / 4);
	struct segment *segment = unit_take(allocator->unit, sizeof(*segment));
	*segment = (struct segment){*first, start, end};
	*first = segment;
}

static void number_instructions(struct allocator *allocator)
{
	uint32_t count = 0;

	FOR_EACH_BLOCK(allocator->graph, block) {
		block->flow->start = 2 * count;
		FOR_EACH_INS(block, ins)
			count++;
		block->flow->end = 2 * count;
	}
	allocator->ins_count = count;
	allocator->moves = unit_take(allocator->unit, count * sizeof(*allocator->moves));
	float *sum = allocator->call_weight_before = unit_alloc(allocator->unit, (count + 1) * sizeof(float));
	FOR_EACH_BLOCK(allocator->graph, block)
		FOR_EACH_INS(block, ins) {
			sum[1] = sum[0] + (ins->op == IR_CALL ? block->weight + LEAST_WEIGHT : 0);
			sum++;
		}
}

static void note_preferences(struct allocator *allocator, const struct ins *ins, float weight)
{
	if (ins->op == IR_CALL || ins->op == IR_PARAMETERS)
		place_arguments(allocator->unit, ins->list, allocator->hints, ins->op == IR_CALL);
	else if (ins->op == IR_MOVE)
		allocator->moves[allocator->move_count++] = (struct ranked){weight, ins->result, ins->in[0]};
	if (ins->result && ins->in[0] && !ins_has(ins, OP_ADDRESSES) && ins->op != IR_CALL) {
		allocator->intervals[ins->result].partner = ins->in[0];
		if (!allocator->intervals[ins->in[0]].partner)
			allocator->intervals[ins->in[0]].partner = ins->result;
	}
}

static void build_block_intervals(struct allocator *allocator, struct block *block)
{
	uint32_t start = block->flow->start, position = block->flow->end;
	float weight = block->weight + LEAST_WEIGHT;

	FOR_EACH_LIVE(allocator->graph, block->flow->live_out, value)
		add_segment(allocator, value, start, position);
	for (struct ins *ins = block->last; ins; ins = ins->previous) {
		position -= 2;
		FOR_EACH_RESULT(ins, result) {
			struct interval *interval = &allocator->intervals[*result];

			if (interval->segments && interval->segments->start == start)
				interval->segments->start = position + 1;
			else if (interval->segments || allocator->graph->live_index[*result])
				add_segment(allocator, *result, position + 1, position + 2);
			else if (ins->op != IR_PARAMETERS)
				*result = 0;
			interval->weight += weight;
		}
		FOR_EACH_OPERAND(ins, operand) {
			add_segment(allocator, *operand, start, position + 1);
			allocator->intervals[*operand].weight += weight;
		}
		note_preferences(allocator, ins, weight);
	}
}

static vreg representative(const struct allocator *allocator, vreg value)
{
	struct interval *intervals = allocator->intervals;

	/* Each step also shortens the way for the next search. */
	for (vreg next; (next = intervals[value].merged_into); value = next)
		if (intervals[next].merged_into)
			intervals[value].merged_into = intervals[next].merged_into;
	return value;
}

static bool overlap(struct unit *unit, const struct segment *a, const struct segment *b)
{
	while (a && b) {
		unit_spend(unit, 2);
		if (a->end <= b->start)
			a = a->next;
		else if (b->end <= a->start)
			b = b->next;
		else
			return true;
	}
	return false;
}

static struct segment *merged_segments(struct segment *a, struct segment *b)
{
	struct segment head = {0}, *last = &head;

	while (a || b) {
		struct segment **earlier = !b || (a && a->start < b->start) ? &a : &b, *segment = *earlier;

		*earlier = segment->next;
		if (last != &head && last->end == segment->start)
			last->end = segment->end;
		else
			last = last->next = segment;
		if (!a != !b && (a ? a : b)->start != last->end)
			break;
	}
	last->next = a ? a : b;
	return head.next;
}

/* Ties go by number, so that the code never depends on the library's sort. */
static int by_rank(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	if (a->rank != b->rank)
		return a->rank < b->rank ? 1 : -1;
	return a->first != b->first ? (a->first > b->first) - (a->first < b->first)
	                            : (a->second > b->second) - (a->second < b->second);
}

static void coalesce(struct allocator *allocator)
{
	qsort(allocator->moves, allocator->move_count, sizeof(*allocator->moves), by_rank);
	for (const struct ranked *move = allocator->moves; move < allocator->moves + allocator->move_count;
	     move++) {
		vreg kept = representative(allocator, move->first),
		     lost = representative(allocator, move->second);
		struct interval *a = &allocator->intervals[kept], *b = &allocator->intervals[lost];

		if (kept == lost || !kept ||
		    allocator->unit->vregs[kept].type != allocator->unit->vregs[lost].type ||
		    overlap(allocator->unit, a->segments, b->segments))
			continue;
		a->segments = merged_segments(a->segments, b->segments);
		a->weight += b->weight - 2 * move->rank;
		b->segments = NULL;
		b->merged_into = kept;
		if (!a->partner || representative(allocator, a->partner) == kept)
			a->partner = b->partner;
		if (allocator->hints[kept] == NO_REGISTER)
			allocator->hints[kept] = allocator->hints[lost];
	}
}

/* The bits of one word of a set that lie in the segment. */
static uint64_t bits_in_word(const struct segment *segment, uint32_t word)
{
	uint64_t from = word == segment->start / 64 ? UINT64_MAX << segment->start % 64 : UINT64_MAX;

	return word == (segment->end - 1) / 64 ? from & UINT64_MAX >> (63 - (segment->end - 1) % 64) : from;
}

#define FOR_EACH_WORD(interval, segment, word)                                                       \
	for (const struct segment *segment = (interval)->segments; segment; segment = segment->next) \
		for (uint32_t word = segment->start / 64; word <= (segment->end - 1) / 64; word++)

static bool is_free(const struct allocator *allocator, int reg, const struct interval *interval)
{
	if (allocator->busy[reg])
		FOR_EACH_WORD(interval, segment, word)
			if (allocator->busy[reg][word] & bits_in_word(segment, word))
				return false;
	return true;
}

static int find_register(const struct allocator *allocator, vreg value, uint64_t candidates)
{
	const struct interval *interval = &allocator->intervals[value];
	int hints[] = {allocator->unit->vregs[representative(allocator, interval->partner)].reg,
	               allocator->hints[value]};

	for (unsigned i = 0; i < 2; i++)
		if (hints[i] != NO_REGISTER && candidates & REGISTER_BIT(hints[i]) &&
		    is_free(allocator, hints[i], interval))
			return hints[i];
	for (; candidates; candidates &= candidates - 1)
		if (is_free(allocator, __builtin_ctzll(candidates), interval))
			return __builtin_ctzll(candidates);
	return NO_REGISTER;
}

/* Of the calls that find the value live both before and after. */
static float crossed_call_weight(const struct allocator *allocator, const struct interval *interval)
{
	float weight = 0;

	for (const struct segment *segment = interval->segments; segment; segment = segment->next)
		if (segment->end / 2 > (segment->start + 1) / 2)
			weight += allocator->call_weight_before[segment->end / 2] -
			          allocator->call_weight_before[(segment->start + 1) / 2];
	return weight;
}

/* Each choice costs a store and a load: at every call crossed, once for the whole method, or not at all. */
static int choose_register(const struct allocator *allocator, vreg value)
{
	const struct unit *unit = allocator->unit;
	const struct interval *interval = &allocator->intervals[value];
	uint64_t class = ir_is_float(unit->vregs[value].type) ? ~INTEGER_REGISTERS : INTEGER_REGISTERS;
	uint64_t kept = target_registers.callee_saved & class,
	         paid_for = unit->clause_count ? kept : kept & unit->used_registers;
	float around_calls = 2 * crossed_call_weight(allocator, interval),
	      whole_method = 2 * unit->first_block->weight;
	uint64_t lost = around_calls < interval->weight ? target_registers.caller_saved & class : 0;
	uint64_t unpaid = whole_method < interval->weight ? kept & ~paid_for : 0;
	uint64_t choices[] = {around_calls * 16 < interval->weight && around_calls < whole_method ? lost : 0,
	                      paid_for, around_calls < whole_method ? lost : unpaid, lost | unpaid};
	uint64_t tried = 0;

	for (unsigned i = 0; i < 4; tried |= choices[i++]) {
		int reg = find_register(allocator, value, choices[i] & ~tried);

		if (reg != NO_REGISTER)
			return reg;
	}
	return NO_REGISTER;
}

static void place(struct allocator *allocator, vreg value)
{
	int reg = choose_register(allocator, value);

	allocator->unit->vregs[value].is_placed = true;
	allocator->unit->vregs[value].reg = (int8_t)reg;
	if (reg == NO_REGISTER)
		return;
	allocator->unit->used_registers |= REGISTER_BIT(reg);
	if (!allocator->busy[reg])
		allocator->busy[reg] =
		        unit_alloc(allocator->unit, (allocator->ins_count / 32 + 1) * sizeof(uint64_t));
	FOR_EACH_WORD(&allocator->intervals[value], segment, word)
		allocator->busy[reg][word] |= bits_in_word(segment, word);
}

static void place_all(struct allocator *allocator)
{
	struct unit *unit = allocator->unit;
	struct ranked *order = unit_take(unit, unit->vreg_count * sizeof(*order));
	uint32_t count = 0;

	for (vreg value = 1; value < unit->vreg_count; value++) {
		const struct interval *interval = &allocator->intervals[value];
		const struct segment *only = interval->segments;

		/* Spilling a value that is used at once frees nothing. */
		if (only)
			order[count++] = (struct ranked){
			        interval->weight *
			                (!only->next && only->end - only->start <= 8 ? 16.0f : 1.0f),
			        value, 0};
	}
	qsort(order, count, sizeof(*order), by_rank);
	for (uint32_t i = 0; i < count; i++)
		place(allocator, order[i].first);
}

static void note_saves(struct allocator *allocator, struct ins *call, uint32_t position)
{
	struct unit *unit = allocator->unit;

	for (uint64_t rest = unit->used_registers & target_registers.caller_saved; rest; rest &= rest - 1) {
		int reg = __builtin_ctzll(rest);

		if (bit_is_set(allocator->busy[reg], position + 1) && reg != unit->vregs[call->result].reg)
			call->saved_registers |= REGISTER_BIT(reg);
	}
	unit->saved_registers |= call->saved_registers;
}

static void apply(struct allocator *allocator, struct block *block)
{
	const struct vreg_info *vregs = allocator->unit->vregs;
	uint32_t position = block->flow->start;

	FOR_EACH_INS(block, ins) {
		FOR_EACH_OPERAND(ins, operand) {
			*operand = representative(allocator, *operand);
		}
		FOR_EACH_RESULT(ins, result)
			*result = representative(allocator, *result);
		if (ins->op == IR_CALL)
			note_saves(allocator, ins, position);
		if (ins->op == IR_MOVE && (!ins->result || ins->result == ins->in[0] ||
		                           (vregs[ins->result].reg != NO_REGISTER &&
		                            vregs[ins->result].reg == vregs[ins->in[0]].reg)))
			block_remove(block, ins);
		position += 2;
	}
}

void allocate_registers_well(struct graph *graph)
{
	struct unit *unit = graph->unit;
	struct allocator allocator = {
	        .graph = graph,
	        .unit = unit,
	        .intervals = unit_alloc(unit, unit->vreg_count * sizeof(struct interval)),
	        .hints = memset(unit_take(unit, unit->vreg_count), NO_REGISTER, unit->vreg_count)};

	compute_liveness(graph);
	number_instructions(&allocator);
	for (uint32_t i = graph->count; i--;)
		build_block_intervals(&allocator, graph->blocks[i]);
	coalesce(&allocator);
	place_all(&allocator);
	FOR_EACH_BLOCK(graph, block)
		apply(&allocator, block);
}
