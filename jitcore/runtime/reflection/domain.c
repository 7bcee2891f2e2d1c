/* The one AppDomain: its settings and data, and loading assemblies into it. */
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/reflection/internal.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* Their addresses are keys for keep_object(). */
static const char setup_key, context_key, guid_key, data_key;

static const char *program_path(void)
{
	const struct assembly *program = runtime_entry_assembly();

	return program ? program->path : "";
}

static size_t directory_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (size_t)(slash + 1 - path) : 0;
}

static struct string *get_friendly_name(void)
{
	const char *path = program_path();

	return string_from_utf8(*path ? path + directory_length(path) : "DefaultDomain");
}

static struct object *get_setup(void)
{
	struct object *setup = kept_object(&setup_key, runtime_entry_assembly());
	const char *path = program_path();
	char configuration[PATH_MAX + sizeof(".config")];

	if (setup)
		return setup;
	setup = object_new(CORLIB_TYPE("System", "AppDomainSetup"));
	if (*path) {
		snprintf(configuration, sizeof(configuration), "%s.config", path);
		FIELD(setup, struct string *, "application_base") =
		        string_from_utf8_sized(path, directory_length(path));
		FIELD(setup, struct string *, "configuration_file") = string_from_utf8(configuration);
	}
	return keep_object(&setup_key, runtime_entry_assembly(), setup);
}

static struct object **data_slot(struct string *name)
{
	if (!name)
		throw_argument_null("name");
	const struct string *key = string_intern(name);
	struct object *cell = kept_object(&data_key, key);
	if (!cell)
		cell = keep_object(&data_key, key, &vector_new(type_primitive(TYPE_OBJECT), 1)->header);
	return &ARRAY_AT((struct array *)cell, struct object *, 0);
}

static struct object *get_data(struct object *self, struct string *name)
{
	struct object *value = *data_slot(name), *setup = get_setup();
	const char *key = string_to_utf8(name);

	(void)self;
	if (!value && strcmp(key, "APPBASE") == 0)
		return FIELD(setup, struct object *, "application_base");
	if (!value && strcmp(key, "APP_CONFIG_FILE") == 0)
		return FIELD(setup, struct object *, "configuration_file");
	return value;
}

static void set_data(struct object *self, struct string *name, struct object *value)
{
	(void)self;
	*data_slot(name) = value;
}

static struct object *get_context(void)
{
	struct object *context = kept_object(&context_key, NULL);

	return context ? context
	               : keep_object(&context_key, NULL,
	                             object_new(CORLIB_TYPE("System.Runtime.Remoting.Contexts", "Context")));
}

static struct object *get_process_guid(struct object *proposal)
{
	return keep_object(&guid_key, NULL, proposal);
}

static void refuse_domains(void)
{
	throw_new("System", "PlatformNotSupportedException",
	          "This runtime has one AppDomain, and it cannot be unloaded.");
}

static struct array *get_assemblies(struct object *self, bool reflection_only)
{
	struct pointer_list objects = {0};

	(void)self;
	for (struct assembly *assembly = assembly_corlib(); assembly && !reflection_only;
	     assembly = assembly->next)
		list_add(&objects, assembly_object(assembly));
	return list_to_vector(&objects, REFLECTION_TYPE("Assembly"));
}

/* Raises AssemblyLoad for the assemblies that have come since there were `count`. */
static void announce_since(unsigned count)
{
	struct object *domain = runtime_domain();

	for (; FIELD(domain, struct object *, "AssemblyLoad") && count < assembly_count(); count++)
		INVOKE(CORLIB_METHOD("System", "AppDomain", "DoAssemblyLoad"), domain,
		       assembly_object(assembly_at(count)));
}

static struct assembly *ask_handlers(struct string *full_name, struct assembly *requester)
{
	struct object *domain = runtime_domain(), *answer = NULL;

	if (FIELD(domain, struct object *, "AssemblyResolve"))
		answer = INVOKE(CORLIB_METHOD("System", "AppDomain", "DoAssemblyResolve"), domain, full_name,
		                assembly_object(requester), NULL);
	return answer ? assembly_of_object(answer) : NULL;
}

bool assembly_resolve_missing(const struct error *error)
{
	struct assembly *referrer;
	uint32_t row;

	if (!assembly_take_missing_reference(&referrer, &row) || error->kind != ERROR_FILE_NOT_FOUND)
		return false;
	struct assembly *found = ask_handlers(assembly_full_name(&referrer->image, row), referrer);
	return found && MUST(token_remember(referrer, make_token(TABLE_ASSEMBLY_REF, row), found, &error_));
}

struct assembly *domain_resolve_type(const char *name)
{
	struct object *domain = runtime_domain(), *answer = NULL;

	if (FIELD(domain, struct object *, "TypeResolve"))
		answer = INVOKE(CORLIB_METHOD("System", "AppDomain", "DoTypeResolve"), domain,
		                string_from_utf8(name));
	return answer ? assembly_of_object(answer) : NULL;
}

/* It lies in a folder named after its culture, beside the assembly that it serves. */
static struct assembly *load_satellite(const struct native_assembly_name *name,
                                       const struct assembly *requester, struct error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s%s/%s.dll", (int)directory_length(requester->path), requester->path,
	         name->culture, name->name);
	return assembly_load_file(path, error);
}

static struct assembly *load_parsed(const struct native_assembly_name *name, struct assembly *requester,
                                    struct error *error)
{
	if (name->culture && *name->culture)
		return load_satellite(name, requester, error);
	struct assembly *found = assembly_load_version(name->name, name->version, requester, error);
	for (struct assembly *built = assembly_corlib(); built && !found; built = built->next)
		if (built->whole && strcmp(built->name, name->name) == 0)
			found = built;
	return found;
}

struct assembly *domain_load(const char *full_name, struct assembly *requester)
{
	struct native_assembly_name name;
	bool has_version, has_token;
	unsigned count = assembly_count();
	struct error error = {.kind = ERROR_FILE_NOT_FOUND};
	struct assembly *assembly = parse_assembly_name(full_name, &name, &has_version, &has_token)
	                                    ? load_parsed(&name, requester, &error)
	                                    : NULL;

	if (!assembly && error.kind != ERROR_FILE_NOT_FOUND)
		throw_error(&error);
	announce_since(count);
	return assembly ? assembly : ask_handlers(string_from_utf8(full_name), requester);
}

static struct object *load_partial_name(struct string *name)
{
	return assembly_object(domain_load(string_to_utf8(name), calling_assembly()));
}

static struct object *load_name(struct object *self, struct string *name)
{
	(void)self;
	return load_partial_name(name);
}

static struct object *load_bytes(struct object *self, struct array *bytes)
{
	unsigned count = assembly_count();
	struct object *assembly =
	        assembly_object(MUST(assembly_load_bytes(bytes->data, bytes->length, &error_)));

	(void)self;
	announce_since(count);
	return assembly;
}

static struct object *load_file(struct string *path_string)
{
	const char *path = string_to_utf8(path_string);
	unsigned count = assembly_count();

	if (!path)
		throw_argument_null("assemblyFile");
	if (strncmp(path, "file://", strlen("file://")) == 0)
		path += strlen("file://");
	struct object *assembly = assembly_object(MUST(assembly_load_file(path, &error_)));
	announce_since(count);
	return assembly;
}

/* Another copy of an assembly that is loaded stands for that one, so that their types are the same. */
static struct object *load_from(struct string *path)
{
	struct assembly *assembly = assembly_of_object(load_file(path)),
	                *first = assembly_find_loaded(assembly->name);
	bool is_copy = first && strcmp(string_to_utf8(assembly_full_name(&first->image, 0)),
	                               string_to_utf8(assembly_full_name(&assembly->image, 0))) == 0;

	return assembly_object(is_copy ? first : assembly);
}

static int32_t execute(struct object *self, struct object *assembly, struct array *arguments)
{
	struct method *entry = MUST(assembly_entry_point(assembly_of_object(assembly), &error_));
	const struct signature *signature = MUST_RESOLVE(method_signature(entry, &error_));
	struct object *argument =
	        &(arguments ? arguments : vector_new(type_primitive(TYPE_STRING), 0))->header;

	(void)self;
	if (signature->has_this || signature->count > 1)
		throw_new("System", "MissingMethodException",
		          "The entry point of %s has the wrong signature.", entry->owner->assembly->name);
	struct object *result = invoke_boxed(entry, NULL, &argument);
	return result && signature->result->repr == REPR_I32 ? *(int32_t *)object_data(result) : 0;
}

static void report_unhandled(struct object *self, struct object *exception)
{
	(void)self;
	runtime_report_unhandled(exception);
}

const struct icall reflection_domain_icalls[] = {
        ICALL_TYPE("System.AppDomain"),
        ICALL("DoUnhandledException", report_unhandled),
        ICALL("ExecuteAssembly", execute),
        ICALL("GetAssemblies", get_assemblies),
        ICALL("GetData", get_data),
        ICALL("InternalGetContext", get_context),
        ICALL("InternalGetDefaultContext", get_context),
        ICALL("InternalGetProcessGuid", get_process_guid),
        ICALL("InternalIsFinalizingForUnload", answer_zero),
        ICALL("InternalPopDomainRef", do_nothing),
        ICALL("InternalPushDomainRef", do_nothing),
        ICALL("InternalPushDomainRefByID", do_nothing),
        ICALL("InternalSetContext", get_context),
        ICALL("InternalSetDomain", runtime_domain),
        ICALL("InternalSetDomainByID", runtime_domain),
        ICALL("InternalUnload", refuse_domains),
        ICALL("LoadAssembly", load_name),
        ICALL("LoadAssemblyRaw", load_bytes),
        ICALL("SetData", set_data),
        ICALL("createDomain", refuse_domains),
        ICALL("getCurDomain", runtime_domain),
        ICALL("getFriendlyName", get_friendly_name),
        ICALL("getRootDomain", runtime_domain),
        ICALL("getSetup", get_setup),
        ICALL_TYPE("System.Reflection.Assembly"),
        ICALL("LoadFile_internal", load_file),
        ICALL("LoadFrom", load_from),
        ICALL("load_with_partial_name", load_partial_name),
        ICALL_END,
};
