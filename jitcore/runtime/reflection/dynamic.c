/*
 * DynamicMethod. Its struct method, body and code are freed once the object is unreachable and no stack
 * holds the code. Until then a strong handle keeps the strings and other dynamic methods that its IL names.
 */
#include "jitcore/code/cell.h"
#include "jitcore/runtime/finalizer.h"
#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/reflection/internal.h"

#define EMIT_TYPE(name) CORLIB_TYPE("System.Reflection.Emit", name)

/* ILGenerator's count of the stack's depth ignores branches, so it can fall short. */
enum { STACK_MARGIN = 16 };

struct object *dynamic_method_owner(struct method *method)
{
	return method->dynamic && method->dynamic->maker ? handle_target(method->dynamic->maker) : NULL;
}

static void free_method(struct method *method)
{
	if (method->dynamic) {
		handle_free(method->dynamic->maker);
		handle_free(method->dynamic->kept);
	}
	method_free_dynamic(method);
}

static void free_with_cell(struct entry_cell *cell)
{
	free_method(cell->method);
}

static void release(void *context)
{
	struct method *method = context;

	if (method->cell)
		cell_free(method->cell, free_with_cell);
	else
		free_method(method);
}

static const struct signature *make_signature(bool has_this, struct object *result, struct array *parameters)
{
	const struct type_list *list = types_of_objects(parameters);
	struct type *result_type = result ? type_of_object(result) : type_primitive(TYPE_VOID);

	for (unsigned index = 0; index < list->count; index++)
		if (list->types[index]->kind == TYPE_VOID)
			throw_argument("parameterTypes", "A parameter cannot be of type void.");
	return MUST(signature_intern(has_this, result_type, list->types, list->count, &error_));
}

/* Made before its body, since methods may name each other. The class library leaves `referenced_by` to us. */
struct method *dynamic_method_of(struct object *maker)
{
	struct method *_Atomic *slot = &FIELD(maker, struct method * _Atomic, "referenced_by");
	struct method *first = *slot;

	if (first)
		return first;
	struct object *owner = FIELD(maker, struct object *, "owner"),
	              *module = FIELD(maker, struct object *, "module");
	struct type *owner_type = owner ? type_of_object(owner) : NULL;
	if (!owner_type) {
		bool is_hosted = object_is(module, REFLECTION_TYPE("RuntimeModule"));
		owner_type = MUST(type_from_definition(is_hosted ? FIELD(module, struct assembly *, "_impl")
		                                                 : assembly_corlib(),
		                                       1, &error_));
	}
	const struct signature *signature = make_signature(false, FIELD(maker, struct object *, "returnType"),
	                                                   FIELD(maker, struct array *, "parameters"));
	const char *name = string_to_utf8(FIELD(maker, struct string *, "name"));
	struct method *method = MUST(method_new_dynamic(owner_type, name, signature, NULL, &error_));
	if (!atomic_compare_exchange_strong(slot, &first, method)) {
		method_free_dynamic(method);
		return first;
	}
	finalizer_on_collected(maker, release, method);
	return method;
}

static const struct signature *call_site_signature(struct object *helper)
{
	unsigned managed = FIELD(helper, uint32_t, "callConv"),
	         unmanaged = FIELD(helper, uint32_t, "unmanagedCallConv");
	const struct signature *signature =
	        make_signature(managed & SIGNATURE_HAS_THIS, FIELD(helper, struct object *, "returnType"),
	                       FIELD(helper, struct array *, "arguments"));

	return unmanaged ? MUST(signature_unmanaged(signature, &error_)) : signature;
}

static struct token_target target_of(struct object *reference)
{
	if (!reference || object_type(reference)->kind == TYPE_STRING)
		return (struct token_target){.kind = TARGET_OBJECT, .object = reference};
	if (object_is(reference, CORLIB_TYPE("System", "Type")))
		return (struct token_target){.kind = TARGET_TYPE, .type = type_of_object(reference)};
	if (object_is(reference, REFLECTION_TYPE("FieldInfo")))
		return (struct token_target){.kind = TARGET_FIELD, .field = field_of_object(reference)};
	if (object_type(reference) == EMIT_TYPE("SignatureHelper"))
		return (struct token_target){.kind = TARGET_SIGNATURE,
		                             .signature = call_site_signature(reference)};
	return (struct token_target){.kind = TARGET_METHOD, .method = method_of_object(reference)};
}

static void *element_at(struct array *array, uintptr_t index)
{
	return array->data + index * array_element_size(array);
}

static struct array *handlers_of(void *region)
{
	struct type *layout = EMIT_TYPE("ILExceptionInfo");

	return STRUCT_FIELD(region, layout, struct array *, "handlers");
}

static unsigned count_clauses(struct array *regions)
{
	unsigned count = 0;

	for (uintptr_t index = 0; regions && index < regions->length; index++) {
		const struct array *handlers = handlers_of(element_at(regions, index));
		count += handlers ? (unsigned)handlers->length : 0;
	}
	return count;
}

struct draft {
	struct dynamic_body body;
	struct token_target *targets;
	struct il_clause *clauses;
};

/* A finally or fault handler also covers the catch handlers before it. */
static void add_clause(struct draft *draft, void *region, void *handler)
{
	struct type *region_layout = EMIT_TYPE("ILExceptionInfo"), *layout = EMIT_TYPE("ILExceptionBlock");
	struct il_clause *clause = &draft->clauses[draft->body.body.clause_count++];

	clause->kind = STRUCT_FIELD(handler, layout, uint32_t, "type");
	clause->handler_start = STRUCT_FIELD(handler, layout, uint32_t, "start");
	clause->handler_end = clause->handler_start + STRUCT_FIELD(handler, layout, uint32_t, "len");
	clause->try_start = STRUCT_FIELD(region, region_layout, uint32_t, "start");
	clause->try_end = clause->kind >= CLAUSE_FINALLY
	                          ? clause->handler_start
	                          : clause->try_start + STRUCT_FIELD(region, region_layout, uint32_t, "len");
	if (clause->kind > CLAUSE_FAULT || clause->handler_end <= clause->handler_start)
		throw_new("System", "InvalidProgramException", "An exception block was not ended.");
	if (clause->kind == CLAUSE_FILTER)
		clause->filter_start = STRUCT_FIELD(handler, layout, uint32_t, "filter_offset");
	if (clause->kind == CLAUSE_CATCH) {
		struct object *caught = STRUCT_FIELD(handler, layout, struct object *, "extype");
		draft->targets[draft->body.target_count++] =
		        target_of(caught ? caught : type_object(type_primitive(TYPE_OBJECT)));
		clause->class_token = draft->body.target_count;
	}
}

/* Regions are listed as they begin, so the reverse order has inner ones first. */
static void add_clauses(struct draft *draft, struct array *regions)
{
	for (uintptr_t index = regions ? regions->length : 0; index--;) {
		void *region = element_at(regions, index);
		struct array *handlers = handlers_of(region);
		for (uintptr_t handler = 0; handlers && handler < handlers->length; handler++)
			add_clause(draft, region, element_at(handlers, handler));
	}
}

static void add_locals(struct method_body *body, struct array *locals)
{
	struct pointer_list types = {0};

	for (uintptr_t index = 0; locals && index < locals->length; index++)
		list_add(&types, type_of_object(FIELD(ARRAY_AT(locals, struct object *, index),
		                                      struct object *, "type")));
	body->locals = (struct type **)types.items;
	body->local_count = (uint32_t)types.count;
}

static void create(struct object *maker)
{
	struct method *method = dynamic_method_of(maker);
	struct object *generator = FIELD(maker, struct object *, "ilgen");
	struct array *references = FIELD(maker, struct array *, "refs"),
	             *regions = FIELD(generator, struct array *, "ex_handlers");
	uint32_t reference_count = FIELD(maker, uint32_t, "nrefs"), clause_count = count_clauses(regions);
	uint32_t max_stack = FIELD(generator, uint32_t, "max_stack") + STACK_MARGIN;
	struct pointer_list kept = {0};
	struct draft draft = {
	        .targets = scratch_new((reference_count + clause_count + 1) * sizeof(*draft.targets)),
	        .clauses = scratch_new_data((clause_count + 1) * sizeof(*draft.clauses)),
	};

	draft.body = (struct dynamic_body){
	        .body = {.il = FIELD(generator, struct array *, "code")->data,
	                 .il_size = FIELD(generator, uint32_t, "code_len"),
	                 .max_stack = max_stack < UINT16_MAX ? (uint16_t)max_stack : UINT16_MAX,
	                 .init_locals = FIELD(maker, bool, "init_locals"),
	                 .clauses = draft.clauses},
	        .target_count = reference_count,
	        .targets = draft.targets,
	        .is_collectible = true,
	};
	for (uint32_t index = 0; index < reference_count; index++) {
		struct object *reference = ARRAY_AT(references, struct object *, index);
		draft.targets[index] = target_of(reference);
		if (reference && reference != maker &&
		    (draft.targets[index].kind == TARGET_OBJECT || reference->vtable == maker->vtable))
			list_add(&kept, reference);
	}
	add_clauses(&draft, regions);
	add_locals(&draft.body.body, FIELD(generator, struct array *, "locals"));
	draft.body.kept =
	        handle_new(&list_to_vector(&kept, type_primitive(TYPE_OBJECT))->header, HANDLE_STRONG);
	draft.body.maker = handle_new(maker, HANDLE_WEAK_TRACKING);
	MUST(method_give_body(method, &draft.body, &error_));
	FIELD(maker, struct method *, "mhandle") = method;
}

/* Every module builder starts by making one empty type for itself, which nothing needs here. */
static struct object *create_class(struct object *builder)
{
	enum { MODULE_OWN_TYPE = 0xffffff };

	if (FIELD(builder, int32_t, "table_idx") != MODULE_OWN_TYPE)
		throw_new("System", "PlatformNotSupportedException",
		          "TypeBuilder is not supported by this runtime; DynamicMethod and expression trees "
		          "are.");
	return NULL;
}

const struct icall reflection_dynamic_icalls[] = {
        ICALL_TYPE("System.Reflection.Emit.DynamicMethod"),
        ICALL("create_dynamic_method", create),
        /* Just enough for the module that hosts anonymous dynamic methods. */
        ICALL_TYPE("System.Reflection.Emit.AssemblyBuilder"),
        ICALL("UpdateNativeCustomAttributes", do_nothing),
        ICALL("basic_init", do_nothing),
        ICALL_TYPE("System.Reflection.Emit.ModuleBuilder"),
        ICALL("RegisterToken", do_nothing),
        ICALL("basic_init", do_nothing),
        ICALL("set_wrappers_type", do_nothing),
        ICALL_TYPE("System.Reflection.Emit.TypeBuilder"),
        ICALL("create_runtime_class", create_class),
        ICALL_END,
};
