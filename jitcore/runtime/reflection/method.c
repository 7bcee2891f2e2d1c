/* Methods, constructors, their parameters and their bodies. */
#include "jitcore/base/arena.h"
#include "jitcore/runtime/methods.h"
#include "jitcore/runtime/reflection/internal.h"
#include "jitcore/runtime/stack.h"

static const struct signature *signature_of(struct method *method)
{
	return MUST_RESOLVE(method_signature(method, &error_));
}

static void get_method_info(struct method *method, void *info)
{
	enum { CALL_STANDARD = 1, CALL_VARARGS = 2 };
	struct type *layout = REFLECTION_TYPE("MonoMethodInfo");
	const struct signature *signature = signature_of(method);

	STRUCT_FIELD(info, layout, struct object *, "parent") = type_object(method->owner);
	STRUCT_FIELD(info, layout, struct object *, "ret") = type_object(signature->result);
	STRUCT_FIELD(info, layout, int32_t, "attrs") = method->attributes;
	STRUCT_FIELD(info, layout, int32_t, "iattrs") = method->impl_attributes;
	STRUCT_FIELD(info, layout, int32_t, "callconv") =
	        (signature->convention == SIGNATURE_VARARG ? CALL_VARARGS : CALL_STANDARD) |
	        (signature->has_this ? SIGNATURE_HAS_THIS : 0);
}

static int32_t get_attributes(struct method *method)
{
	return method->attributes;
}

static struct object *singleton(struct type *type)
{
	class_initialize(type);
	return *(struct object **)corlib_static_address(type, "Value");
}

static struct object *new_parameter(struct method *method, unsigned position, struct object *member)
{
	struct assembly *assembly = method->owner->assembly;
	struct type *type = signature_of(method)->parameters[position];
	uint32_t token = method_parameter_token(method, position + 1);
	uint32_t flags = image_cell(&assembly->image, PARAM_FLAGS, token_row(token));
	struct object *parameter = object_new(REFLECTION_TYPE("RuntimeParameterInfo"));

	FIELD(parameter, uint32_t, "AttrsImpl") = flags;
	FIELD(parameter, struct object *, "ClassImpl") = type_object(type);
	FIELD(parameter, struct object *, "MemberImpl") = member;
	FIELD(parameter, uint32_t, "PositionImpl") = position;
	FIELD(parameter, struct object *, "DefaultValueImpl") =
	        flags & PARAMETER_HAS_DEFAULT ? constant_object(assembly, token, type)
	        : flags & PARAMETER_OPTIONAL  ? singleton(REFLECTION_TYPE("Missing"))
	                                      : singleton(CORLIB_TYPE("System", "DBNull"));
	if (token) {
		FIELD(parameter, struct string *, "NameImpl") =
		        string_from_utf8(image_string(&assembly->image, PARAM_NAME, token_row(token)));
		FIELD(parameter, struct object *, "marshalAs") = marshal_attribute(assembly, token);
	}
	return parameter;
}

static struct object *get_parameters(struct method *method, struct object *member)
{
	struct object *known = method->dynamic ? NULL : kept_object(method, member);

	if (known)
		return known;
	unsigned count = signature_of(method)->count;
	struct array *parameters = vector_new(REFLECTION_TYPE("ParameterInfo"), count);
	for (unsigned index = 0; index < count; index++)
		ARRAY_AT(parameters, struct object *, index) = new_parameter(method, index, member);
	return method->dynamic || !count ? &parameters->header
	                                 : keep_object(method, member, &parameters->header);
}

static struct object *get_result_marshal(struct method *method)
{
	return marshal_attribute(method->owner->assembly, method_parameter_token(method, 0));
}

struct method *parameter_method(struct object *member)
{
	if (object_type(member) == REFLECTION_TYPE("RuntimePropertyInfo"))
		return association_accessor(association_of_object(member), GETTER | SETTER);
	bool is_loaded = object_type(member) == REFLECTION_TYPE("RuntimeMethodInfo") ||
	                 object_type(member) == REFLECTION_TYPE("RuntimeConstructorInfo");
	return is_loaded ? method_of_object(member) : NULL;
}

static uint32_t get_parameter_token(struct object *self)
{
	struct method *method = parameter_method(FIELD(self, struct object *, "MemberImpl"));

	return make_token(TABLE_PARAM, 0) |
	       (method ? method_parameter_token(method, FIELD(self, uint32_t, "PositionImpl") + 1) : 0);
}

static struct array *get_parameter_modifiers(struct object *type, struct object *member, int32_t position,
                                             bool optional)
{
	struct method *method = parameter_method(member);
	struct scope scope;

	(void)type;
	if (!method || !method->token)
		return NULL;
	MUST(scope_of_method(&scope, method, &error_));
	struct blob blob = image_blob(&scope.assembly->image, METHOD_DEF_SIGNATURE, token_row(method->token));
	read_signature_head(&blob);
	return modifier_objects(&scope, blob, (unsigned)(position + 1), optional);
}

static struct object *from_handle(struct method *method, struct type *reflected, bool moves_to_instance)
{
	if (reflected && moves_to_instance && method->token) {
		struct type *owner = ancestor_like(reflected, method->owner);
		if (!owner)
			return NULL;
		method = MUST(method_specialize(method->definition, owner, method->arguments, &error_));
	}
	return method_object(method, reflected);
}

static struct object *get_current_method(void)
{
	struct method *method = stack_caller(0);

	return method_object(method ? method->definition : NULL, NULL);
}

static struct string *get_name(struct object *self)
{
	return string_from_utf8(method_of_object(self)->name);
}

static uint32_t get_token(struct object *self)
{
	return method_of_object(self)->token;
}

static struct object *get_base_method(struct object *self, bool to_the_root)
{
	struct method *method = method_of_object(self);
	struct method *base =
	        MUST_RESOLVE((to_the_root ? method_base_definition : method_overridden)(method, &error_));

	return base->definition == method->definition ? self : method_object(base, NULL);
}

static void get_native_import(struct object *self, int32_t *flags, struct string **name,
                              struct string **library)
{
	struct native_import import;

	method_native_import(method_of_object(self), &import);
	*flags = import.flags;
	*name = string_from_utf8(import.name);
	*library = string_from_utf8(import.library);
}

static bool is_generic(struct object *self)
{
	return method_of_object(self)->generic_parameter_count;
}

static bool is_generic_definition(struct object *self)
{
	return is_generic(self) && !method_of_object(self)->arguments;
}

static struct array *get_generic_arguments(struct object *self)
{
	const struct type_list *list = MUST(method_generic_arguments(method_of_object(self), &error_));

	return type_objects(list->types, list->count);
}

static struct object *with_arguments(struct object *self, const struct type_list *arguments)
{
	struct method *method = method_of_object(self);

	return method_object(MUST(method_specialize(method->definition, method->owner, arguments, &error_)),
	                     NULL);
}

static struct object *get_generic_definition(struct object *self)
{
	return !is_generic(self) ? NULL : is_generic_definition(self) ? self : with_arguments(self, NULL);
}

static struct object *make_generic(struct object *self, struct array *arguments)
{
	struct method *method = method_of_object(self);
	struct scope scope;

	MUST(scope_of_method(&scope, method, &error_));
	const struct type_list *parameters = scope.method_arguments;
	scope.method_arguments = types_of_objects(arguments);
	check_constraints(&scope, method->token);
	return with_arguments(self, scope.method_arguments == parameters ? NULL : scope.method_arguments);
}

/* A cell, as from `ldftn`: good for `calli` and for a delegate's constructor. */
static struct entry_cell *get_function_pointer(struct method *method)
{
	return MUST(method_cell(method, &error_));
}

static struct object *new_clause(struct method *method, const struct il_clause *clause)
{
	struct object *object = object_new(REFLECTION_TYPE("ExceptionHandlingClause"));
	struct scope scope;

	FIELD(object, uint32_t, "flags") = clause->kind;
	FIELD(object, uint32_t, "try_offset") = clause->try_start;
	FIELD(object, uint32_t, "try_length") = clause->try_end - clause->try_start;
	FIELD(object, uint32_t, "handler_offset") = clause->handler_start;
	FIELD(object, uint32_t, "handler_length") = clause->handler_end - clause->handler_start;
	if (clause->kind == CLAUSE_FILTER)
		FIELD(object, uint32_t, "filter_offset") = clause->filter_start;
	MUST(scope_of_method(&scope, method, &error_));
	if (clause->kind == CLAUSE_CATCH)
		FIELD(object, struct object *, "catch_type") =
		        type_object(MUST_RESOLVE(resolve_type(&scope, clause->class_token, &error_)));
	return object;
}

static struct array *new_locals(struct method *method, const struct method_body *body)
{
	struct type *class = REFLECTION_TYPE("LocalVariableInfo");
	struct array *locals = vector_new(class, body->local_count);
	struct scope scope;

	MUST(scope_of_method(&scope, method, &error_));
	struct blob blob = image_blob(&scope.assembly->image, SIGNATURE_BLOB, token_row(body->locals_token));
	read_signature_head(&blob);
	for (uint32_t index = 0; index < body->local_count; index++) {
		struct object *local = ARRAY_AT(locals, struct object *, index) = object_new(class);
		FIELD(local, bool, "is_pinned") = blob_peek(&blob) == ELEMENT_PINNED;
		FIELD(local, struct object *, "type") = type_object(MUST(read_type(&scope, &blob, &error_)));
		FIELD(local, uint16_t, "position") = (uint16_t)index;
	}
	return locals;
}

struct body_reading {
	struct method *method;
	struct arena scratch;
	struct object *object;
};

static void describe_body(void *argument)
{
	struct body_reading *reading = argument;
	struct method_body body;

	MUST_RESOLVE(method_read_body(reading->method, &reading->scratch, &body, &error_));
	struct array *il = vector_new(type_primitive(TYPE_U1), body.il_size);
	struct array *clauses = vector_new(REFLECTION_TYPE("ExceptionHandlingClause"), body.clause_count);
	memcpy(il->data, body.il, body.il_size);
	for (uint32_t index = 0; index < body.clause_count; index++)
		ARRAY_AT(clauses, struct object *, index) = new_clause(reading->method, &body.clauses[index]);

	struct object *object = reading->object = object_new(REFLECTION_TYPE("MethodBody"));
	FIELD(object, struct array *, "clauses") = clauses;
	FIELD(object, struct array *, "locals") = new_locals(reading->method, &body);
	FIELD(object, struct array *, "il") = il;
	FIELD(object, bool, "init_locals") = body.init_locals;
	FIELD(object, uint32_t, "sig_token") = body.locals_token;
	FIELD(object, int32_t, "max_stack") = body.max_stack;
}

static struct object *get_body(struct method *method)
{
	struct body_reading reading = {.method = method};

	if (!image_cell(&method->owner->assembly->image, METHOD_DEF_RVA, token_row(method->token)))
		return NULL;
	struct object *exception = invoke_protected(describe_body, &reading);
	arena_release(&reading.scratch);
	if (exception)
		throw_exception(exception);
	return reading.object;
}

const struct icall reflection_method_icalls[] = {
        ICALL_TYPE("System.Reflection.MonoMethodInfo"),
        ICALL("get_method_attributes", get_attributes),
        ICALL("get_method_info", get_method_info),
        ICALL("get_parameter_info", get_parameters),
        ICALL("get_retval_marshal", get_result_marshal),
        ICALL_TYPE("System.Reflection.RuntimeMethodInfo"),
        ICALL("GetGenericArguments", get_generic_arguments),
        ICALL("GetGenericMethodDefinition_impl", get_generic_definition),
        ICALL("GetMethodBodyInternal", get_body),
        ICALL("GetMethodFromHandleInternalType_native", from_handle),
        ICALL("GetPInvoke", get_native_import),
        ICALL("MakeGenericMethod_impl", make_generic),
        ICALL("get_IsGenericMethod", is_generic),
        ICALL("get_IsGenericMethodDefinition", is_generic_definition),
        ICALL("get_base_method", get_base_method),
        ICALL("get_core_clr_security_level", security_level),
        ICALL("get_metadata_token", get_token),
        ICALL("get_name", get_name),
        ICALL_TYPE("System.Reflection.RuntimeConstructorInfo"),
        ICALL("get_core_clr_security_level", security_level),
        ICALL("get_metadata_token", get_token),
        ICALL_TYPE("System.Reflection.RuntimeParameterInfo"),
        ICALL("GetMetadataToken", get_parameter_token),
        ICALL("GetTypeModifiers", get_parameter_modifiers),
        ICALL_TYPE("System.Reflection.MethodBase"),
        ICALL("GetCurrentMethod", get_current_method),
        ICALL_TYPE("System.RuntimeMethodHandle"),
        ICALL("GetFunctionPointer", get_function_pointer),
        ICALL_END,
};
