/*
 * The input is a method body: a struct header, a byte for each local, the clauses, then the IL. It takes the
 * signature and the tokens of a method in one of the test programs. It is compiled, and never run, by every
 * tier, from its first loops, and inlined into a caller. Each compilation succeeds or names what is invalid.
 */
#include "jitcore/compiler/import/il.h"
#include "jitcore/jitcore.h"
#include "jitcore/profile/profile.h"
#include "jitcore/runtime/jit/host.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/types/loader.h"
#include "tests/fuzz/fuzz.h"

#include <glob.h>

enum { MOST_METHODS = 2048, MOST_PROBES = 1024, MOST_LOOPS = 2, MOST_SEED_BYTES = 600 };
/* Added to a method's handle, it names a caller that only passes its arguments on. */
enum { CALLER = 1 };

struct header {
	uint16_t method;
	uint8_t local_count, clause_count;
	uint8_t profile; /* seeds the counts; 0 for no profile */
} __attribute__((packed));

struct packed_clause {
	uint8_t kind;
	uint16_t try_start, try_size, handler_start, handler_size;
	uint32_t token_or_filter;
} __attribute__((packed));

/* A local's byte picks among the method's own variables, or with LOCAL_IS_PRIMITIVE among the primitive
 * types. */
enum { LOCAL_INDEX = 0x3f, LOCAL_IS_PRIMITIVE = 0x40, LOCAL_IS_PINNED = 0x80 };

struct fuzz_host {
	struct compiler_host compiler;
	struct host real;
	struct method *method;
	struct header header;
	const uint8_t *locals;
	const struct packed_clause *clauses;
	struct span il;
	struct profile_entry probes[MOST_PROBES];
	uint32_t probe_count;
	low_address classes[4]; /* the last that the compiler asked about, to pass for receivers */
	unsigned class_count;
};

static struct method *methods[MOST_METHODS];
static unsigned method_count;
static struct arena scratch;
static struct error error;

static void *take(size_t size)
{
	void *memory = arena_take(&scratch, size);

	FUZZ_REQUIRE(memory);
	return memory;
}

static void replace_body(struct fuzz_host *host, struct body_answer *body)
{
	const struct type_info *own = body->variables.data;
	size_t own_count = body->variables.size / sizeof(*own);
	struct il_clause *clauses = take(host->header.clause_count * sizeof(*clauses));

	body->variables.size = (body->argument_count + host->header.local_count) * sizeof(*own);
	struct type_info *variables = take(body->variables.size), *local = variables + body->argument_count;
	body->variables.data = memcpy(variables, own, body->argument_count * sizeof(*own));
	for (const uint8_t *choice = host->locals; choice < host->locals + host->header.local_count;
	     choice++, local++) {
		unsigned index = *choice & LOCAL_INDEX;

		if (*choice & LOCAL_IS_PRIMITIVE || !own_count)
			FUZZ_REQUIRE(describe_type(
			        &host->real,
			        type_primitive(TYPE_VOID + index % (TYPE_STRING - TYPE_VOID + 1)), local));
		else
			*local = own[index % own_count];
		local->flags |= *choice & LOCAL_IS_PINNED ? TYPE_IS_PINNED : 0;
	}
	for (unsigned i = 0; i < host->header.clause_count; i++) {
		struct packed_clause from = host->clauses[i];

		clauses[i] = (struct il_clause){from.kind,
		                                from.try_start,
		                                from.try_start + from.try_size,
		                                from.handler_start,
		                                from.handler_start + from.handler_size,
		                                {from.token_or_filter}};
	}
	body->clauses = (struct span){clauses, host->header.clause_count * sizeof(*clauses)};
	body->il = host->il;
}

static void make_caller(const struct fuzz_host *host, struct body_answer *body)
{
	enum { LDARG_S = 0x0e, CALL = 0x28, RET = 0x2a };
	uint8_t *il = take(2 * body->argument_count + 6), *at = il;

	for (uint32_t i = 0; i < body->argument_count; i++)
		at = mempcpy(at, (uint8_t[]){LDARG_S, (uint8_t)i}, 2);
	*at++ = CALL;
	at = mempcpy(at, &host->method->token, 4);
	*at++ = RET;
	body->il = (struct span){il, (size_t)(at - il)};
	body->clauses.size = 0;
}

static void note_probe(struct fuzz_host *host, const struct question *question, struct probe_answer *answer)
{
	struct profile profile = {host->probes, host->probe_count, NULL};
	uint32_t index = profile_lower_bound(&profile, question->token, question->variant);

	answer->words = 1 << 20;
	if (host->probe_count == MOST_PROBES || profile_find(&profile, question->token, question->variant))
		return;
	memmove(host->probes + index + 1, host->probes + index,
	        (host->probe_count++ - index) * sizeof(*host->probes));
	host->probes[index] = (struct profile_entry){question->token, question->variant, 2, 0};
}

/* The counts need not add up, as those of racing threads or of another program's file do not. */
static void invent_profile(struct fuzz_host *host, struct profile_answer *answer)
{
	uint32_t *data = take(2 * host->probe_count * sizeof(*data));
	unsigned state = host->header.profile;

	for (uint32_t i = 0; i < host->probe_count; i++) {
		host->probes[i].place = 2 * i;
		data[2 * i] = rand_r(&state) % 4 ? UINT32_MAX >> rand_r(&state) % 32 : 0;
		data[2 * i + 1] = host->classes[rand_r(&state) % 4];
	}
	answer->schema = (struct span){host->probes, host->probe_count * sizeof(*host->probes)};
	answer->data = (struct span){data, 2 * host->probe_count * sizeof(*data)};
}

static handle ask(struct compiler_host *compiler, enum query query, const struct question *asked,
                  void *answer)
{
	struct fuzz_host *host = (struct fuzz_host *)compiler;
	struct question question = *asked;
	handle fuzzed = to_handle(host->method);

	question.subject &= ~(handle)CALLER;
	if (query == QUERY_probe)
		note_probe(host, &question, answer);
	if (query == QUERY_profile && asked->subject == fuzzed && host->header.profile)
		invent_profile(host, answer);
	if (query == QUERY_probe || query == QUERY_profile)
		return 0;

	handle failure = host->real.compiler.ask(&host->real.compiler, query, &question, answer);
	if (failure)
		return failure;
	if (query == QUERY_class)
		host->classes[host->class_count++ % 4] = ((struct class_answer *)answer)->vtable;
	if (query == QUERY_body && asked->subject == fuzzed)
		replace_body(host, answer);
	if (query == QUERY_body && asked->subject == fuzzed + CALLER)
		make_caller(host, answer);
	if (query == QUERY_call && asked->subject == fuzzed + CALLER) {
		struct call_answer *call = answer;

		call->inline_body = fuzzed;
		call->inline_size = 1;
		call->never_returns = false;
	}
	return 0;
}

static bool compiles(struct fuzz_host *host, handle method, enum tier tier, int32_t loop_offset)
{
	static const struct runtime_layout layout;
	struct compile_request request = {.method = method,
	                                  .tier = tier,
	                                  .loop_offset = loop_offset,
	                                  .leaves_long_loops = true,
	                                  .uses_profiles = true,
	                                  .counts_calls =
	                                          tier != TIER_OPTIMIZED && loop_offset == NO_IL_OFFSET};
	struct jit_timing timing = {0};
	struct code_image image;

	host_init(&host->real, &scratch, &timing, tier);
	bool is_compiled = compile_method(&request, &layout, &host->compiler, &scratch, &image, &error);
	if (is_compiled)
		FUZZ_REQUIRE(image.code_size && image.code_size < image.size);
	else
		FUZZ_REQUIRE(error.kind == ERROR_INVALID_PROGRAM && *error.message);
	arena_reset(&scratch);
	return is_compiled;
}

static void compile_loops(struct fuzz_host *host)
{
	for (uint32_t offset = 0, loops = 0; offset < host->il.size && loops < MOST_LOOPS;) {
		struct il_instruction il = il_decode(host->il.data, (uint32_t)host->il.size, offset);

		offset = il.next + (il.action == IL_switch ? 4 * (uint32_t)il.operand : 0);
		if (il.action < IL_jump || il.action > IL_branch || il.operand >= 0)
			continue;
		loops++;
		for (enum tier tier = TIER_INSTRUMENTED; tier <= TIER_OPTIMIZED; tier++)
			compiles(host, to_handle(host->method), tier, (int32_t)(il.next + il.operand));
	}
}

/* Returns whether the body is valid. */
static bool compile_every_way(const uint8_t *data, size_t size)
{
	static struct fuzz_host host = {.compiler.ask = ask};

	if (size < sizeof(host.header))
		return false;
	memcpy(&host.header, data, sizeof(host.header));
	size_t il_start = sizeof(host.header) + host.header.local_count +
	                  host.header.clause_count * sizeof(*host.clauses);
	if (size < il_start)
		return false;
	host.method = methods[host.header.method % method_count];
	host.locals = data + sizeof(host.header);
	host.clauses = (const struct packed_clause *)(host.locals + host.header.local_count);
	host.il = (struct span){data + il_start, size - il_start};
	host.probe_count = host.class_count = 0;
	memset(host.classes, 0, sizeof(host.classes));

	handle method = to_handle(host.method);
	bool is_valid = compiles(&host, method, TIER_BASELINE, NO_IL_OFFSET);
	FUZZ_REQUIRE(compiles(&host, method, TIER_INSTRUMENTED, NO_IL_OFFSET) == is_valid);
	compiles(&host, method, TIER_OPTIMIZED, NO_IL_OFFSET);
	if (is_valid)
		compile_loops(&host);
	/* Invalid IL is the callee's to report, when it is called. */
	FUZZ_REQUIRE(compiles(&host, method + CALLER, TIER_OPTIMIZED, NO_IL_OFFSET));
	return is_valid;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct thread_entry entry;

	FUZZ_REQUIRE(thread_enter(&entry, &error));
	compile_every_way(data, size);
	thread_leave(&entry);
	return 0;
}

static void add_method(struct method *method)
{
	uint8_t seed[MOST_SEED_BYTES], *at = seed;
	struct method_body body;

	if (method->generic_parameter_count || method->is_vararg ||
	    !method_read_body(method, &scratch, &body, &error))
		return;
	const struct signature *signature = method_signature(method, &error);
	unsigned arguments = signature->has_this + signature->count;
	if (arguments + body.local_count > LOCAL_INDEX ||
	    sizeof(struct header) + body.local_count + body.clause_count * sizeof(struct packed_clause) +
	                    body.il_size >
	            sizeof(seed))
		return;
	struct header header = {method_count, body.local_count, body.clause_count, method_count};
	at = mempcpy(at, &header, sizeof(header));
	for (unsigned i = 0; i < body.local_count; i++)
		*at++ = (uint8_t)(arguments + i);
	for (unsigned i = 0; i < body.clause_count; i++) {
		const struct il_clause *from = &body.clauses[i];
		struct packed_clause clause = {from->kind,
		                               from->try_start,
		                               from->try_end - from->try_start,
		                               from->handler_start,
		                               from->handler_end - from->handler_start,
		                               from->class_token};

		at = mempcpy(at, &clause, sizeof(clause));
	}
	at = mempcpy(at, body.il, body.il_size);
	FUZZ_REQUIRE(method_count < MOST_METHODS);
	methods[method_count++] = method;
	FUZZ_REQUIRE(compile_every_way(seed, (size_t)(at - seed)));
	fuzz_seed(seed, (size_t)(at - seed));
}

static void add_program(const char *path)
{
	struct assembly *assembly = assembly_load_file(path, &error);

	FUZZ_REQUIRE(assembly);
	for (uint32_t row = 1; row <= image_rows(&assembly->image, TABLE_TYPE_DEF); row++) {
		struct type *type = type_from_definition(assembly, row, &error);

		for (unsigned i = 0; !type->is_open && i < type_method_count(type); i++)
			add_method(type_method_at(type, i, &error));
	}
}

int fuzz_start(void)
{
	struct thread_entry entry;
	glob_t programs;

	FUZZ_REQUIRE(jitcore_start(NULL, &error) && thread_enter(&entry, &error));
	FUZZ_REQUIRE(glob(IL_PROGRAMS "/*.exe", 0, NULL, &programs) == 0);
	for (size_t i = 0; i < programs.gl_pathc; i++)
		add_program(programs.gl_pathv[i]);
	globfree(&programs);
	thread_leave(&entry);
	return 200;
}
