/*
 * The one intermediate representation: three-address instructions on virtual registers, in basic blocks.
 * Structs, and variables whose address is taken, live in frame slots.
 */
#pragma once

#include "jitcore/compiler/queries.h"

/* A 32-bit value in a wider register has its upper bits clear, so it can serve as an index. */
enum ir_type { IR_VOID, IR_I32, IR_I64, IR_F32, IR_F64, IR_STRUCT };

#define IR_POINTER (sizeof(void *) == 8 ? IR_I64 : IR_I32)

/* The U forms are unsigned for integers and "or unordered" for floats, as COND_NE is. */
enum condition {
	COND_EQ,
	COND_NE,
	COND_LT,
	COND_GE,
	COND_LE,
	COND_GT,
	COND_ULT,
	COND_UGE,
	COND_ULE,
	COND_UGT
};

enum {
	OP_PURE = 1, /* the result depends on the operands alone, and nothing else happens */
	OP_COMMUTATIVE = 2,
	OP_IMMEDIATE = 4, /* an integer in[1] may be absent, with `constant` in its place */
	OP_ADDRESSES = 8, /* in[0] or `slot` or neither, plus in[1] << scale, plus `offset` */
	OP_TRAPS = 16,    /* may leave for `trap` */
	OP_LISTS = 32,    /* has `list` */
	OP_ENDS_BLOCK = 64,
	OP_ARITHMETIC = OP_PURE | OP_IMMEDIATE,
	OP_CHECKED = OP_TRAPS | OP_IMMEDIATE,
};

/* `type` is the operation's width: for a comparison its operands', for a conversion its result's. */
#define IR_OPS(X)                                                                                       \
	X(CONSTANT, OP_PURE) /* a float's bits; 32-bit integers are kept sign-extended */               \
	X(MOVE, OP_PURE)                                                                                \
	X(ADD, OP_ARITHMETIC | OP_COMMUTATIVE)                                                          \
	X(SUB, OP_ARITHMETIC)                                                                           \
	X(MUL, OP_ARITHMETIC | OP_COMMUTATIVE)                                                          \
	X(AND, OP_ARITHMETIC | OP_COMMUTATIVE)                                                          \
	X(OR, OP_ARITHMETIC | OP_COMMUTATIVE)                                                           \
	X(XOR, OP_ARITHMETIC | OP_COMMUTATIVE)                                                          \
	X(SHL, OP_ARITHMETIC) /* shift counts are 32-bit, and taken modulo the width */                 \
	X(SHR, OP_ARITHMETIC)                                                                           \
	X(SAR, OP_ARITHMETIC)                                                                           \
	X(DIV, OP_ARITHMETIC) /* an integer division must stay behind the checks of its operands */     \
	X(UDIV, OP_ARITHMETIC)                                                                          \
	X(REM, OP_ARITHMETIC)                                                                           \
	X(UREM, OP_ARITHMETIC)                                                                          \
	X(MUL_HIGH, OP_ARITHMETIC | OP_COMMUTATIVE)                                                     \
	X(UMUL_HIGH, OP_ARITHMETIC | OP_COMMUTATIVE)                                                    \
	X(ADD_CHECKED, OP_CHECKED | OP_COMMUTATIVE)                                                     \
	X(UADD_CHECKED, OP_CHECKED | OP_COMMUTATIVE)                                                    \
	X(SUB_CHECKED, OP_CHECKED)                                                                      \
	X(USUB_CHECKED, OP_CHECKED)                                                                     \
	X(MUL_CHECKED, OP_CHECKED | OP_COMMUTATIVE)                                                     \
	X(UMUL_CHECKED, OP_CHECKED | OP_COMMUTATIVE)                                                    \
	X(NEG, OP_PURE)                                                                                 \
	X(NOT, OP_PURE)                                                                                 \
	X(SQRT, OP_PURE)                                                                                \
	X(ABS, OP_PURE)                                                                                 \
	X(NARROW, OP_PURE) /* to the enum repr in `variant`, and back to 32 bits */                     \
	X(SIGN_EXTEND, OP_PURE)                                                                         \
	X(ZERO_EXTEND, OP_PURE)                                                                         \
	X(TRUNCATE, OP_PURE)                                                                            \
	X(INT_TO_FLOAT, OP_PURE)                                                                        \
	X(FLOAT_TO_INT, OP_PURE)                                                                        \
	X(FLOAT_TO_FLOAT, OP_PURE)                                                                      \
	X(COMPARE, OP_ARITHMETIC) /* 1 or 0; `variant` is an enum condition, as for CHECK and BRANCH */ \
	X(CHECK, OP_CHECKED)      /* traps if the condition holds */                                    \
	X(NULL_CHECK, 0)                                                                                \
	X(ADDRESS, OP_PURE | OP_ADDRESSES)                                                              \
	X(LOAD, OP_ADDRESSES)  /* `variant` is an enum repr */                                          \
	X(STORE, OP_ADDRESSES) /* in[2], or without it `constant` */                                    \
	X(COUNT, OP_ADDRESSES) /* adds 1 to 32 bits of memory, not atomically */                        \
	X(COMPARE_EXCHANGE, 0) /* address, new value, expected value; the atomics are full fences */    \
	X(EXCHANGE, 0)                                                                                  \
	X(FETCH_ADD, 0)                                                                                 \
	X(FENCE, 0)                                                                                     \
	X(THREAD, OP_PURE)                                                                              \
	X(HIGH_RESULT, OP_PURE)  /* from split.c: the upper half of the 64-bit call just before */      \
	X(JOIN_SINGLES, OP_PURE) /* from split.c: two singles as the halves of a double register */     \
	X(PICK_SINGLE, OP_PURE)  /* from split.c: the half in `variant` */                              \
	X(ALLOCATE_STACK, 0)     /* in[0] zeroed bytes, a multiple of 16 and not 0 */                   \
	X(PARAMETERS, OP_LISTS)  /* defines its list; first in the method */                            \
	X(LANDING, 0)            /* first in a handler or, with `variant`, a filter */                  \
	X(CALL, OP_LISTS)        /* through the cell in[0], or without it `constant` */                 \
	X(PHI, OP_LISTS)         /* one operand for each predecessor */                                 \
	X(JUMP, OP_ENDS_BLOCK)                                                                          \
	X(BRANCH, OP_ENDS_BLOCK | OP_IMMEDIATE)    /* to the first successor if the condition holds */  \
	X(COUNTDOWN, OP_ENDS_BLOCK | OP_ADDRESSES) /* takes 1 off 32 bits; to the first if negative */  \
	X(SWITCH, OP_ENDS_BLOCK)                   /* in[0] is in range */                              \
	X(RETURN, OP_ENDS_BLOCK)                                                                        \
	X(END_FILTER, OP_ENDS_BLOCK)                                                                    \
	X(UNREACHABLE, OP_ENDS_BLOCK)

#define AS_ENUM(name, traits) IR_##name,
enum ir_op { IR_OPS(AS_ENUM) IR_OP_COUNT };
#undef AS_ENUM

extern const uint8_t ir_op_traits[IR_OP_COUNT];

enum {
	INS_MAY_FAULT = 1,    /* in[0] may be null */
	INS_VOLATILE = 2,     /* a load acquires, a store releases */
	INS_KEEPS_MEMORY = 8, /* a call that writes nothing that the program can see */
	INS_TAIL_CALL = 4,    /* a call whose arguments fit in registers, which leaves the frame first */
	INS_PUBLISHES = 64,   /* a store of a reference, which other threads must see after earlier stores */
	/* From split.c. The next instruction takes the carry, and shows it by having this result as in[2]. */
	INS_SETS_CARRY = 128,
};

/* What memory an access may touch. Different classes, ALIAS_ANY apart, never overlap. */
enum alias {
	ALIAS_ANY,
	ALIAS_FIELD, /* of the object in[0]: accesses overlap only where their offsets do */
	ALIAS_ELEMENT,
	ALIAS_STATIC,
	ALIAS_FRAME,       /* a variable of the frame that this one has taken over from */
	ALIAS_RUNTIME,     /* the runtime's own data, such as a free list */
	ALIAS_IMMUTABLE,   /* never written once it can be read, and if 32-bit not negative */
	ALIAS_LOWER_BOUND, /* of an array: never written either */
};

typedef uint32_t vreg; /* 0 is none */

struct vreg_list {
	uint32_t count;
	vreg items[];
};

struct ins {
	struct ins *next, *previous;
	uint8_t op, type, variant, flags;
	uint8_t scale, alias;
	vreg result;
	vreg in[3];
	int32_t il_offset; /* in the outermost method */
	union {
		struct {
			int32_t offset;
			uint32_t slot; /* 0 is none */
		};
		uint64_t saved_registers; /* live across a call and not kept by the callee */
	};
	int64_t constant;
	union {
		struct vreg_list *list;
		struct block *trap; /* throws, and reads no register; it is not among the successors */
	};
};

struct block {
	struct block *next; /* in the unit's order */
	struct ins *first, *last;
	struct block **successors;
	uint32_t successor_count;
	uint32_t id;
	int32_t clause; /* the innermost that protects it, or NO_CLAUSE */
	float weight;   /* expected runs for one run of the method */
	bool is_cold;   /* placed after all the others */

	bool is_aligned;
	bool is_in_filter;
	struct block *successor_storage[2];
	struct flow *flow; /* the optimizer's */
};

enum { NO_REGISTER = -1 };

struct vreg_info {
	uint8_t type;
	int8_t reg;       /* the target's number, or NO_REGISTER for the frame */
	bool is_variable; /* may be live anywhere; any other is live from its first definition to its last use
	                   */
	bool is_shared;   /* more than one value of the importer's names it */
	bool is_placed;

	uint32_t extra_definitions;
	uint32_t mentions; /* a variable's, in the IL */
	int32_t frame_offset;
};

struct slot {
	bool escapes; /* something else may read it; found by the optimizer */
	uint32_t size;
	int32_t frame_offset;
};

struct ir_clause {
	uint32_t kind;
	int32_t next;
	struct block *handler, *filter; /* NULL while the protected code has not been reached */
	low_address caught;
};

static inline bool ir_is_float(enum ir_type type)
{
	return type == IR_F32 || type == IR_F64;
}

static inline bool ir_is_integer(enum ir_type type)
{
	return type == IR_I32 || type == IR_I64;
}

/* Whether it takes two registers. */
static inline bool ir_is_pair(enum ir_type type)
{
	return type == IR_I64 && IR_POINTER == IR_I32;
}

static inline enum ir_type ir_type_of(enum repr repr)
{
	return repr == REPR_VOID  ? IR_VOID
	       : repr <= REPR_I32 ? IR_I32
	                          : (enum ir_type)(repr - REPR_I64 + IR_I64);
}

static inline enum repr ir_repr_of(enum ir_type type)
{
	return type == IR_VOID ? REPR_VOID : (enum repr)(type - IR_I32 + REPR_I32);
}

static inline bool ins_has(const struct ins *ins, unsigned traits)
{
	return ir_op_traits[ins->op] & traits;
}

/* Whether it can be dropped when nothing reads its result. */
static inline bool ins_is_removable(const struct ins *ins)
{
	return ins_has(ins, OP_PURE) || (ins->op == IR_LOAD && !ins->flags) || ins->op == IR_PHI;
}

static inline void block_append(struct block *block, struct ins *ins)
{
	ins->next = NULL;
	ins->previous = block->last;
	*(block->last ? &block->last->next : &block->first) = ins;
	block->last = ins;
}

void block_insert_before(struct block *block, struct ins *position, struct ins *ins);
/* The instruction keeps its own links, so a walk may go on from it. */
void block_remove(struct block *block, struct ins *ins);

enum condition condition_negated(enum condition condition, enum ir_type type);
enum condition condition_swapped(enum condition condition);
