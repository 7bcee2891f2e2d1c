/* MethodBase.Invoke. The class library has checked and converted the target and the arguments. */
#include "jitcore/runtime/methods.h"
#include "jitcore/runtime/reflection/internal.h"

enum { FEW_ARGUMENTS = 8 };

struct object *box_variable(struct type *type, const void *variable)
{
	if (type->kind != TYPE_POINTER)
		return type->kind == TYPE_VOID ? NULL : value_box(type, variable);
	return INVOKE(CORLIB_METHOD("System.Reflection", "Pointer", "Box"), *(void *const *)variable,
	              type_object(type));
}

void unbox_variable(struct type *type, struct object *object, void *variable)
{
	if (type->kind != TYPE_POINTER)
		value_unbox(type, object, variable);
	else if (object && object_type(object) == REFLECTION_TYPE("Pointer"))
		*(void **)variable = FIELD(object, void *, "_ptr");
	else
		value_unbox(type_primitive(TYPE_I), object, variable);
}

static void *new_variable(struct type *type)
{
	MUST_RESOLVE(type_lay_out(type, &error_));
	return scratch_new(type->size + 1);
}

static void *unboxed(struct type *type, struct object *object)
{
	void *variable = new_variable(type);

	unbox_variable(type, object, variable);
	return variable;
}

static struct object *call(struct method *method, void *self, struct object **boxes)
{
	const struct signature *signature = MUST_RESOLVE(method_signature(method, &error_));
	unsigned count = signature->count;
	void *room[2 * FEW_ARGUMENTS];
	void **arguments = count <= FEW_ARGUMENTS ? room : scratch_new(2 * count * sizeof(void *));

	for (unsigned index = 0; index < count; index++) {
		struct type *type = signature->parameters[index];
		if (type->kind == TYPE_BYREF) {
			arguments[count + index] = unboxed(type->element, boxes[index]);
			arguments[index] = &arguments[count + index];
		} else if (type_is_reference(type)) {
			arguments[index] = &boxes[index];
		} else {
			/* The callee gets a copy, so the box itself may serve. */
			struct object *box = boxes[index];
			arguments[index] =
			        box && object_type(box) == type ? object_data(box) : unboxed(type, box);
		}
	}
	struct type *result_type = signature->result;
	union {
		void *address;
		uint64_t widest;
	} word = {.widest = 0};
	bool fits_word = !result_type->is_value_type || result_type->kind <= TYPE_R8;
	void *result = fits_word ? &word : new_variable(result_type);
	invoke(method, self, arguments, result);
	for (unsigned index = 0; index < count; index++)
		if (signature->parameters[index]->kind == TYPE_BYREF)
			boxes[index] =
			        box_variable(signature->parameters[index]->element, arguments[count + index]);
	if (result_type->kind != TYPE_BYREF)
		return box_variable(result_type, result);
	if (!word.address)
		throw_system("NullReferenceException");
	return box_variable(result_type->element, word.address);
}

static struct object *construct(struct method *constructor, struct object **arguments)
{
	struct type *type = constructor->owner;

	if (type->kind == TYPE_STRING || type_is_array(type))
		return call(MUST(method_factory(constructor, &error_)), NULL, arguments);
	void *self = type->is_value_type ? new_variable(type) : object_new(type);
	call(constructor, self, arguments);
	return type->is_value_type ? value_box(type, self) : self;
}

struct object *invoke_boxed(struct method *method, struct object *self, struct object **arguments)
{
	if (method->attributes & METHOD_ATTRIBUTE_STATIC)
		return call(method, NULL, arguments);
	if (!self)
		return construct(method, arguments);
	if (method->owner->is_nullable)
		return call(method, unboxed(method->owner, self), arguments);
	method = MUST_RESOLVE(type_resolve_virtual(object_type(self), method, &error_));
	return call(method, method->owner->is_value_type ? object_data(self) : self, arguments);
}

/* What is stored in `refusal` is thrown as it is, not wrapped in a TargetInvocationException. */
static struct object *invoke_method(struct object *info, struct object *self, struct array *arguments,
                                    struct object **refusal)
{
	struct method *method = method_of_object(info);
	bool constructs = !self && !(method->attributes & METHOD_ATTRIBUTE_STATIC);

	*refusal = NULL;
	if (constructs && method->owner->attributes & TYPE_ATTRIBUTE_ABSTRACT)
		*refusal = exception_new("System", "MemberAccessException",
		                         "Cannot create an instance of an abstract class.");
	else if (method->is_vararg)
		*refusal = exception_new("System", "NotSupportedException",
		                         "A method that takes __arglist cannot be invoked.");
	else if (strcmp(method->name, ".cctor") == 0)
		class_initialize(method->owner);
	else
		return invoke_boxed(method, self,
		                    arguments ? &ARRAY_AT(arguments, struct object *, 0) : NULL);
	return NULL;
}

const struct icall reflection_invoke_icalls[] = {
        ICALL_TYPE("System.Reflection.RuntimeMethodInfo"),
        ICALL("InternalInvoke", invoke_method),
        ICALL_TYPE("System.Reflection.RuntimeConstructorInfo"),
        ICALL("InternalInvoke", invoke_method),
        ICALL_END,
};
