/* Fields and methods. Each gets its struct when it is first asked for. */
#include "jitcore/types/loader.h"

static struct intern_set specialized;

static struct row_range member_rows(const struct type *type, enum column column)
{
	return image_list(&type->assembly->image, column,
	                  type_has_definition(type) ? token_row(type->token) : 0);
}

struct row_range type_field_rows(const struct type *type)
{
	return member_rows(type, TYPE_DEF_FIELDS);
}

struct row_range type_method_rows(const struct type *type)
{
	return member_rows(type, TYPE_DEF_METHODS);
}

struct name_search search_fields(const struct type *type, const char *name)
{
	return search_names(type->assembly, FIELD_DEF_NAME, type_field_rows(type), name);
}

struct name_search search_methods(const struct type *type, const char *name)
{
	return search_names(type->assembly, METHOD_DEF_NAME, type_method_rows(type), name);
}

unsigned type_field_count(const struct type *type)
{
	struct row_range rows = type_field_rows(type);

	return rows.end - rows.first;
}

static struct field *new_field(struct type *owner, unsigned index, struct error *error)
{
	const struct image *image = &owner->assembly->image;
	uint32_t row = type_field_rows(owner).first + index;
	struct scope scope;

	if (!scope_of_type(&scope, owner, error))
		return NULL;
	struct type *type = read_field_type(&scope, image_blob(image, FIELD_DEF_SIGNATURE, row), error);
	struct field *field = type ? types_alloc(sizeof(*field), error) : NULL;
	if (!field)
		return NULL;
	field->owner = owner;
	field->type = type;
	field->name = image_string(image, FIELD_DEF_NAME, row);
	field->token = make_token(TABLE_FIELD, row);
	field->attributes = (uint16_t)image_cell(image, FIELD_DEF_FLAGS, row);
	field->offset = owner->field_offsets ? owner->field_offsets[index] : 0;
	field->is_thread_static =
	        (field->attributes & (FIELD_ATTRIBUTE_STATIC | FIELD_ATTRIBUTE_LITERAL)) ==
	                FIELD_ATTRIBUTE_STATIC &&
	        image_find_attribute(image, field->token, "System", "ThreadStaticAttribute");
	return field;
}

struct field *type_field_at(struct type *type, unsigned index, struct error *error)
{
	unsigned count = type_field_count(type);

	if (index >= count)
		return bad_metadata(type->assembly, "field list of type", type->token, error);
	struct field *_Atomic *fields = LOAD_ACQUIRE(type->fields);
	struct field *field = fields ? LOAD_ACQUIRE(fields[index]) : NULL;
	if (field)
		return field;
	types_lock();
	if (!type->fields)
		STORE_RELEASE(type->fields, types_alloc(count * sizeof(*fields), error));
	fields = type->fields;
	if (fields && !fields[index])
		STORE_RELEASE(fields[index], new_field(type, index, error));
	types_unlock();
	return fields ? fields[index] : NULL;
}

struct field *type_find_field(struct type *type, const char *name)
{
	struct name_search search = search_fields(type, name);
	uint32_t row = next_with_name(&search);
	struct error ignored;

	return row ? type_field_at(type, row - search.rows.range.first, &ignored) : NULL;
}

bool field_is_thread_static(const struct field *field)
{
	return field->is_thread_static;
}

const void *field_initial_data(struct field *field, struct error *error)
{
	const struct image *image = &field->owner->assembly->image;
	uint32_t row = image_find(image, FIELD_RVA_FIELD, field->token);

	if (!type_lay_out(field->type, error))
		return NULL;
	struct blob bytes = image_at(image, image_cell(image, FIELD_RVA_RVA, row));
	const void *data = blob_take(&bytes, field->type->size);
	return row && !bytes.failed
	               ? data
	               : bad_metadata(field->owner->assembly, "data of field", field->token, error);
}

static struct method *new_definition(struct type *owner, uint32_t row, struct error *error)
{
	const struct image *image = &owner->assembly->image;
	struct blob signature = image_blob(image, METHOD_DEF_SIGNATURE, row);
	struct signature_head head = read_signature_head(&signature);
	uint16_t attributes = (uint16_t)image_cell(image, METHOD_DEF_FLAGS, row);
	bool is_static = attributes & METHOD_ATTRIBUTE_STATIC;

	if (signature.failed || head.generic_count >= MAX_TYPE_WEIGHT ||
	    is_static == !!(head.flags & SIGNATURE_HAS_THIS))
		return bad_metadata(owner->assembly, "signature of method", make_token(TABLE_METHOD, row),
		                    error);
	struct method *method = types_alloc(sizeof(*method), error);
	if (!method)
		return NULL;
	method->owner = owner;
	method->name = image_string(image, METHOD_DEF_NAME, row);
	method->token = make_token(TABLE_METHOD, row);
	method->attributes = attributes;
	method->impl_attributes = (uint16_t)image_cell(image, METHOD_DEF_IMPL_FLAGS, row);
	method->generic_parameter_count = (uint16_t)head.generic_count;
	method->is_vararg = (head.flags & SIGNATURE_CONVENTION) == SIGNATURE_VARARG;
	method->definition = method;
	return method;
}

struct method *method_from_row(struct type *owner, uint32_t row, struct error *error)
{
	uint32_t token = make_token(TABLE_METHOD, row);
	struct method *method = token_recall(owner->assembly, token);

	if (!method) {
		types_lock();
		method = token_recall(owner->assembly, token);
		if (!method)
			method = token_remember(owner->assembly, token,
			                        new_definition(owner->definition, row, error), error);
		types_unlock();
	}
	if (method && method->owner != owner->definition)
		return bad_metadata(owner->assembly, "method list of type", owner->token, error);
	return method ? method_specialize(method, owner, NULL, error) : NULL;
}

struct specialization {
	struct method *definition;
	struct type *owner;
	const struct type_list *arguments;
};

static bool specialization_matches(const void *entry, const void *opaque)
{
	const struct method *method = entry;
	const struct specialization *key = opaque;

	return method->definition == key->definition && method->owner == key->owner &&
	       method->arguments == key->arguments;
}

static struct method *new_specialization(const struct specialization *key, struct error *error)
{
	struct method *method = types_alloc(sizeof(*method), error);

	if (!method)
		return NULL;
	method->owner = key->owner;
	method->name = key->definition->name;
	method->token = key->definition->token;
	method->attributes = key->definition->attributes;
	method->impl_attributes = key->definition->impl_attributes;
	method->generic_parameter_count = key->definition->generic_parameter_count;
	method->is_vararg = key->definition->is_vararg;
	method->definition = key->definition;
	method->arguments = key->arguments;
	return method;
}

struct method *method_specialize(struct method *definition, struct type *owner,
                                 const struct type_list *arguments, struct error *error)
{
	struct specialization key = {definition, owner, arguments};

	if (owner == definition->owner && !arguments)
		return definition;
	if (arguments && (!arguments->count || arguments->count != definition->generic_parameter_count)) {
		error_set(error, ERROR_BAD_IMAGE, "%s does not take %u type arguments", definition->name,
		          arguments->count);
		return NULL;
	}
	uint32_t hash = hash_pointer(hash_pointer(hash_pointer(0, definition), owner), arguments);
	types_lock();
	struct method *method = intern_find(&specialized, hash, specialization_matches, &key);
	if (!method)
		method = intern_add(&specialized, hash, new_specialization(&key, error), error);
	types_unlock();
	return method;
}

const struct type_list *method_generic_arguments(struct method *method, struct error *error)
{
	if (method->arguments)
		return method->arguments;
	return method->generic_parameter_count
	               ? generic_parameters(method->owner->assembly, method->token, error)
	               : type_list_intern(NULL, 0, error);
}

unsigned type_method_count(const struct type *type)
{
	struct row_range rows = type_method_rows(type);

	return type_is_array(type) ? array_method_count(type) : rows.end - rows.first;
}

struct method *type_method_at(struct type *type, unsigned index, struct error *error)
{
	if (index >= type_method_count(type))
		return bad_metadata(type->assembly, "method list of type", type->token, error);
	return type_is_array(type) ? array_method_at(type, index, error)
	                           : method_from_row(type, type_method_rows(type).first + index, error);
}

struct method *type_find_method(struct type *type, const char *name, int parameter_count)
{
	const struct image *image = &type->assembly->image;
	struct name_search search = search_methods(type, name);
	struct error ignored;

	for (unsigned index = 0; type_is_array(type) && index < array_method_count(type); index++) {
		struct method *method = array_method_at(type, index, &ignored);
		if (method && strcmp(method->name, name) == 0 &&
		    (parameter_count < 0 || method->signature->count == parameter_count))
			return method;
	}
	for (uint32_t row; (row = next_with_name(&search));) {
		struct blob signature = image_blob(image, METHOD_DEF_SIGNATURE, row);
		if (parameter_count < 0 || read_signature_head(&signature).count == (uint32_t)parameter_count)
			return method_from_row(type, row, &ignored);
	}
	return NULL;
}

struct method *type_class_constructor(struct type *type)
{
	enum { MARKS = METHOD_ATTRIBUTE_STATIC | METHOD_ATTRIBUTE_RUNTIME_NAME };
	const struct image *image = &type->assembly->image;
	struct error ignored;

	if (type->definition->has_no_class_constructor)
		return NULL;
	struct name_search search = search_methods(type, ".cctor");
	for (uint32_t row; (row = next_with_name(&search));)
		if ((image_cell(image, METHOD_DEF_FLAGS, row) & MARKS) == MARKS)
			return method_from_row(type, row, &ignored);
	type->definition->has_no_class_constructor = true;
	return NULL;
}

const struct signature *method_signature(struct method *method, struct error *error)
{
	const struct signature *signature = LOAD_ACQUIRE(method->signature);
	struct scope scope;

	if (signature || !scope_of_method(&scope, method, error))
		return signature;
	signature = read_signature(
	        &scope, image_blob(&scope.assembly->image, METHOD_DEF_SIGNATURE, token_row(method->token)),
	        error);
	if (signature)
		STORE_RELEASE(method->signature, signature);
	return signature;
}

bool method_native_import(const struct method *method, struct native_import *import)
{
	const struct image *image = &method->owner->assembly->image;
	uint32_t row = image_find(image, IMPL_MAP_MEMBER, method->token);

	import->library = image_string(image, MODULE_REF_NAME, image_cell(image, IMPL_MAP_MODULE, row));
	import->name = image_string(image, IMPL_MAP_NAME, row);
	import->flags = (uint16_t)image_cell(image, IMPL_MAP_FLAGS, row);
	return row != 0;
}

uint32_t method_parameter_token(const struct method *method, unsigned sequence)
{
	const struct image *image = &method->owner->assembly->image;
	struct row_range rows = image_list(image, METHOD_DEF_PARAMS, token_row(method->token));
	uint32_t usual = rows.first + sequence - image_cell(image, PARAM_SEQUENCE, rows.first);

	if (usual >= rows.first && usual < rows.end && image_cell(image, PARAM_SEQUENCE, usual) == sequence)
		return make_token(TABLE_PARAM, usual);
	for (uint32_t row = rows.first; row < rows.end; row++)
		if (image_cell(image, PARAM_SEQUENCE, row) == sequence)
			return make_token(TABLE_PARAM, row);
	return 0;
}
