/* Reading the IL, locals and exception blocks out of an ILGenerator. */
#include "jitcore/runtime/reflection/emit/emit.h"

/* ILGenerator's count of the stack's depth ignores branches, so it can fall short. */
enum { STACK_MARGIN = 16 };

static void *element_at(struct array *array, uint32_t index)
{
	return array->data + (size_t)index * array_element_size(array);
}

/* A finally or fault handler also covers the catch handlers before it. */
static struct il_clause read_clause(void *region, void *handler, struct pointer_list *caught)
{
	struct type *region_layout = EMIT_TYPE("ILExceptionInfo"), *layout = EMIT_TYPE("ILExceptionBlock");
	struct object *class = STRUCT_FIELD(handler, layout, struct object *, "extype");
	struct il_clause clause = {
	        .kind = STRUCT_FIELD(handler, layout, uint32_t, "type"),
	        .try_start = STRUCT_FIELD(region, region_layout, uint32_t, "start"),
	        .handler_start = STRUCT_FIELD(handler, layout, uint32_t, "start"),
	        .filter_start = STRUCT_FIELD(handler, layout, uint32_t, "filter_offset"),
	};

	clause.handler_end = clause.handler_start + STRUCT_FIELD(handler, layout, uint32_t, "len");
	clause.try_end = clause.kind >= CLAUSE_FINALLY
	                         ? clause.handler_start
	                         : clause.try_start + STRUCT_FIELD(region, region_layout, uint32_t, "len");
	if (clause.kind > CLAUSE_FAULT || clause.handler_end <= clause.handler_start)
		throw_new("System", "InvalidProgramException", "An exception block was not ended.");
	list_add(caught, class ? class : type_object(type_primitive(TYPE_OBJECT)));
	return clause;
}

/* Regions are listed as they begin, so the reverse order has inner ones first. */
static void read_clauses(struct generated *generated, struct array *regions)
{
	struct buffer clauses = {0};

	for (uint32_t index = length_of(regions); index--;) {
		struct type *layout = EMIT_TYPE("ILExceptionInfo");
		void *region = element_at(regions, index);
		struct array *handlers = STRUCT_FIELD(region, layout, struct array *, "handlers");
		for (uint32_t handler = 0; handler < length_of(handlers); handler++) {
			struct il_clause clause =
			        read_clause(region, element_at(handlers, handler), &generated->caught);
			put_bytes(&clauses, &clause, sizeof(clause));
		}
	}
	generated->body.clauses = generated->clauses = (struct il_clause *)clauses.bytes;
	generated->body.clause_count = (uint32_t)generated->caught.count;
}

struct generated read_generator(struct object *generator)
{
	struct array *locals = FIELD(generator, struct array *, "locals");
	uint32_t max_stack = FIELD(generator, uint32_t, "max_stack") + STACK_MARGIN;
	struct generated generated = {
	        .body = {.il = FIELD(generator, struct array *, "code")->data,
	                 .il_size = FIELD(generator, uint32_t, "code_len"),
	                 .max_stack = max_stack < UINT16_MAX ? (uint16_t)max_stack : UINT16_MAX,
	                 .local_count = length_of(locals)},
	        .locals = vector_new(CORLIB_TYPE("System", "Type"), length_of(locals)),
	};

	for (uint32_t index = 0; index < length_of(locals); index++)
		OBJECT_AT(generated.locals, index) = FIELD(OBJECT_AT(locals, index), struct object *, "type");
	read_clauses(&generated, FIELD(generator, struct array *, "ex_handlers"));
	return generated;
}
