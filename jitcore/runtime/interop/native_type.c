#include "jitcore/runtime/interop/native_type.h"

#include "jitcore/metadata/image.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/reflection/reflection.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/throw.h"

#define INTEROP "System.Runtime.InteropServices"

/* UnmanagedType's values. */
enum {
	AS_DEFAULT = 0,
	AS_I1 = 3,
	AS_U1,
	AS_I2,
	AS_U2,
	AS_BSTR = 0x13,
	AS_LPSTR,
	AS_LPWSTR,
	AS_LPTSTR,
	AS_BYVAL_TSTR,
	AS_BYVAL_ARRAY = 0x1e,
	AS_VARIANT_BOOL = 0x25,
	AS_LPARRAY = 0x2a,
	AS_LPSTRUCT,
	AS_CUSTOM,
	AS_LPUTF8STR = 0x30,
};

enum { PARAMETER_IN = 1, PARAMETER_OUT = 2, TYPE_ATTRIBUTE_UNICODE = 0x10000, MOST_NESTING = 32 };

/* A MarshalAs attribute, and where it stands. */
struct directive {
	uint8_t as, element_as;
	uint32_t count;
	int32_t count_parameter;
	bool is_wide, is_field;
	unsigned nesting;
	struct object *marshaler;
};

static struct native_type *describe(struct type *type, struct directive directive);

static _Noreturn void refuse(const struct type *type)
{
	char name[200];

	type_format(type, name, sizeof name);
	throw_new(INTEROP, "MarshalDirectiveException", "Type '%s' cannot be marshalled in that way.", name);
}

static struct string *read_text(struct blob *blob)
{
	struct blob text = blob_slice(blob, blob_number(blob));

	return string_from_utf8_sized((const char *)text.next, blob_left(&text));
}

static struct object *read_marshaler(struct assembly *assembly, struct blob *blob)
{
	read_text(blob); /* COM's GUID and type name */
	read_text(blob);
	struct string *name = read_text(blob), *cookie = read_text(blob);
	struct object *type;

	if (strchr(string_to_utf8(name), ','))
		type = INVOKE(CORLIB_METHOD("System", "Type", "GetType(String,Boolean)"), name, (void *)1);
	else
		type = INVOKE(CORLIB_METHOD("System.Reflection", "Assembly", "GetType(String,Boolean)"),
		              assembly_object(assembly), name, (void *)1);
	return INVOKE(CORLIB_METHOD(INTEROP, "Marshal", "GetCustomMarshalerInstance"), type, cookie);
}

/* ECMA-335 II.23.4. */
static struct directive read_directive(struct assembly *assembly, uint32_t token)
{
	const struct image *image = token ? assembly_image(assembly) : NULL;
	struct directive directive = {.count_parameter = -1};
	uint32_t row = token ? image_find(image, FIELD_MARSHAL_PARENT, token) : 0;

	if (!row)
		return directive;
	struct blob blob = image_blob(image, FIELD_MARSHAL_TYPE, row);
	directive.as = blob_u8(&blob);
	if (directive.as == AS_CUSTOM) {
		directive.marshaler = read_marshaler(assembly, &blob);
	} else if (directive.as == AS_LPARRAY) {
		directive.element_as = blob_u8(&blob);
		if (blob_left(&blob))
			directive.count_parameter = (int32_t)blob_number(&blob);
		directive.count = blob_number(&blob);
		if (blob_left(&blob) && !blob_u8(&blob))
			directive.count_parameter = -1;
	} else {
		directive.count = blob_number(&blob);
		directive.element_as = blob_u8(&blob);
	}
	return directive;
}

static struct native_type *make(enum native_kind kind, struct type *managed, uint64_t size, uint32_t align)
{
	struct native_type *type = scratch_new(sizeof *type);

	if (size > INT32_MAX)
		refuse(managed);
	*type = (struct native_type){
	        .kind = kind, .managed = managed, .size = size, .align = align, .copies_in = true};
	return type;
}

static struct native_type *make_pointer(enum native_kind kind, struct type *managed,
                                        const struct native_type *element)
{
	struct native_type *type = make(kind, managed, sizeof(void *), sizeof(void *));

	type->element = element;
	return type;
}

static uint32_t round_up(uint32_t size, uint32_t align)
{
	return (size + align - 1) / align * align;
}

/* Adds the class's own fields after its ancestors'. */
static void add_fields(struct native_type *whole, struct type *owner, unsigned nesting)
{
	if (!(owner->attributes & (TYPE_ATTRIBUTE_SEQUENTIAL | TYPE_ATTRIBUTE_EXPLICIT)) ||
	    nesting > MOST_NESTING)
		refuse(owner);
	if (!owner->is_value_type && owner->depth > 1)
		add_fields(whole, owner->parent, nesting);
	const struct image *image = assembly_image(owner->assembly);
	uint32_t layout = image_find(image, CLASS_LAYOUT_PARENT, owner->definition->token);
	uint32_t packing = image_cell(image, CLASS_LAYOUT_PACKING, layout), start = whole->size;

	for (unsigned i = 0, count = type_field_count(owner); i < count; i++) {
		const struct field *field = MUST(type_field_at(owner, i, &error_));

		if (field->attributes & FIELD_ATTRIBUTE_STATIC)
			continue;
		struct directive directive = read_directive(owner->assembly, field->token);
		directive.is_wide = owner->attributes & TYPE_ATTRIBUTE_UNICODE;
		directive.is_field = true;
		directive.nesting = nesting + 1;
		const struct native_type *type = describe(field->type, directive);
		uint32_t align = packing && packing < type->align ? packing : type->align;
		uint32_t offset = owner->attributes & TYPE_ATTRIBUTE_EXPLICIT ? field->offset
		                                                              : round_up(whole->size, align);

		if ((uint64_t)offset + type->size > INT32_MAX)
			refuse(owner);
		whole->fields[whole->count++] = (struct native_field){field, type, offset};
		if (type->kind != NATIVE_SAME || offset != field->offset)
			whole->kind = NATIVE_STRUCT;
		if (whole->size < offset + type->size)
			whole->size = offset + type->size;
		if (whole->align < align)
			whole->align = align;
	}
	uint32_t declared = start + image_cell(image, CLASS_LAYOUT_SIZE, layout);
	whole->size = declared >= whole->size ? declared : round_up(whole->size, whole->align);
}

static struct native_type *describe_fields(struct type *type, unsigned nesting)
{
	struct native_type *whole = make(NATIVE_SAME, type_laid_out(type), 0, 1);
	size_t most = 0;

	for (const struct type *owner = type; owner; owner = owner->parent)
		most += type_field_count(owner);
	whole->fields = scratch_new(most * sizeof *whole->fields);
	add_fields(whole, type, nesting);
	if (!whole->size)
		whole->size = 1;
	if (whole->size != type->data_size)
		whole->kind = NATIVE_STRUCT;
	return whole;
}

static struct native_type *describe_text(struct type *type, struct directive directive)
{
	bool is_wide = directive.as == AS_LPWSTR || directive.as == AS_LPTSTR ||
	               (directive.is_wide && directive.as != AS_LPSTR && directive.as != AS_LPUTF8STR);
	struct native_type *text;

	if (directive.as == AS_BSTR || (directive.as == AS_BYVAL_TSTR && !directive.count))
		refuse(type);
	if (directive.as == AS_BYVAL_TSTR)
		text = make(NATIVE_INLINE_STRING, type, (uint64_t)directive.count << is_wide, 1U << is_wide);
	else
		text = make_pointer(type->kind == TYPE_STRING ? NATIVE_STRING : NATIVE_STRING_BUILDER, type,
		                    NULL);
	text->is_wide = is_wide;
	text->count = directive.count;
	return text;
}

static struct native_type *describe_array(struct type *type, struct directive directive)
{
	struct directive inner = {.as = directive.element_as,
	                          .is_wide = directive.is_wide,
	                          .is_field = true,
	                          .nesting = directive.nesting + 1};
	const struct native_type *element = describe(type->element, inner);
	struct native_type *array;

	if (directive.as == AS_BYVAL_ARRAY)
		array = make(NATIVE_INLINE_ARRAY, type, (uint64_t)directive.count * element->size,
		             element->align);
	else
		array = make_pointer(NATIVE_ARRAY, type, NULL);
	array->element = element;
	array->count = directive.count;
	array->count_parameter = directive.count_parameter;
	return array;
}

static struct native_type *describe_class(struct type *type, struct directive directive)
{
	if (type->is_delegate || type == CORLIB_TYPE("System", "Delegate"))
		return make_pointer(NATIVE_DELEGATE, type, NULL);
	if (type == CORLIB_TYPE("System.Text", "StringBuilder") && !directive.is_field)
		return describe_text(type, directive);
	if (type_casts_to(type, CORLIB_TYPE(INTEROP, "SafeHandle")) ||
	    type_casts_to(type, CORLIB_TYPE(INTEROP, "CriticalHandle")))
		return make_pointer(NATIVE_HANDLE, type, NULL);
	const struct native_type *fields = describe_fields(type, directive.nesting);

	if (!directive.is_field)
		return make_pointer(NATIVE_CLASS, type, fields);
	struct native_type *whole = make(NATIVE_INLINE_CLASS, type, fields->size, fields->align);
	whole->element = fields;
	return whole;
}

static struct native_type *describe(struct type *type, struct directive directive)
{
	bool is_byte = directive.as == AS_I1 || directive.as == AS_U1;
	bool is_short = directive.as == AS_I2 || directive.as == AS_U2 || directive.as == AS_VARIANT_BOOL;

	if (directive.as == AS_CUSTOM && type->kind != TYPE_BYREF) {
		struct native_type *custom = make_pointer(NATIVE_CUSTOM, type_laid_out(type), NULL);

		if (!type_is_reference(type) || !directive.marshaler)
			refuse(type);
		custom->marshaler = directive.marshaler;
		return custom;
	}
	switch (type_laid_out(type)->underlying->kind) {
	case TYPE_BOOLEAN: {
		uint32_t size = is_byte ? 1 : is_short ? 2 : 4;

		return make(NATIVE_BOOL, type, size, size);
	}
	case TYPE_CHAR:
		if (is_byte || !(is_short || directive.is_wide))
			return make(NATIVE_ANSI_CHAR, type, 1, 1);
		return make(NATIVE_SAME, type, 2, 2);
	case TYPE_STRING:
		return describe_text(type, directive);
	case TYPE_SZARRAY:
	case TYPE_ARRAY:
		return describe_array(type, directive);
	case TYPE_BYREF:
		return make_pointer(NATIVE_BYREF, type, describe(type->element, directive));
	case TYPE_VALUETYPE:
		if (type == CORLIB_TYPE(INTEROP, "HandleRef"))
			return make_pointer(NATIVE_HANDLE_REF, type, NULL);
		return describe_fields(type, directive.nesting);
	case TYPE_CLASS:
		return describe_class(type, directive);
	case TYPE_OBJECT:
	case TYPE_TYPEDBYREF:
		refuse(type);
	default:
		return make(NATIVE_SAME, type, type->kind == TYPE_VOID ? 0 : type->size, type->align);
	}
}

struct native_type *native_type_of_parameter(struct type *type, const struct method *method,
                                             unsigned sequence, bool is_wide)
{
	const struct image *image = method ? assembly_image(method->owner->assembly) : NULL;
	uint32_t token = method ? method_parameter_token(method, sequence) : 0;
	uint32_t flags = token ? image_cell(image, PARAM_FLAGS, token_row(token)) : 0;
	struct directive directive = read_directive(method ? method->owner->assembly : NULL, token);

	directive.is_wide = is_wide;
	if (directive.as == AS_LPSTRUCT && type->is_value_type)
		refuse(type);
	struct native_type *native = describe(type, directive);
	if (flags & (PARAMETER_IN | PARAMETER_OUT)) {
		native->copies_in = flags & PARAMETER_IN;
		native->copies_back = flags & PARAMETER_OUT;
	} else {
		native->copies_back = native->kind == NATIVE_BYREF || native->kind == NATIVE_STRING_BUILDER;
	}
	return native;
}

struct native_type *native_type_of_fields(struct type *type)
{
	struct directive directive = {.count_parameter = -1};

	return type->is_value_type || type->element ? describe(type, directive) : describe_fields(type, 0);
}

static ffi_type *integer_ffi_type(uint32_t size, bool is_signed)
{
	static ffi_type *const types[][2] = {{&ffi_type_uint8, &ffi_type_sint8},
	                                     {&ffi_type_uint16, &ffi_type_sint16},
	                                     {&ffi_type_uint32, &ffi_type_sint32},
	                                     {&ffi_type_uint64, &ffi_type_sint64}};

	return types[__builtin_ctz(size)][is_signed];
}

/* libffi knows no arrays or unions. A last member is repeated to fill an array, and a union is integers. */
static ffi_type *aggregate_ffi_type(const struct native_type *type)
{
	ffi_type *aggregate = scratch_new(sizeof *aggregate), *last = integer_ffi_type(type->align, false);
	ffi_type **next = scratch_new(((size_t)type->size + 1) * sizeof *next);
	uint32_t end = 0;

	*aggregate = (ffi_type){type->size, type->align, FFI_TYPE_STRUCT, next};
	if (type->element)
		last = native_ffi_type(type->element);
	for (uint32_t i = 0; type->fields && i < type->count; i++) {
		const struct native_field *field = &type->fields[i];
		ffi_type *member = native_ffi_type(field->type);

		if (field->offset < end && member == last)
			continue;
		if (field->offset != round_up(end, field->type->align) || !field->type->size) {
			next = memset(aggregate->elements, 0, type->size * sizeof *next);
			last = integer_ffi_type(type->align, false);
			end = 0;
			break;
		}
		*next++ = last = member;
		end = field->offset + field->type->size;
	}
	for (bool is_array = !end || type->count == 1; is_array && end + last->size <= type->size;
	     end += last->size)
		*next++ = last;
	return aggregate;
}

ffi_type *native_ffi_type(const struct native_type *type)
{
	enum type_kind kind = type->managed->underlying->kind;

	if (type->fields || type->kind == NATIVE_INLINE_STRING || type->kind == NATIVE_INLINE_ARRAY ||
	    type->kind == NATIVE_INLINE_CLASS)
		return aggregate_ffi_type(type);
	if (kind == TYPE_VOID)
		return &ffi_type_void;
	if (kind == TYPE_R4 || kind == TYPE_R8)
		return kind == TYPE_R4 ? &ffi_type_float : &ffi_type_double;
	return integer_ffi_type(type->size, kind == TYPE_I1 || kind == TYPE_I2 || kind == TYPE_I4);
}
