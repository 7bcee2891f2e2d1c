#include "jitcore/runtime/host_call.h"

#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/throw.h"

#include <alloca.h>
#include <stdlib.h>
#include <string.h>

static struct method *only_named(struct type *type, const char *name, struct error *error)
{
	struct method *found = method_named(type, name);
	char first[150], second[150];

	if (!found) {
		error_set(error, ERROR_MISSING_METHOD, "%s has no method %s", type->name, name);
		return NULL;
	}
	struct method *other = own_method_named(found->owner, name, found);
	if (!other)
		return found;
	method_format(found, first, sizeof first);
	method_format(other, second, sizeof second);
	error_set(error, ERROR_ARGUMENT,
	          "%s fits both %s and %s: add the parameters, as in Add(Int32,String)", name, first, second);
	return NULL;
}

struct method *host_find_method(struct type *type, const char *name, struct error *error)
{
	struct method *found = UNLESS_SHORT(only_named(type, name, error), error);

	if (found && (found->owner->is_open || found->generic_parameter_count)) {
		error_set(error, ERROR_NOT_SUPPORTED, "%s.%s is generic, so C cannot call it", type->name,
		          name);
		return NULL;
	}
	return found;
}

static enum jitcore_value_kind kind_for(struct type *type)
{
	switch (type_laid_out(type)->underlying->kind) {
	case TYPE_VOID:
		return JITCORE_VOID;
	case TYPE_BOOLEAN ... TYPE_U8:
		return JITCORE_INTEGER;
	case TYPE_R4:
	case TYPE_R8:
		return JITCORE_REAL;
	case TYPE_I:
	case TYPE_U:
	case TYPE_POINTER:
	case TYPE_FNPTR:
	case TYPE_BYREF:
		return JITCORE_POINTER;
	case TYPE_STRING:
		return JITCORE_STRING;
	default:
		return type->kind == TYPE_SZARRAY && type->element->kind == TYPE_U1 ? JITCORE_BYTES
		                                                                    : JITCORE_OBJECT;
	}
}

static int64_t read_integer(const struct type *type, const void *variable)
{
	switch (type->underlying->kind) {
	case TYPE_I1:
		return *(const int8_t *)variable;
	case TYPE_BOOLEAN:
	case TYPE_U1:
		return *(const uint8_t *)variable;
	case TYPE_I2:
		return *(const int16_t *)variable;
	case TYPE_CHAR:
	case TYPE_U2:
		return *(const uint16_t *)variable;
	case TYPE_I4:
		return *(const int32_t *)variable;
	case TYPE_U4:
		return *(const uint32_t *)variable;
	default:
		return *(const int64_t *)variable;
	}
}

/* False if the value cannot be an object. Numbers are boxed as Int64 and Double. */
static bool to_object(const struct jitcore_value *value, struct object **object)
{
	switch (value->kind) {
	case JITCORE_INTEGER:
		*object = value_box(type_primitive(TYPE_I8), &value->integer);
		return true;
	case JITCORE_REAL:
		*object = value_box(type_primitive(TYPE_R8), &value->real);
		return true;
	case JITCORE_STRING:
		*object = (struct object *)string_from_utf8(value->string);
		return true;
	case JITCORE_BYTES:
		*object = NULL;
		if (value->bytes.data) {
			struct array *bytes =
			        vector_new(type_primitive(TYPE_U1), (intptr_t)value->bytes.size);

			memcpy(bytes->data, value->bytes.data, value->bytes.size);
			*object = &bytes->header;
		}
		return true;
	case JITCORE_OBJECT:
		*object = handle_target(value->object);
		return *object || !value->object;
	default:
		return false;
	}
}

static bool fits(struct object *object, struct type *type)
{
	if (!object)
		return !type->is_value_type || type->is_nullable;
	return vtable_is_assignable(object_vtable(object), vtable_require(type));
}

static bool to_variable(const struct jitcore_value *value, struct type *type, void *variable)
{
	enum jitcore_value_kind kind = kind_for(type);
	struct object *object;

	if (kind == JITCORE_INTEGER && value->kind == JITCORE_INTEGER) {
		int64_t integer =
		        type->underlying->kind == TYPE_BOOLEAN ? value->integer != 0 : value->integer;

		return read_integer(type, memcpy(variable, &integer, sizeof integer)) == integer;
	}
	if (kind == JITCORE_REAL && (value->kind == JITCORE_REAL || value->kind == JITCORE_INTEGER)) {
		double real = value->kind == JITCORE_REAL ? value->real : (double)value->integer;

		if (type->kind == TYPE_R4)
			*(float *)variable = (float)real;
		else
			*(double *)variable = real;
		return true;
	}
	if (kind == JITCORE_POINTER) {
		*(void **)variable = value->pointer;
		return value->kind == JITCORE_POINTER &&
		       (type->kind != TYPE_BYREF || !variable_has_references(type_laid_out(type->element)));
	}
	if (!to_object(value, &object) || !fits(object, type))
		return false;
	value_unbox(type, object, variable);
	return true;
}

static void *copy_out(const void *bytes, size_t size)
{
	void *copy = malloc(size + 1);

	if (!copy)
		throw_out_of_memory();
	return memcpy(copy, bytes, size);
}

static struct jitcore_value from_variable(struct type *type, const void *variable)
{
	struct jitcore_value value = {.kind = kind_for(type)};

	if (value.kind == JITCORE_INTEGER) {
		value.integer = read_integer(type, variable);
	} else if (value.kind == JITCORE_REAL) {
		value.real = type->kind == TYPE_R4 ? *(const float *)variable : *(const double *)variable;
	} else if (value.kind == JITCORE_POINTER) {
		value.pointer = *(void *const *)variable;
	} else if (value.kind == JITCORE_STRING) {
		const char *text = string_to_utf8(*(struct string *const *)variable);

		value.string = text ? copy_out(text, strlen(text) + 1) : NULL;
	} else if (value.kind == JITCORE_BYTES) {
		const struct array *bytes = *(struct array *const *)variable;

		value.bytes.data = bytes ? copy_out(bytes->data, bytes->length) : NULL;
		value.bytes.size = bytes ? bytes->length : 0;
	} else if (value.kind == JITCORE_OBJECT) {
		struct object *object = value_box(type, variable);

		value.object = object ? handle_new(object, HANDLE_STRONG) : 0;
	}
	return value;
}

static _Noreturn void throw_mismatch(const struct host_call *call, unsigned index, const struct type *type)
{
	char name[200];

	type_format(type, name, sizeof name);
	throw_new("System", "ArgumentException", "Argument %u of %s does not fit a %s.", index + 1,
	          call->method->name, name);
}

static struct object *receiver(const struct host_call *call)
{
	struct object *self;

	if (!to_object(&call->arguments[0], &self) || !self || !fits(self, call->method->owner))
		throw_mismatch(call, 0, call->method->owner);
	return self;
}

void host_call(void *argument)
{
	const struct host_call *call = argument;
	struct method *method = call->method;
	const struct signature *signature = MUST(method_signature(method, &error_));
	bool is_constructor = method->name[0] == '.' && !strcmp(method->name, ".ctor");
	unsigned first = signature->has_this && !is_constructor;

	if (call->count != first + signature->count)
		throw_new("System", "ArgumentException", "%s takes %u arguments, not %u.", method->name,
		          first + signature->count, call->count);
	void **variables = alloca((signature->count + 1) * sizeof *variables);
	for (unsigned i = 0; i < signature->count; i++) {
		/* With room for any integer, so that one is stored without a look at its size. */
		variables[i] = alloca(type_laid_out(signature->parameters[i])->size + sizeof(int64_t));
		if (!to_variable(&call->arguments[first + i], signature->parameters[i], variables[i]))
			throw_mismatch(call, first + i, signature->parameters[i]);
	}
	struct type *result_type = is_constructor ? type_primitive(TYPE_OBJECT) : signature->result;
	void *result = alloca(type_laid_out(result_type)->size + 1);

	if (is_constructor && (method->owner->attributes & TYPE_ATTRIBUTE_ABSTRACT ||
	                       method->owner->is_delegate || method->owner->kind == TYPE_STRING))
		throw_new("System", "NotSupportedException", "C cannot construct a %s.", method->owner->name);
	if (is_constructor)
		*(struct object **)result = object_new(method->owner);
	if (signature->has_this)
		invoke_virtual(method, first ? receiver(call) : *(struct object **)result, variables, result);
	else
		invoke(method, NULL, variables, result);
	if (call->result)
		*call->result = from_variable(result_type, result);
}
