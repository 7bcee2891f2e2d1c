#include "jitcore/runtime/varargs.h"

#include "jitcore/runtime/stubs.h"
#include "jitcore/runtime/throw.h"
#include "jitcore/types/loader.h"

/* Interned, and so without padding. */
struct call_site {
	struct method *method;
	const struct signature *signature; /* the method's parameters, then the extra ones */
	uintptr_t is_virtual;
};

/* What a RuntimeArgumentHandle points to, in the stub's frame. */
struct argument_list {
	const struct call_site *site;
	void *extras[];
};

const struct signature *method_code_signature(struct method *method, struct error *error)
{
	if (!method->is_vararg)
		return method_signature(method, error);
	const struct signature *declared = method_signature(method, error);
	struct type *handle = assembly_find_type(assembly_corlib(), "System", "RuntimeArgumentHandle", error);
	return declared && handle ? signature_extend(declared, handle, error) : NULL;
}

static void load_word_address(struct il_builder *builder, unsigned list, unsigned index)
{
	il_variable(builder, STUB_LDLOC, list);
	il_int32(builder, (int32_t)(index * sizeof(void *)));
	il_op(builder, STUB_ADD);
}

static struct method *make_stub(void *key, struct error *error)
{
	const struct call_site *site = key;
	const struct signature *signature = site->signature,
	                       *callee = method_code_signature(site->method, error);
	struct entry_cell *cell =
	        (site->is_virtual ? method_dispatch_cell : method_cell)(site->method, error);
	struct il_builder builder = {0};

	if (!callee || !cell)
		return NULL;
	unsigned fixed = signature->has_this + callee->count - 1U,
	         extra = signature->count + 1U - callee->count;
	unsigned list = il_local(&builder, type_primitive(TYPE_I));
	il_int32(&builder, (int32_t)(sizeof(struct argument_list) + extra * sizeof(void *)));
	il_op(&builder, STUB_LOCALLOC);
	il_variable(&builder, STUB_STLOC, list);
	for (unsigned index = 0; index <= extra; index++) {
		load_word_address(&builder, list, index);
		if (index)
			il_variable(&builder, STUB_LDARGA, fixed + index - 1);
		else
			il_pointer(&builder, site);
		il_op(&builder, STUB_STIND_I);
	}
	il_arguments(&builder, 0, fixed);
	il_variable(&builder, STUB_LDLOC, list);
	il_pointer(&builder, cell);
	il_calli(&builder, callee);
	il_op(&builder, STUB_RET);
	return il_finish(&builder, site->method->owner, site->method->name,
	                 signature_intern(signature->has_this, signature->result, signature->parameters,
	                                  signature->count, error),
	                 error);
}

struct method *vararg_stub(struct method *method, struct method *caller, uint32_t token, bool is_virtual,
                           struct error *error)
{
	if (method->attributes & METHOD_ATTRIBUTE_PINVOKE || method->owner->is_delegate) {
		error_set(error, ERROR_NOT_SUPPORTED,
		          "%s.%s takes __arglist, which no delegate or P/Invoke can pass.",
		          method->owner->name, method->name);
		return NULL;
	}
	struct call_site site = {method, call_site_signature(method, caller, token, error), is_virtual};
	void *key = site.signature ? intern_bytes(&site, sizeof(site), error) : NULL;
	return key ? stub_for(make_stub, key, error) : NULL;
}

/* System.ArgIterator. The class library has checked that there is a next argument. */
struct iterator {
	struct type *const *types;
	void *const *extras;
	int32_t next, count;
};

static void start(struct iterator *iterator, const struct argument_list *list, const void *first)
{
	const struct signature *signature = list->site->signature;
	unsigned fixed = MUST(method_signature(list->site->method, &error_))->count;

	if (first)
		throw_new("System", "NotSupportedException", "An ArgIterator cannot start at an address.");
	*iterator = (struct iterator){signature->parameters + fixed, list->extras, 0,
	                              (int32_t)(signature->count - fixed)};
}

static struct type *next_type(const struct iterator *iterator)
{
	return iterator->types[iterator->next];
}

static void next(struct iterator *iterator, struct typed_reference *result)
{
	*result = (struct typed_reference){next_type(iterator), iterator->extras[iterator->next],
	                                   next_type(iterator)};
	iterator->next++;
}

static void next_of_type(struct iterator *iterator, struct typed_reference *result, const struct type *type)
{
	while (iterator->next < iterator->count && next_type(iterator) != type)
		iterator->next++;
	if (iterator->next < iterator->count)
		next(iterator, result);
}

const struct icall vararg_icalls[] = {
        ICALL_TYPE("System.ArgIterator"),
        ICALL("IntGetNextArg", next),
        ICALL("IntGetNextArgType", next_type),
        ICALL("IntGetNextArgWithType", next_of_type),
        ICALL("Setup", start),
        ICALL_END,
};
