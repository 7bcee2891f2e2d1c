/* Arguments and locals. */
#include "jitcore/compiler/import/importer.h"

static vreg new_variable_vreg(struct importer *im, enum ir_type type, uint32_t mentions)
{
	vreg created = unit_new_vreg(im->unit, type);

	im->unit->vregs[created].is_variable = true;
	im->unit->vregs[created].mentions = mentions;
	return created;
}

void give_home(struct importer *im, struct variable *variable)
{
	enum ir_type type = ir_type_of(variable->type.repr);

	if (variable->is_in_memory) {
		variable->home = new_temporary(im, variable->type.size);
		/* The optimizer removes no store to a slot that escapes. */
		im->unit->slots[variable->home.slot].escapes = variable->is_exposed;
	} else
		variable->home = described(vreg_value(type, new_variable_vreg(im, type, variable->mentions)),
		                           &variable->type);
}

struct value read_variable(struct importer *im, const struct variable *variable)
{
	return variable->is_in_memory ? load_typed(im, variable->home, &variable->type) : variable->home;
}

void write_variable(struct importer *im, struct variable *variable, struct value value)
{
	struct frame *frame = im->frame;

	if (variable->is_in_memory) {
		store_typed(im, variable->home, &variable->type, value);
		return;
	}
	value = coerce(im, value, variable->type.repr);
	unit_spend(im->unit, frame->depth);
	for (uint32_t i = 0; i < frame->depth; i++)
		if (frame->stack[i].base == variable->home.base)
			frame->stack[i] = snapshot(im, frame->stack[i]);
	assign(im, variable->home.base, &value);
}

struct value incoming_pointer(struct importer *im, uint32_t mentions)
{
	struct value pointer = vreg_value(IR_POINTER, new_variable_vreg(im, IR_POINTER, mentions));

	pointer.flags = VALUE_IS_ACCESSIBLE;
	return pointer;
}

vreg receive_argument(struct importer *im, struct variable *variable)
{
	enum ir_type type = ir_type_of(variable->type.repr);

	if (type == IR_STRUCT) {
		variable->home = incoming_pointer(im, variable->mentions);
		/* The caller's copy is ours, but the optimizer can put only a slot's fields in registers. */
		if (!im->unit->is_optimizing || !variable->mentions)
			return variable->home.base;
		struct value incoming = struct_at(variable->home, &variable->type);
		give_home(im, variable);
		write_variable(im, variable, incoming);
		return incoming.base;
	}
	give_home(im, variable);
	if (!variable->is_in_memory)
		return variable->home.base;
	vreg incoming = new_variable_vreg(im, type, 1);
	write_variable(im, variable, vreg_value(type, incoming));
	return incoming;
}

void define_parameters(struct importer *im)
{
	struct frame *frame = im->frame;
	bool has_hidden_result = frame->body.result.repr == REPR_STRUCT;
	struct vreg_list *list = unit_new_list(im->unit, frame->body.argument_count + has_hidden_result);

	emit(im, IR_PARAMETERS, IR_VOID)->list = list;
	if (has_hidden_result) {
		frame->result_address = incoming_pointer(im, 1);
		list->items[frame->body.has_this] = frame->result_address.base;
	}
	for (uint32_t i = 0; i < frame->body.argument_count; i++)
		list->items[i + (has_hidden_result && i >= frame->body.has_this)] =
		        receive_argument(im, &frame->variables[i]);
}

/* Locals are zeroed whatever the method asks, since stale bits would keep dead objects and code alive. */
void define_locals(struct importer *im)
{
	struct frame *frame = im->frame;

	for (uint32_t i = frame->body.argument_count; i < frame->variable_count; i++) {
		struct variable *local = &frame->variables[i];

		if (!local->mentions)
			continue;
		give_home(im, local);
		if (local->is_written_first)
			continue;
		if (local->is_in_memory)
			clear_typed(im, local->home, &local->type);
		else
			write_variable(im, local, constant_value(local->home.type, 0));
	}
}

static struct variable *variable_of(struct importer *im, const struct il_instruction *il)
{
	return &im->frame->variables[il->operand +
	                             (il->parameter == VARIABLE_LOCAL ? im->frame->body.argument_count : 0)];
}

void import_load_variable(struct importer *im, const struct il_instruction *il)
{
	push(im, read_variable(im, variable_of(im, il)));
}

void import_store_variable(struct importer *im, const struct il_instruction *il)
{
	write_variable(im, variable_of(im, il), pop(im));
}

void import_variable_address(struct importer *im, const struct il_instruction *il)
{
	push(im, variable_of(im, il)->home);
}

/* The runtime describes the list as a last argument. */
void import_argument_list(struct importer *im, const struct il_instruction *il)
{
	(void)il;
	push(im, read_variable(im, &im->frame->variables[im->frame->body.argument_count - 1]));
}
