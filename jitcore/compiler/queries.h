/*
 * Everything that the compiler may ask the runtime. Questions and answers are plain bytes, apart from the
 * spans that an answer begins with, so timing, counting, recording and replaying are each written once.
 */
#pragma once

#include "jitcore/base/il_body.h"
#include "jitcore/base/low_memory.h"
#include "jitcore/base/repr.h"

#include <stdbool.h>
#include <stddef.h>

/* Something of the runtime's. The compiler compares handles and embeds them, and never follows one. */
typedef uint64_t handle;

/* Bytes that stay valid until the compilation ends. */
struct span {
	const void *data;
	size_t size;
};

struct question {
	handle subject, other;
	uint32_t token, variant;
};

enum {
	TYPE_IS_VALUE = 1,
	TYPE_IS_REFERENCE = 2,
	TYPE_IS_NULLABLE = 4,
	TYPE_IS_PINNED = 8,         /* of a local: it keeps its object alive to the end */
	TYPE_IS_FINAL = 16,         /* a reference of this type has exactly this class */
	TYPE_HOLDS_REFERENCES = 32, /* a value type */
};

struct type_info {
	handle type;
	uint32_t size;
	uint8_t repr, align;
	uint16_t flags;
};

/* A class constructor that may not have run yet. */
struct class_guard {
	low_address vtable; /* 0 if there is nothing to wait for */
};

struct body_answer {
	struct span il;
	struct span clauses;   /* struct il_clause */
	struct span variables; /* struct type_info: `this`, the parameters, the locals */
	struct type_info result;
	struct class_guard guard;
	low_address initializes; /* the vtable of the class whose constructor this is */
	uint32_t argument_count;
	bool has_this;
};

struct class_answer {
	low_address vtable;

	uint16_t depth;
	uint8_t free_list;
	bool is_ancestor_test_enough; /* an object is of this class if its vtable's `ancestors` say so */
};

struct leaf {
	uint32_t offset, repr;
};

struct leaves_answer {
	struct span leaves; /* struct leaf; empty if they overlap or are too many to list */
};

struct field_answer {
	struct type_info type;
	handle field, owner;
	/* An instance field's offset, the header included; a static's address; a thread static's number. */
	uint64_t place;
	int64_t constant;
	struct class_guard guard;
	bool is_static, is_thread_static, is_in_value_type;
	bool is_constant; /* read-only and initialised: it holds `constant` */
	handle constant_class;
};

enum call_variant {
	CALL_PLAIN,
	CALL_VIRTUAL,        /* `other` is the type of a `constrained.` prefix, or 0 */
	CALL_NEW,            /* a constructor */
	CALL_INDIRECT,       /* the token is a signature */
	CALL_POINTER,        /* `ldftn`: only `method`, `cell` and `dispatch` are wanted */
	CALL_READ_ONLY,      /* an array's Address method, after a `readonly.` prefix */
	CALL_ON_CLASS,       /* `subject` is a virtual method; `other` is its receiver's class, or `token` its
	                        vtable */
	CALL_BOX_NULLABLE,   /* `subject` is the type */
	CALL_UNBOX_NULLABLE, /* `subject` is the type */
};

enum dispatch {
	DISPATCH_DIRECT,   /* through `cell` */
	DISPATCH_SLOT,     /* through the cell at `slot_offset` in the receiver's vtable */
	DISPATCH_LOOKUP,   /* through `cell`, which needs a receiver that is not null */
	DISPATCH_DELEGATE, /* through the cell in the receiver */
	DISPATCH_OPERAND,  /* through the cell on top of the stack */
};

/* What to do to the receiver first. */
enum receiver { RECEIVER_AS_IS, RECEIVER_LOAD, RECEIVER_BOX, RECEIVER_UNBOX };

enum intrinsic {
	INTRINSIC_NONE,
	INTRINSIC_NOTHING,
	INTRINSIC_CONSTANT,
	INTRINSIC_BYREF_NEW,
	INTRINSIC_BYREF_VALUE,
	INTRINSIC_REINTERPRET,
	INTRINSIC_ARRAY_LENGTH,
	INTRINSIC_ARRAY_POSITION,
	INTRINSIC_STRING_LENGTH,
	INTRINSIC_STRING_CHAR,
	INTRINSIC_GET_TYPE,
	INTRINSIC_TYPE_FROM_HANDLE,
	INTRINSIC_TYPE_EQUAL,
	INTRINSIC_TYPE_NOT_EQUAL,
	INTRINSIC_TYPE_IS_VALUE_TYPE,
	INTRINSIC_SQUARE_ROOT,
	INTRINSIC_ABSOLUTE,
	INTRINSIC_COMPARE_EXCHANGE,
	INTRINSIC_EXCHANGE,
	INTRINSIC_ADD,
	INTRINSIC_INCREMENT,
	INTRINSIC_DECREMENT,
	INTRINSIC_VOLATILE_READ,
	INTRINSIC_VOLATILE_WRITE,
	INTRINSIC_FENCE,
	INTRINSIC_NEEDS_CALLER, /* an ordinary call, but it looks at its caller's frame */
};

struct call_answer {
	struct span parameters; /* struct type_info, without `this` */
	handle method;
	handle inline_body; /* the method whose IL to inline */
	struct type_info result;
	struct type_info owner; /* for CALL_NEW, and for CALL_ON_CLASS the class */
	int64_t constant;       /* for INTRINSIC_CONSTANT */
	low_address cell;
	uint32_t slot_offset;
	uint32_t inline_size; /* IL bytes; 0 if it must not be inlined or the tier does not ask */
	uint8_t dispatch, receiver, intrinsic;
	bool has_this; /* false for a constructor that is really a factory */
	bool is_interface_call;
	bool wants_inlining;
	bool never_returns;
};

struct token_answer {
	handle value;
	bool is_type;
};

struct object_answer {
	handle address, class;
};

enum relation { RELATION_UNKNOWN, RELATION_ALWAYS, RELATION_NEVER };

struct relation_answer {
	uint8_t relation;
};

struct probe_answer {
	low_address words; /* 0 if there is no room */
};

/* Classes in the data are vtables. */
struct profile_answer {
	struct span schema, data;
};

/* X(name, answer, spans at its start). `subject` is the method whose IL holds `token`, unless noted. */
#define QUERIES(X)                                                                                          \
	X(body, struct body_answer, 3) /* of the method `subject` */                                        \
	X(type, struct type_info, 0)   /* of `token`, or of the type `other` */                             \
	X(class, struct class_answer,                                                                       \
	  0) /* of the type `subject`; with `variant`, of a vector of `token` of them */                    \
	X(leaves, struct leaves_answer, 1) /* the scalar fields of the struct `subject`, flattened */       \
	X(field, struct field_answer, 0)                                                                    \
	X(call, struct call_answer, 1)   /* `variant` is an enum call_variant */                            \
	X(probe, struct probe_answer, 0) /* of the enum profile_kind `variant` at the IL offset `token` */  \
	X(profile, struct profile_answer, 2) /* of the method `subject` */                                  \
	X(token, struct token_answer, 0)                                                                    \
	X(string, struct object_answer, 0)                                                                  \
	X(type_object, struct object_answer, 0) /* of the type `subject` */                                 \
	X(relation, struct relation_answer, 0)  /* is a `subject` (with `variant`, exactly one) an `other`? \
	                                         */

#define AS_ENUM(name, answer, spans) QUERY_##name,
enum query { QUERIES(AS_ENUM) QUERY_COUNT };
#undef AS_ENUM

#define COMPILER_PHASES(X) \
	X(import)          \
	X(optimize)        \
	X(allocate)        \
	X(generate)

#define AS_ENUM(name) PHASE_##name,
enum compiler_phase { COMPILER_PHASES(AS_ENUM) PHASE_COUNT };
#undef AS_ENUM

struct compiler_host {
	/* `answer` arrives zeroed. Returns 0, or a permanent struct error for helper_throw_error(). */
	handle (*ask)(struct compiler_host *host, enum query query, const struct question *question,
	              void *answer);
	/* NULL unless phases are being timed. */
	void (*enter_phase)(struct compiler_host *host, enum compiler_phase phase);
};
