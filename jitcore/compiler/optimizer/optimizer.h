/* The optimizing tier's passes, and what they share. */
#pragma once

#include "jitcore/compiler/unit.h"

struct loop {
	struct block *header;
	struct block *preheader; /* the only way in, or NULL */
	struct loop *parent;
	uint32_t height;   /* how deep the loops inside it nest */
	uint32_t clobbers; /* a set of memory classes */
};

/* Control flow at a block. Handlers are roots like the entry, so nothing outside them dominates them. */
struct flow {
	struct block **predecessors; /* in the order of each PHI's operands */
	uint32_t predecessor_count, predecessor_capacity;
	uint32_t order; /* in reverse postorder */
	struct block *dominator;
	uint32_t preorder, subtree_size; /* in the dominator tree */
	struct loop *loop;               /* the innermost */
	uint64_t *live_in, *live_out;
	uint32_t *epochs;    /* of each memory class at the block's end, while simplifying */
	uint32_t start, end; /* positions, while allocating registers */
};

/* The reachable blocks, without the traps, in reverse postorder. */
struct graph {
	struct unit *unit;
	struct block **blocks;
	uint32_t count;
	/* The vregs that are live across blocks, which alone have a bit in the live sets. */
	uint32_t *live_index; /* by vreg: its bit plus 1, or 0 */
	vreg *live_vregs;
	uint32_t live_words;
};

#define FOR_EACH_BLOCK(graph, each)                           \
	for (struct block **cursor_ = (graph)->blocks, *each; \
	     cursor_ < (graph)->blocks + (graph)->count && (each = *cursor_); cursor_++)
#define FOR_EACH_INS(block, each) for (struct ins *each = (block)->first; each; each = each->next)

static inline uint32_t operand_count(const struct ins *ins)
{
	return 3 + (ins->op == IR_CALL || ins->op == IR_PHI ? ins->list->count : 0);
}

/* Some are 0. */
static inline vreg *operand_at(struct ins *ins, uint32_t index)
{
	return index < 3 ? &ins->in[index] : &ins->list->items[index - 3];
}

#define FOR_EACH_OPERAND(ins, operand)                                                          \
	for (vreg index_ = 0, count_ = operand_count(ins), *operand; index_ < count_; index_++) \
		if (*(operand = operand_at(ins, index_)))

static inline uint32_t result_count(const struct ins *ins)
{
	return ins->op == IR_PARAMETERS ? ins->list->count : ins->result != 0;
}

static inline vreg *result_at(struct ins *ins, uint32_t index)
{
	return ins->op == IR_PARAMETERS ? &ins->list->items[index] : &ins->result;
}

#define FOR_EACH_RESULT(ins, result)                                                                    \
	for (vreg index_ = 0, *result; index_ < result_count(ins) && (result = result_at(ins, index_)); \
	     index_++)

static inline bool bit_is_set(const uint64_t *set, uint32_t bit)
{
	return set[bit / 64] >> bit % 64 & 1;
}

static inline void bit_set(uint64_t *set, uint32_t bit)
{
	set[bit / 64] |= UINT64_C(1) << bit % 64;
}

#define FOR_EACH_LIVE(graph, set, value)                                                          \
	for (uint32_t word_ = 0, value; word_ < (graph)->live_words; word_++)                     \
		for (uint64_t rest_ = (set)[word_];                                               \
		     rest_ && (value = (graph)->live_vregs[word_ * 64 + __builtin_ctzll(rest_)]); \
		     rest_ &= rest_ - 1)

static inline bool dominates(const struct block *a, const struct block *b)
{
	return b->flow->preorder - a->flow->preorder < a->flow->subtree_size;
}

static inline bool loop_contains(const struct loop *loop, const struct block *block)
{
	const struct loop *inner = block->flow->loop;

	while (inner && inner != loop)
		inner = inner->parent;
	return inner != NULL;
}

/* graph.c */
/* Builds everything from the blocks' successors. Not in SSA form, where the order of predecessors matters. */
void graph_build(struct graph *graph);
/* After edges have been removed: drops what is unreachable, and finds the order and dominators again. */
void graph_update(struct graph *graph);
void graph_remove_edge(struct block *from, uint32_t successor);
/* A block that only jumps to `target`, and is in no list yet. */
struct block *graph_new_jump(struct graph *graph, struct block *target, float weight);
float edge_weight(const struct block *from, uint32_t successor);

/* reshape.c, before SSA form */
void merge_blocks(struct graph *graph);
void duplicate_tests(struct graph *graph);
void add_edge_blocks(struct graph *graph);

/* liveness.c, outside SSA form */
void compute_liveness(struct graph *graph);

/* slots.c */
void promote_slots(struct graph *graph);
void demote_variables(struct graph *graph);

/* ssa.c */
void enter_ssa(struct graph *graph);
void leave_ssa(struct graph *graph);

/* memory.c: accesses in different classes never overlap. The last class is read by those that may touch any.
 */
enum { MEMORY_CLASSES = 24, ALL_MEMORY_CLASSES = (1 << MEMORY_CLASSES) - 1 };
/* -1 for memory that never changes. */
int memory_class_read(const struct unit *unit, const struct ins *access);
uint32_t memory_clobbers(const struct unit *unit, const struct ins *ins);

/* loops.c */
void find_loops(struct graph *graph);

/* simplify.c, facts.c, hoist.c and dead.c, in SSA form */
struct values;
struct values *simplify(struct graph *graph);
void remove_proven_checks(struct values *values);
void hoist_invariants(struct values *values);
void remove_dead_code(struct graph *graph);

/* select.c, in SSA form: the last rewrites, which would hide values from the passes above. */
void select_instructions(struct graph *graph);

/* allocator.c and layout.c */
void allocate_registers_well(struct graph *graph);
void lay_out_blocks(struct graph *graph);

/* Runs them all, and leaves the unit ready for generate_code(). */
void optimize(struct unit *unit);

/* Makes `result = op(first, second)` before `position`; without `second`, the operand is `constant`. */
struct ins *insert_ins(struct unit *unit, struct block *block, struct ins *position, enum ir_op op,
                       enum ir_type type, vreg first, vreg second, int64_t constant);
/* Turns an instruction into another, keeping its result and its place. */
void rewrite_ins(struct ins *ins, enum ir_op op, enum ir_type type, vreg first, vreg second,
                 int64_t constant);
