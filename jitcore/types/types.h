/*
 * Loaded types, methods, fields and signatures. All are interned, so equal means the same pointer, and
 * all but dynamic methods live as long as the process. Generics are specialised for every argument.
 * Everything is filled in as late as possible. Any thread may call any function here.
 */
#pragma once

#include "jitcore/base/error.h"
#include "jitcore/base/il_body.h"
#include "jitcore/base/repr.h"

#include <stddef.h>

struct assembly;
struct image;

/* ECMA-335's element types. A generic instance is a TYPE_CLASS or a TYPE_VALUETYPE with `arguments`. */
enum type_kind {
	TYPE_VOID = 0x01,
	TYPE_BOOLEAN,
	TYPE_CHAR,
	TYPE_I1,
	TYPE_U1,
	TYPE_I2,
	TYPE_U2,
	TYPE_I4,
	TYPE_U4,
	TYPE_I8,
	TYPE_U8,
	TYPE_R4,
	TYPE_R8,
	TYPE_STRING,
	TYPE_POINTER,
	TYPE_BYREF,
	TYPE_VALUETYPE,
	TYPE_CLASS,
	TYPE_VAR,
	TYPE_ARRAY,
	TYPE_TYPEDBYREF = 0x16,
	TYPE_I = 0x18,
	TYPE_U,
	TYPE_FNPTR = 0x1b,
	TYPE_OBJECT,
	TYPE_SZARRAY,
	TYPE_MVAR,
};

struct type_list {
	uint32_t count;
	struct type *types[];
};

struct type {
	/* Valid from the start. */
	uint8_t kind; /* enum type_kind; System.Int32 is the one TYPE_I4, and so on */
	uint8_t rank;
	bool is_value_type, is_enum, is_interface, is_delegate, is_nullable;
	bool is_open;        /* mentions a generic parameter, or is a generic definition */
	uint32_t attributes; /* TypeAttributes; arrays are sealed */
	uint32_t token;
	struct assembly *assembly;
	const char *space, *name;
	struct type *element;              /* of an array, pointer or byref */
	struct type *definition;           /* of a generic instance; otherwise the type itself */
	const struct type_list *arguments; /* of a generic instance; otherwise NULL */

	/* Valid after type_load(). */
	struct type *parent;
	struct type *underlying; /* an enum's integer type; otherwise the type itself */
	uint16_t depth;          /* ancestors: 0 for System.Object and interfaces */
	bool has_variance;       /* a generic interface or delegate with an `in` or `out` parameter */

	/* Valid after type_lay_out(). */
	uint8_t repr;        /* enum repr, of a variable of this type */
	uint8_t align;       /* of such a variable */
	bool has_references; /* among its instance fields; native integers and pointers do not count */
	bool is_byref_like;
	uint32_t size;      /* of a variable of this type */
	uint32_t data_size; /* of its instance fields, inherited ones included, without the object header */

	/* The runtime's, each set once with release order. */
	struct vtable *_Atomic vtable;
	struct object *_Atomic reflection_object;

	/* Private to jitcore/types. */
	_Atomic uint8_t stage; /* enum type_stage; release order */
	bool is_busy;          /* being loaded or laid out, by the thread that holds the lock */
	_Atomic bool has_no_class_constructor; /* of a definition; false until it is known */
	bool is_in_list;                       /* while that thread makes a list without repeats */
	uint16_t weight;                       /* the number of types that its name mentions */
	uint16_t arity; /* of a generic definition; of a generic parameter, its position */
	_Atomic uint16_t slots_plus_one;
	uint16_t own_interface_count;              /* at the start of `interfaces` */
	const struct slot_rows *_Atomic slot_rows; /* of a definition */
	const struct type_list *_Atomic interfaces;
	const struct type_list *_Atomic parameters; /* of a generic definition */
	struct type *_Atomic vector;
	struct field *_Atomic *_Atomic fields;
	const uint32_t *field_offsets; /* NULL when all are zero */
};

struct field {
	struct type *owner;
	struct type *type; /* valid in a field that any function here has returned */
	const char *name;
	uint32_t token;
	uint16_t attributes; /* FieldAttributes */
	bool is_thread_static;
	uint32_t offset;       /* from the first instance field, after type_lay_out(owner) */
	void *_Atomic storage; /* the runtime's: where a static lives */
};

struct signature {
	bool has_this;
	uint8_t convention; /* the low four bits of the signature's first byte */
	uint16_t count;     /* without `this` */
	struct type *result;
	struct type *parameters[];
};

struct method_body {
	const uint8_t *il;
	uint32_t il_size;
	uint16_t max_stack;
	bool init_locals;
	uint32_t local_count, clause_count;
	uint32_t locals_token;
	uint64_t pinned_locals; /* a bit for each, by its index modulo 64 */
	struct type *const *locals;
	const struct il_clause *clauses;
};

struct method {
	struct type *owner;
	const char *name;
	uint32_t token;                       /* 0 for array accessors and dynamic methods */
	uint16_t attributes, impl_attributes; /* MethodAttributes, MethodImplAttributes */
	uint16_t generic_parameter_count;
	bool is_vararg;
	_Atomic int32_t slot_plus_two;             /* private: 0 until it is known */
	const struct signature *_Atomic signature; /* private: see method_signature() */
	struct method *definition;                 /* the MethodDef with nothing substituted; may be itself */
	const struct type_list *arguments;         /* of an instance of a generic method; otherwise NULL */
	struct dynamic_body *dynamic;              /* of a method made at run time; otherwise NULL */
	struct entry_cell *_Atomic cell;           /* the runtime's */
	struct entry_cell *_Atomic dispatch_cell, *_Atomic unboxing_cell;
};

enum {
	TYPE_ATTRIBUTE_VISIBILITY = 0x7,
	TYPE_ATTRIBUTE_PUBLIC = 0x1,
	TYPE_ATTRIBUTE_NESTED_PUBLIC = 0x2,
	TYPE_ATTRIBUTE_SEQUENTIAL = 0x8,
	TYPE_ATTRIBUTE_EXPLICIT = 0x10,
	TYPE_ATTRIBUTE_INTERFACE = 0x20,
	TYPE_ATTRIBUTE_ABSTRACT = 0x80,
	TYPE_ATTRIBUTE_SEALED = 0x100,
	TYPE_ATTRIBUTE_SERIALIZABLE = 0x2000,
	TYPE_ATTRIBUTE_BEFORE_FIELD_INIT = 0x100000,
	MEMBER_ACCESS = 0x7, /* of fields and methods alike */
	MEMBER_PRIVATE = 0x1,
	MEMBER_PUBLIC = 0x6,
	FIELD_ATTRIBUTE_STATIC = 0x10,
	FIELD_ATTRIBUTE_INIT_ONLY = 0x20,
	FIELD_ATTRIBUTE_LITERAL = 0x40,
	FIELD_ATTRIBUTE_HAS_RVA = 0x100,
	METHOD_ATTRIBUTE_STATIC = 0x10,
	METHOD_ATTRIBUTE_FINAL = 0x20,
	METHOD_ATTRIBUTE_VIRTUAL = 0x40,
	METHOD_ATTRIBUTE_NEW_SLOT = 0x100,
	METHOD_ATTRIBUTE_ABSTRACT = 0x400,
	METHOD_ATTRIBUTE_RUNTIME_NAME = 0x1000,
	METHOD_ATTRIBUTE_PINVOKE = 0x2000,
	METHOD_IMPL_RUNTIME = 0x3,
	METHOD_IMPL_NO_INLINING = 0x8,
	METHOD_IMPL_SYNCHRONIZED = 0x20,
	METHOD_IMPL_AGGRESSIVE_INLINING = 0x100,
	METHOD_IMPL_INTERNAL_CALL = 0x1000,
};

/* Assemblies. References are looked for beside the referring assembly, then in the class library. */
bool types_init(const char *class_library_dir, struct error *error);
/* Frees all that was loaded, which keeps a fuzzer small. Only with no runtime and no other thread. */
void types_fini(void);
bool types_add_search_dir(const char *dir, struct error *error); /* searched last */
/* The one lock behind everything here; it nests. For fork handlers. No managed code runs under it. */
void types_lock(void);
void types_unlock(void);
unsigned assembly_count(void);
struct assembly *assembly_at(unsigned index);                        /* in order of loading */
const struct image *assembly_image(const struct assembly *assembly); /* see jitcore/metadata/image.h */
struct assembly *assembly_corlib(void);
struct assembly *assembly_load_file(const char *path, struct error *error);
struct assembly *assembly_load_bytes(const void *bytes, size_t size, struct error *error); /* copies */
const char *assembly_simple_name(const struct assembly *assembly);
const char *assembly_path(const struct assembly *assembly);          /* "" when loaded from bytes */
bool assembly_wraps_thrown_objects(const struct assembly *assembly); /* WrapNonExceptionThrows */
/* The type whose class constructor must run before any of the assembly's code; NULL for most. */
struct type *assembly_initializer(struct assembly *assembly);
struct method *assembly_entry_point(struct assembly *assembly, struct error *error);
/* `name` may be nested: "Outer/Inner". */
struct type *assembly_find_type(struct assembly *assembly, const char *space, const char *name,
                                struct error *error);

/* Types. Functions that return a pointer and take an error return NULL on failure. */
struct type *type_primitive(enum type_kind kind); /* also void, string, object and typedref; laid out */
struct type *type_vector_of(struct type *element, struct error *error);
struct type *type_array_of(struct type *element, unsigned rank, struct error *error);
struct type *type_byref_to(struct type *element, struct error *error);
struct type *type_pointer_to(struct type *element, struct error *error);
struct type *type_instantiate(struct type *definition, struct type *const *arguments, unsigned count,
                              struct error *error);
bool type_load(struct type *type, struct error *error);
bool type_lay_out(struct type *type, struct error *error); /* loads too */
/* Whether an object of class `from` is a `to`: ancestors, interfaces, variance, array covariance. */
bool type_is_assignable(struct type *from, struct type *to);
/* Every interface, inherited ones too, the type's own first. */
const struct type_list *type_interfaces(struct type *type, struct error *error);
struct type *type_enclosing(const struct type *type); /* the definition that it is nested in, or NULL */
/* Whether variables of the type hold object references. Valid from the start. */
static inline bool type_is_reference(const struct type *type)
{
	return !type->is_value_type && type->kind != TYPE_POINTER && type->kind != TYPE_BYREF;
}
/* Like snprintf; as Type.ToString() spells it. */
size_t type_format(const struct type *type, char *buffer, size_t size);

/* Members that a type itself declares. The finders give NULL for none; a count of -1 matches any. */
unsigned type_field_count(const struct type *type);
struct field *type_field_at(struct type *type, unsigned index, struct error *error);
struct field *type_find_field(struct type *type, const char *name);
unsigned type_method_count(const struct type *type);
struct method *type_method_at(struct type *type, unsigned index, struct error *error);
struct method *type_find_method(struct type *type, const char *name, int parameter_count);
struct method *type_class_constructor(struct type *type);

bool field_is_thread_static(const struct field *field);
const void *field_initial_data(struct field *field, struct error *error); /* of a field with an RVA */

const struct signature *method_signature(struct method *method, struct error *error);
const struct signature *signature_intern(bool has_this, struct type *result, struct type *const *parameters,
                                         unsigned count, struct error *error);
/* What a P/Invoke names. `flags` are PInvokeAttributes. False if it has no such record. */
struct native_import {
	const char *library, *name;
	uint16_t flags;
};
bool method_native_import(const struct method *method, struct native_import *import);
/* The Param token at `sequence` (0 is the result, 1 the first parameter), or 0 if there is no such row. */
uint32_t method_parameter_token(const struct method *method, unsigned sequence);
/* Allocates nothing that outlives `scratch`. */
struct arena;
bool method_read_body(struct method *method, struct arena *scratch, struct method_body *body,
                      struct error *error);
/* Like snprintf: "Space.Type.Method (Space.Parameter)". */
size_t method_format(struct method *method, char *buffer, size_t size);

/*
 * Virtual methods. No table of overrides is built: a class has its parent's slots and one for each of its
 * own non-generic `newslot` methods, and what fills a slot is worked out when it is first called.
 */
unsigned type_slot_count(struct type *type); /* of a loaded type */
/* -1 for methods that are dispatched by lookup: those of interfaces, generic ones, and any without a slot. */
int method_slot(struct method *method);
struct method *type_slot_declaration(struct type *type, unsigned slot, struct error *error);
/*
 * What runs when `declared` is called on an object of class `receiver`. Covers overrides, interfaces,
 * variance, default implementations, generic methods and the generic interfaces of vectors.
 */
struct method *type_resolve_virtual(struct type *receiver, struct method *declared, struct error *error);

/* What a token in IL stands for. */
struct token_target {
	enum { TARGET_TYPE, TARGET_METHOD, TARGET_FIELD, TARGET_SIGNATURE, TARGET_TEXT, TARGET_OBJECT } kind;
	union {
		struct type *type;
		struct method *method;
		struct field *field;
		const struct signature *signature;
		struct {
			const uint8_t *utf16; /* may be unaligned */
			uint32_t length;      /* in UTF-16 units */
		} text;
		struct object *object; /* `ldstr` in a dynamic body, whose maker keeps the object alive */
	};
};

bool method_resolve_token(struct method *context, uint32_t token, struct token_target *target,
                          struct error *error);

/* IL made at run time. The low 24 bits of a token, less one, index `targets`. */
struct dynamic_body {
	struct method_body body;
	uint32_t target_count;
	const struct token_target *targets;
	bool is_collectible;  /* may be freed, so it is never inlined */
	bool is_stub;         /* the runtime's own glue, left out of stack traces */
	uint32_t maker, kept; /* reflection's handles: the DynamicMethod, weakly, and what `targets` needs */
};

/* Copies the name, and `body` with all that it points to. A NULL body makes a method that has none. */
struct method *method_new_dynamic(struct type *owner, const char *name, const struct signature *signature,
                                  const struct dynamic_body *body, struct error *error);
void method_free_dynamic(struct method *method);
