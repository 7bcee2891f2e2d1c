#include "jitcore/runtime/interop/direct.h"

#include "jitcore/metadata/image.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/interop/calls.h"
#include "jitcore/runtime/interop/symbols.h"
#include "jitcore/runtime/stubs.h"
#include "jitcore/runtime/thread.h"

#include <errno.h>

static bool has_marshal_attribute(struct assembly *assembly, uint32_t token)
{
	return token && image_find(assembly_image(assembly), FIELD_MARSHAL_PARENT, token);
}

/* C's forms of bool and char differ. */
static bool is_number(struct type *type)
{
	struct error error;

	if (!type_lay_out(type, &error))
		return false;
	enum type_kind kind = type->underlying->kind;
	return (kind >= TYPE_I1 && kind <= TYPE_R8) || kind == TYPE_I || kind == TYPE_U ||
	       kind == TYPE_POINTER;
}

/* Sequential structs of numbers are laid out as in C. */
static bool is_plain_data(struct type *type)
{
	struct error error;

	if (is_number(type))
		return true;
	if (type->kind != TYPE_VALUETYPE || !(type->attributes & TYPE_ATTRIBUTE_SEQUENTIAL) ||
	    !type_lay_out(type, &error))
		return false;
	for (unsigned i = 0, count = type_field_count(type); i < count; i++) {
		const struct field *field = type_field_at(type, i, &error);

		if (!field ||
		    (!(field->attributes & FIELD_ATTRIBUTE_STATIC) &&
		     (has_marshal_attribute(type->assembly, field->token) || !is_plain_data(field->type))))
			return false;
	}
	return true;
}

static bool refers(const struct type *type)
{
	return type->kind == TYPE_BYREF || type->kind == TYPE_SZARRAY;
}

bool direct_call_is_possible(struct method *method, const struct signature *signature)
{
	for (unsigned i = 0; i < signature->count; i++) {
		struct type *type = signature->parameters[i];

		if (refers(type) ? has_marshal_attribute(method->owner->assembly,
		                                         method_parameter_token(method, i + 1)) ||
		                           !is_plain_data(type->element)
		                 : !is_number(type))
			return false;
	}
	return signature->result->kind == TYPE_VOID || is_number(signature->result);
}

static void start(struct entry_cell *cell)
{
	if (!__atomic_load_n(&cell->function, __ATOMIC_ACQUIRE))
		__atomic_store_n(&cell->function, symbols_bind(cell->method), __ATOMIC_RELEASE);
	thread_current()->runtime.native_calls++;
	errno = 0;
}

static void finish_with_errno(void)
{
	thread_current()->runtime.last_error = errno;
	native_call_finish();
}

/* Objects never move. This reads none, so it may run outside managed mode. */
static void *elements_of(struct array *array)
{
	return array ? array->data : NULL;
}

struct method *direct_call_stub(struct method *method, const struct signature *signature, struct error *error)
{
	struct entry_cell *cell = cell_new(CELL_NATIVE, method, arch_exit_thunk, error);
	struct il_builder builder = {0};
	struct native_import import = {0};

	if (!cell)
		return NULL;
	method_native_import(method, &import);
	il_pointer(&builder, cell);
	il_call_c(&builder, (void (*)(void))start, 1, false);
	il_call_c(&builder, thread_begin_blocking, 0, false);
	for (unsigned i = 0; i < signature->count; i++) {
		il_variable(&builder, STUB_LDARG, i);
		if (signature->parameters[i]->kind == TYPE_SZARRAY)
			il_call_c(&builder, (void (*)(void))elements_of, 1, true);
	}
	il_pointer(&builder, cell);
	il_calli(&builder, signature_intern(false, signature->result, signature->parameters, signature->count,
	                                    &builder.error));
	il_call_c(&builder, import.flags & IMPORT_SETS_LAST_ERROR ? finish_with_errno : native_call_finish, 0,
	          false);
	/* The collector does not see what C holds, so a use after the call keeps each referent alive. */
	for (unsigned i = 0; i < signature->count; i++) {
		if (refers(signature->parameters[i])) {
			il_variable(&builder, STUB_LDARG, i);
			il_call_c(&builder, icall_ignore, 1, false);
		}
	}
	il_op(&builder, STUB_RET);
	return il_finish(&builder, method->owner, method->name, signature, error);
}
