/* What the importer's files share. */
#pragma once

#include "jitcore/compiler/import/il.h"
#include "jitcore/compiler/unit.h"
#include "jitcore/profile/profile.h"

enum {
	VALUE_IS_ACCESSIBLE = 1,   /* a pointer that needs no null check */
	VALUE_IS_OBJECT = 2,       /* a reference to an object of `class`, or null */
	VALUE_IS_EXACT = 4,        /* ... and of no subclass */
	VALUE_IS_OWNED = 8,        /* a struct in a slot that nothing else names */
	VALUE_IS_TYPE_HANDLE = 16, /* of the type `class` */
	VALUE_IS_TYPE_OBJECT = 32, /* the System.Type of `class` */
	VALUE_IS_NOT_NULL = 64,
};

/*
 * A value on the IL stack, computed as late as possible: the sum of `base`, the address of `slot` and
 * `constant`. For a struct that sum is where it lies.
 */
struct value {
	uint8_t type;  /* enum ir_type */
	uint8_t range; /* a narrow enum repr that it is known to fit, or 0 */
	uint8_t flags;
	uint8_t alias; /* of the memory that it points to */
	vreg base;
	uint32_t slot;
	uint32_t size; /* a struct's */
	int64_t constant;
	handle class; /* its declared type, if known */
};

struct variable {
	struct type_info type;
	struct value home; /* its address if it is in memory, else its value */
	uint32_t mentions;
	bool is_in_memory;
	bool has_address;      /* the IL takes it */
	bool is_exposed;       /* the collector reads it, or a filter writes it, in the middle of a call */
	bool is_written;       /* by the IL, or through its address */
	bool is_written_first; /* before any read, on every path */
};

struct label {
	struct block *block;
	struct value *stack;
	uint32_t depth;
	bool is_imported;
};

enum { MARK_INSTRUCTION = 1, MARK_LABEL = 2, MARK_LOOP = 4, MARK_REACHED = 8 };

enum region_part { PART_METHOD, PART_TRY, PART_CATCH, PART_FINALLY /* or fault */, PART_FILTER };

/* The whole method, or one part of an exception clause. */
struct region {
	uint32_t start, end;
	struct region *parent;
	const struct region *handler; /* the innermost handler or filter, which may be this region; or NULL */
	int32_t clause;
	int32_t protector; /* the innermost clause that protects it, or NO_CLAUSE */
	uint8_t part;
	bool has_children;
};

/* Where the paths of an expansion meet again. */
struct merge {
	struct block *block;
	struct value result;
	bool is_reached;
};

/* One body being imported: the method's own, or an inlined one. */
struct frame {
	struct frame *caller;
	handle method;
	struct body_answer body;
	const uint8_t *il;
	uint32_t il_size;
	uint32_t offset, next; /* of the current instruction and the one after it */

	uint8_t *marks;        /* by IL offset */
	struct label **labels; /* by IL offset, where MARK_REACHED */
	uint64_t *pending;     /* a bit for each label reached and not yet imported */
	uint32_t lowest_pending;

	struct variable *variables; /* arguments, then locals */
	uint32_t variable_count;
	struct value result_address; /* where a struct result goes */
	bool has_variable_addresses;

	const struct region *regions; /* NULL without clauses */
	uint32_t region_count;
	uint16_t *region_numbers; /* by IL offset */

	struct value *stack;
	uint32_t depth, capacity;
	bool has_borrowed_structs; /* on the stack, still lying where they were loaded from */
	struct clause_state *clauses;
	struct block *after_finally; /* in a copy of a finally handler that is made for one `leave` */

	/* For the optimizing tier. */
	struct profile profile;
	int16_t *loop_depths; /* by IL offset */
	float entry_weight, weight_per_count;

	/* Of an inlined body. */
	int32_t outer_clause;
	uint32_t return_count;
	struct block *first_return_block;
	struct value first_return;
	struct merge exit;
};

/* The way out of long loops, which all of a method's loops share. */
struct loop_exit {
	struct block *block;
	struct value counter; /* the address of a struct loop_counter */
	struct variable cell;
};

struct importer {
	struct unit *unit;
	struct frame *frame;
	struct block *block; /* NULL when the code is unreachable */
	int32_t il_offset;
	uint8_t prefixes;
	handle constraint;
	low_address initialized_class; /* checked on every path to here */
	struct trap *traps;            /* outside all clauses */
	struct frame *finally_copy;    /* whose tables serve each copy in turn */
	struct loop_exit loop_exit;
	bool seeks_escapes; /* no code will be made: see find_escaping_variables() */
	uint32_t inlined_size;
	jmp_buf *abandon; /* where an instruction goes that has been replaced by a throw */
};

#define AS_PROTOTYPE(name) void import_##name(struct importer *im, const struct il_instruction *il);
IL_ACTIONS(AS_PROTOTYPE)
#undef AS_PROTOTYPE

/* Imports all of the current frame that can be reached from `start`. */
void import_body(struct importer *im, uint32_t start);
void import_reachable(struct importer *im);
/* Imports the whole method aside, and tells for each variable whether a pointer to it could outlive a call.
 */
const bool *find_escaping_variables(const struct importer *im);

_Noreturn void importer_reject(struct importer *im, const char *fault) __attribute__((cold));
/* Given a query's failure, throws it here at run time and abandons the instruction. */
_Noreturn void importer_abandon(struct importer *im, handle failure) __attribute__((cold));

static inline void require(struct importer *im, handle failure)
{
	if (failure)
		importer_abandon(im, failure);
}

static inline struct question about_token(const struct importer *im, const struct il_instruction *il)
{
	return (struct question){.subject = im->frame->method, .token = (uint32_t)il->operand};
}

static inline void push(struct importer *im, struct value value)
{
	struct frame *frame = im->frame;

	if (frame->depth == frame->capacity)
		frame->stack = unit_grow(im->unit, frame->stack, &frame->capacity, sizeof(value));
	frame->stack[frame->depth++] = value;
	if (value.type == IR_STRUCT && !(value.flags & VALUE_IS_OWNED))
		frame->has_borrowed_structs = true;
}

static inline struct value pop(struct importer *im)
{
	if (!im->frame->depth)
		importer_reject(im, "the stack is empty");
	return im->frame->stack[--im->frame->depth];
}

static inline struct value constant_value(enum ir_type type, int64_t constant)
{
	return (struct value){.type = type, .constant = type == IR_I32 ? (int32_t)constant : constant};
}

static inline struct value pointer_constant(uint64_t address)
{
	return constant_value(IR_POINTER, (int64_t)address);
}

static inline struct value vreg_value(enum ir_type type, vreg base)
{
	return (struct value){.type = type, .base = base};
}

static inline bool is_constant(const struct value *value)
{
	return !value->base && !value->slot && value->type != IR_STRUCT;
}

/* The pointer `bytes` further on, into the same kind of memory. */
static inline struct value displaced(struct value pointer, int64_t bytes)
{
	return (struct value){.type = IR_POINTER,
	                      .flags = pointer.flags & VALUE_IS_ACCESSIBLE,
	                      .alias = pointer.alias,
	                      .base = pointer.base,
	                      .slot = pointer.slot,
	                      .constant = (intptr_t)((uint64_t)pointer.constant + (uint64_t)bytes)};
}

/* The member of an object or a runtime structure at `offset`. */
static inline struct value member(struct value object, int64_t offset, enum alias alias)
{
	object.alias = alias;
	return displaced(object, offset);
}

static inline struct ins *emit(struct importer *im, enum ir_op op, enum ir_type type)
{
	struct ins *ins = unit_new_ins(im->unit, op, type);

	ins->il_offset = im->il_offset;
	block_append(im->block, ins);
	return ins;
}

static inline struct value define(struct importer *im, struct ins *ins, enum ir_type type)
{
	ins->result = unit_new_vreg(im->unit, type);
	return vreg_value(type, ins->result);
}

/* values.c */
vreg compute(struct importer *im, const struct value *value);

static inline vreg to_vreg(struct importer *im, const struct value *value)
{
	return value->base && !value->constant ? value->base : compute(im, value);
}

/* The same value in a vreg that it may be read from many times. */
struct value evaluated(struct importer *im, struct value value);
/* A copy that no later store changes. */
struct value snapshot(struct importer *im, struct value value);
/* The instruction just emitted, if it computes this value and nothing else uses it. */
struct ins *sole_definition(struct importer *im, const struct value *value);
void assign(struct importer *im, vreg target, const struct value *value);
/* The implicit conversions of ECMA-335 III.1.6. */
struct value coerce(struct importer *im, struct value value, enum repr repr);
struct value coerce_to_type(struct importer *im, struct value value, const struct type_info *type);
struct value described(struct value value, const struct type_info *type);
struct value pop_pointer(struct importer *im);
struct type_info type_of_token(struct importer *im, const struct il_instruction *il);

/* arithmetic.c */
struct value unary(struct importer *im, enum ir_op op, enum ir_type type, struct value operand);
struct value narrow(struct importer *im, struct value value, enum repr repr);
struct value binary(struct importer *im, enum ir_op op, struct value left, struct value right);
void unify(struct importer *im, struct value *left, struct value *right);
/* Returns NULL if the outcome is known, and leaves it in `holds`. */
struct ins *emit_comparison(struct importer *im, enum ir_op op, enum condition condition, struct value left,
                            struct value right, bool *holds);
struct value compare(struct importer *im, enum condition condition, struct value left, struct value right);
void throw_if(struct importer *im, enum condition condition, struct value left, struct value right,
              enum helper thrower);

/* memory.c */
struct value new_temporary(struct importer *im, uint32_t size); /* its address */
struct value struct_at(struct value address, const struct type_info *type);
void null_check(struct importer *im, struct value *pointer);
struct ins *emit_access(struct importer *im, enum ir_op op, enum repr repr, struct value address);
struct value load(struct importer *im, struct value address, enum repr repr);
struct ins *store(struct importer *im, struct value address, enum repr repr, struct value value);
struct value load_typed(struct importer *im, struct value address, const struct type_info *type);
void store_typed(struct importer *im, struct value address, const struct type_info *type, struct value value);
void clear_typed(struct importer *im, struct value address, const struct type_info *type);
/* Marks a store, if there is one, of a value of a type with these flags. */
void note_publication(struct ins *store, unsigned type_flags);
/* Returns the first store, or NULL if a helper copies. */
struct ins *copy_struct(struct importer *im, struct value address, struct value source);
struct value owned_struct(struct importer *im, struct value value);
void own_borrowed_structs(struct importer *im);

/* To be called before anything that may write memory, once its operands are off the stack. */
static inline void before_side_effect(struct importer *im)
{
	if (im->frame->has_borrowed_structs)
		own_borrowed_structs(im);
}

/* variables.c */
struct value incoming_pointer(struct importer *im, uint32_t mentions);
/* Returns the vreg that the argument arrives in. */
vreg receive_argument(struct importer *im, struct variable *variable);

void define_parameters(struct importer *im);
void give_home(struct importer *im, struct variable *variable);
void define_locals(struct importer *im);
struct value read_variable(struct importer *im, const struct variable *variable);
void write_variable(struct importer *im, struct variable *variable, struct value value);

/* scan.c */
void scan_body(struct importer *im);
/* Gives the frame tables of its own in which no label has been reached. */
void forget_labels(struct importer *im);

/* profiling.c */
void profile_entry(struct importer *im);
void profile_block(struct importer *im, uint32_t offset);
void profile_fall_through(struct importer *im);
void profile_receiver(struct importer *im, struct value *receiver);
float weight_at(const struct frame *frame, uint32_t offset);
bool is_unseen(const struct frame *frame, uint32_t offset);

/* long_loops.c */
void define_loop_parameters(struct importer *im);
void count_loop_turn(struct importer *im, uint32_t offset);
void finish_loop_exit(struct importer *im);

/* inline.c */
bool try_inline(struct importer *im, const struct call_answer *call, const struct value *arguments,
                struct value *result);
void return_inline(struct importer *im, struct value value);

/* blocks.c */
struct block *new_block(struct importer *im);
struct block *new_cold_block(struct importer *im);
void begin_block(struct importer *im, struct block *block);
void end_block(struct importer *im, struct block *first_successor, struct block *second_successor);
void jump_to(struct importer *im, struct block *target);
/* Goes on in a new block, which is unreachable if the condition always holds. */
void branch_to(struct importer *im, enum condition condition, struct value left, struct value right,
               struct block *target);
struct block *trap_block(struct importer *im, enum helper thrower);

struct merge merge_begin(struct importer *im);
void merge_arrive(struct importer *im, struct merge *merge, struct value value);
struct value merge_end(struct importer *im, struct merge *merge);

/* flow.c */
/* Hands the stack to the label at `offset`, and returns the block to go to. */
struct block *reach_label(struct importer *im, uint32_t offset);
/* The same for a branch of the IL's own, which has to respect the regions. */
struct block *follow_branch(struct importer *im, uint32_t offset);
struct label *make_label(struct importer *im, uint32_t offset, uint32_t depth);
bool take_pending_label(struct importer *im, uint32_t *offset);

/* regions.c */
extern const struct region whole_method;

static inline const struct region *region_at(const struct frame *frame, uint32_t offset)
{
	return frame->regions ? &frame->regions[frame->region_numbers[offset]] : &whole_method;
}

static inline const struct region *current_region(const struct importer *im)
{
	return region_at(im->frame, im->frame->offset);
}

void find_regions(struct importer *im);
void check_entry(struct importer *im, const struct region *from, uint32_t target);
void check_leave(struct importer *im, uint32_t target);

/* clauses.c */
void prepare_clauses(struct importer *im);
int32_t clause_at(const struct importer *im, uint32_t offset);
struct trap **traps_under(struct importer *im, int32_t clause);
void reach_handlers(struct importer *im, int32_t index);
void finish_clauses(struct importer *im);

/* calls.c */
static inline uint32_t parameter_count(const struct call_answer *call)
{
	return (uint32_t)(call->parameters.size / sizeof(struct type_info));
}

/* `cell` is a constant, or a 32-bit or pointer-sized value. */
struct ins *emit_call(struct importer *im, const struct value *cell, enum ir_type result,
                      struct vreg_list *list);
struct value call_helper_with(struct importer *im, enum helper helper, enum ir_type result,
                              const struct value *arguments, unsigned count);
#define call_helper(im, name, result, ...)                                      \
	call_helper_with(im, name, result, (const struct value[]){__VA_ARGS__}, \
	                 sizeof((const struct value[]){__VA_ARGS__}) / sizeof(struct value))
void end_unreachable(struct importer *im);
/* Takes the arguments off the stack, and pushes any result. */
void call_with_stack(struct importer *im, struct call_answer *call, bool checks_receiver);

/* intrinsics.c: returns false to have the method called after all. */
bool expand_intrinsic(struct importer *im, const struct call_answer *call, struct value *arguments,
                      struct value *result);

/* fields.c */
void ensure_initialized(struct importer *im, struct class_guard guard);

/* objects.c */
struct class_answer class_of(struct importer *im, handle type);
struct value load_vtable(struct importer *im, struct value object);
struct value vtable_member(struct importer *im, struct value vtable, uint32_t offset);
struct value known_object(uint64_t address, handle class);
struct value current_thread(struct importer *im);
/*
 * Looks for a cast between two vtables in its likeliest place in the dispatch table. Goes to `passes` if it
 * is known to succeed, to `asks` if it is not there, and otherwise on, with the answer.
 */
struct value recall_cast(struct importer *im, struct value from, struct value to, struct block *passes,
                         struct block *asks);
struct value allocate(struct importer *im, const struct class_answer *class, const struct value *length);
struct value allocate_object(struct importer *im, handle type);
struct value box_value(struct importer *im, struct value value, const struct type_info *type);

/* arrays.c */
/* Checks the indices of an array that is not a vector, and gives the number of their element. */
struct value array_position(struct importer *im, struct value array, const struct value *indices,
                            uint32_t rank);
/* An element of an array or a string, its index checked. */
struct value load_indexed(struct importer *im, struct value object, struct value index,
                          uint32_t length_offset, uint32_t data_offset, enum repr repr);
