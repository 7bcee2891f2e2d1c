/* Fields, and reading and writing them. */
#include "jitcore/compiler/helpers.h"
#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/reflection/internal.h"

/* `data` is the first instance field of what holds the field. */
static void *field_address(struct field *field, void *data)
{
	MUST_RESOLVE(type_lay_out(field->owner, &error_));
	if (!(field->attributes & FIELD_ATTRIBUTE_STATIC))
		return (uint8_t *)data + field->offset;
	class_initialize(field->owner);
	return field->is_thread_static ? helper_thread_static_address(field)
	                               : MUST(static_field_address(field, &error_));
}

static void *data_of(struct object *target)
{
	return target ? object_data(target) : NULL;
}

static struct object *load(struct field *field, void *data)
{
	if (field->attributes & FIELD_ATTRIBUTE_LITERAL)
		return constant_object(field->owner->assembly, field->token, field->type);
	return box_variable(field->type, field_address(field, data));
}

static struct object *get_value(struct object *self, struct object *target)
{
	return load(field_of_object(self), data_of(target));
}

static void store(struct field *field, void *data, struct object *value)
{
	enum { CONSTANT = FIELD_ATTRIBUTE_STATIC | FIELD_ATTRIBUTE_INIT_ONLY };
	void *address = field_address(field, data);

	/* Optimized code may have the old object built in. */
	if ((field->attributes & CONSTANT) == CONSTANT &&
	    (type_is_reference(field->type) ||
	     (field->type->has_references && field->type->repr != REPR_STRUCT)))
		handle_new(*(struct object **)address, HANDLE_STRONG);
	unbox_variable(field->type, value, address);
}

void field_store(struct field *field, struct object *target, struct object *value)
{
	store(field, data_of(target), value);
}

static void set_value(struct object *self, struct object *target, struct object *value)
{
	field_store(field_of_object(self), target, value);
}

static void *referenced_data(const struct field *field, const struct typed_reference *reference)
{
	return field->owner->is_value_type ? reference->variable
	                                   : data_of(*(struct object **)reference->variable);
}

static struct object *get_direct(struct object *self, struct object *type,
                                 const struct typed_reference *reference)
{
	struct field *field = field_of_object(self);

	(void)type;
	return load(field, referenced_data(field, reference));
}

static void set_direct(struct object *self, struct object *type, const struct typed_reference *reference,
                       struct object *value)
{
	struct field *field = field_of_object(self);

	(void)type;
	if (value &&
	    !object_is(value, field->type->is_nullable ? field->type->arguments->types[0] : field->type))
		throw_argument("value", "The value is not of the field's type.");
	store(field, referenced_data(field, reference), value);
}

static void make_typed_reference(struct typed_reference *result, struct object *target, struct array *path)
{
	result->variable = object_data(target);
	for (uintptr_t index = 0; index < path->length; index++) {
		struct field *field = ARRAY_AT(path, struct field *, index);
		*result = (struct typed_reference){field->type, field_address(field, result->variable),
		                                   field->type};
	}
}

static struct object *from_handle(struct field *field, struct type *reflected)
{
	struct type *owner = reflected ? ancestor_like(reflected, field->owner) : field->owner;

	if (!owner)
		return NULL;
	unsigned index = token_row(field->token) - type_field_rows(owner).first;
	return field_object(MUST_RESOLVE(type_field_at(owner, index, &error_)), reflected);
}

static struct object *get_type(struct object *self)
{
	return type_object(field_of_object(self)->type);
}

static struct object *get_parent_type(struct object *self, bool declaring)
{
	return type_object(declaring ? field_of_object(self)->owner : FIELD(self, struct type *, "klass"));
}

static uint32_t get_offset(struct object *self)
{
	struct field *field = field_of_object(self);

	MUST_RESOLVE(type_lay_out(field->owner, &error_));
	return field->offset;
}

static struct object *get_constant(struct object *self)
{
	struct field *field = field_of_object(self);

	return constant_object(field->owner->assembly, field->token, NULL);
}

static uint32_t get_token(struct object *self)
{
	return field_of_object(self)->token;
}

static struct array *get_modifiers(struct object *self, bool optional)
{
	struct field *field = field_of_object(self);
	struct scope scope;

	MUST(scope_of_type(&scope, field->owner, &error_));
	struct blob blob = image_blob(&scope.assembly->image, FIELD_DEF_SIGNATURE, token_row(field->token));
	blob_u8(&blob);
	return modifier_objects(&scope, blob, 0, optional);
}

static struct object *get_marshal(struct object *self)
{
	struct field *field = field_of_object(self);

	return marshal_attribute(field->owner->assembly, field->token);
}

const struct icall reflection_field_icalls[] = {
        ICALL_TYPE("System.Reflection.FieldInfo"),
        ICALL("get_marshal_info", get_marshal),
        ICALL("internal_from_handle_type", from_handle),
        ICALL_TYPE("System.Reflection.RuntimeFieldInfo"),
        ICALL("GetFieldOffset", get_offset),
        ICALL("GetParentType", get_parent_type),
        ICALL("GetRawConstantValue", get_constant),
        ICALL("GetTypeModifiers", get_modifiers),
        ICALL("GetValueInternal", get_value),
        ICALL("ResolveType", get_type),
        ICALL("SetValueInternal", set_value),
        ICALL("UnsafeGetValue", get_value),
        ICALL("get_core_clr_security_level", security_level),
        ICALL("get_metadata_token", get_token),
        ICALL_TYPE("System.RuntimeFieldHandle"),
        ICALL("GetValueDirect", get_direct),
        ICALL("SetValueDirect", set_direct),
        ICALL("SetValueInternal", set_value),
        ICALL_TYPE("System.TypedReference"),
        ICALL("InternalMakeTypedReference", make_typed_reference),
        ICALL_END,
};
