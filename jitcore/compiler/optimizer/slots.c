/* Moving values between slots and vregs. */
#include "jitcore/compiler/optimizer/optimizer.h"

enum { MAX_PIECES = 12, AFFORDABLE_EDGES = 16384, EDGES_PER_MENTION = 8, SPARED_VARIABLES = 16 };

/* A part of a slot that is always accessed whole. */
struct piece {
	struct piece *next;
	int32_t offset;
	uint8_t size, type;
	vreg home;
};

struct slot_use {
	struct piece *pieces;
	bool stays;
};

static struct piece *find_piece(struct unit *unit, struct slot_use *use, const struct ins *access)
{
	uint8_t size = (uint8_t)repr_size(access->variant);
	unsigned count = 0;

	for (struct piece *piece = use->pieces; piece; piece = piece->next, count++) {
		if (piece->offset == access->offset && piece->size == size && piece->type == access->type)
			return piece;
		if (piece->offset < access->offset + size && access->offset < piece->offset + piece->size)
			return NULL;
	}
	if (count == MAX_PIECES)
		return NULL;
	struct piece *piece = unit_take(unit, sizeof(*piece));
	*piece = (struct piece){use->pieces, access->offset, size, access->type, 0};
	return use->pieces = piece;
}

/* A narrow piece keeps whatever was stored, and is narrowed when it is read. */
static void promote_access(struct unit *unit, struct ins *ins, struct piece *piece)
{
	enum repr repr = ins->variant;

	if (!piece->home)
		piece->home = unit_new_vreg(unit, piece->type);
	if (ins->op == IR_LOAD) {
		rewrite_ins(ins, repr < REPR_I32 ? IR_NARROW : IR_MOVE, ins->type, piece->home, 0, 0);
		ins->variant = repr < REPR_I32 ? repr : 0;
	} else {
		rewrite_ins(ins, ins->in[2] ? IR_MOVE : IR_CONSTANT, ins->type, ins->in[2], 0, ins->constant);
		ins->result = piece->home;
	}
}

/* The fields of a struct whose address goes nowhere become variables of their own. */
void promote_slots(struct graph *graph)
{
	struct unit *unit = graph->unit;
	struct slot_use *uses = unit_alloc(unit, unit->slot_count * sizeof(*uses));

	FOR_EACH_BLOCK(graph, block)
		FOR_EACH_INS(block, ins) {
			if (!ins_has(ins, OP_ADDRESSES) || !ins->slot)
				continue;
			unit->slots[ins->slot].escapes |= ins->op == IR_ADDRESS;
			uses[ins->slot].stays |= unit->slots[ins->slot].escapes ||
			                         (ins->op != IR_LOAD && ins->op != IR_STORE) ||
			                         !find_piece(unit, &uses[ins->slot], ins);
		}
	FOR_EACH_BLOCK(graph, block)
		FOR_EACH_INS(block, ins)
			if (ins_has(ins, OP_ADDRESSES) && ins->slot && !uses[ins->slot].stays)
				promote_access(unit, ins, find_piece(unit, &uses[ins->slot], ins));
	for (uint32_t i = 1; i < unit->slot_count; i++)
		if (!uses[i].stays)
			unit->slots[i].size = 0;
}

static struct ins *insert_access(struct unit *unit, struct block *block, struct ins *position, enum ir_op op,
                                 vreg variable, uint32_t slot)
{
	struct ins *access = insert_ins(unit, block, position, op, unit->vregs[variable].type, 0, 0, 0);

	access->variant = ir_repr_of(access->type);
	access->slot = slot;
	return access;
}

/* A handler finds no register as it was. */
static void choose_handler_variables(struct graph *graph, uint32_t *slots)
{
	FOR_EACH_BLOCK(graph, block)
		if (block->first->op == IR_LANDING)
			FOR_EACH_LIVE(graph, block->flow->live_in, variable)
				if (!slots[variable])
					slots[variable] = unit_new_slot(graph->unit, sizeof(int64_t));
}

struct variable_use {
	uint32_t edges; /* that it is live on */
	uint32_t mentions;
	float weight;
};

static void mention(struct variable_use *use, const struct block *block)
{
	use->mentions++;
	use->weight += block->weight;
}

static bool is_idle(const struct variable_use *use)
{
	return use->edges > EDGES_PER_MENTION * use->mentions;
}

/* Returns how many edges the idle variables are live on, summed. */
static uint64_t measure_uses(struct graph *graph, struct variable_use *uses)
{
	uint64_t idle_edges = 0;

	FOR_EACH_BLOCK(graph, block) {
		FOR_EACH_LIVE(graph, block->flow->live_in, variable)
			uses[variable].edges += block->flow->predecessor_count;
		FOR_EACH_INS(block, ins) {
			FOR_EACH_OPERAND(ins, operand) {
				mention(&uses[*operand], block);
			}
			FOR_EACH_RESULT(ins, result)
				mention(&uses[*result], block);
		}
	}
	for (vreg variable = 1; variable < graph->unit->vreg_count; variable++)
		idle_edges += is_idle(&uses[variable]) ? uses[variable].edges : 0;
	return idle_edges;
}

/*
 * Each edge that a variable is live on may cost a PHI's operand, a move and a live range. Where there are far
 * more such variables than registers, those that are seldom used go to the frame now, where they would end
 * up.
 */
static void choose_idle_variables(struct graph *graph, uint32_t *slots)
{
	struct unit *unit = graph->unit;
	struct variable_use *uses = unit_alloc(unit, unit->vreg_count * sizeof(*uses));

	if (measure_uses(graph, uses) <= AFFORDABLE_EDGES + (uint64_t)SPARED_VARIABLES * graph->count)
		return;
	for (unsigned spared = 0; spared < SPARED_VARIABLES; spared++) {
		struct variable_use *busiest = uses;

		for (struct variable_use *use = uses; use < uses + unit->vreg_count; use++)
			if (is_idle(use) && use->weight > busiest->weight)
				busiest = use;
		busiest->edges = 0;
	}
	for (vreg variable = 1; variable < unit->vreg_count; variable++)
		if (is_idle(&uses[variable]) && !slots[variable])
			slots[variable] = unit_new_slot(unit, sizeof(int64_t));
}

/* The chosen ones are loaded and stored at each mention. */
void demote_variables(struct graph *graph)
{
	struct unit *unit = graph->unit;
	uint32_t count = unit->vreg_count;
	bool is_large = (uint64_t)count * graph->count > AFFORDABLE_EDGES;

	if (!unit->clause_count && !is_large)
		return;
	uint32_t *slots = unit_alloc(unit, count * sizeof(*slots));
	compute_liveness(graph);
	choose_handler_variables(graph, slots);
	if (is_large)
		choose_idle_variables(graph, slots);
	FOR_EACH_BLOCK(graph, block)
		FOR_EACH_INS(block, ins) {
			FOR_EACH_OPERAND(ins, operand) {
				if (*operand < count && slots[*operand])
					*operand = insert_access(unit, block, ins, IR_LOAD, *operand,
					                         slots[*operand])
					                   ->result;
			}
			FOR_EACH_RESULT(ins, result) {
				if (*result >= count || !slots[*result])
					continue;
				struct ins *store = insert_access(unit, block, ins->next, IR_STORE, *result,
				                                  slots[*result]);
				*result = store->in[2] = unit_new_vreg(unit, store->type);
			}
		}
}
