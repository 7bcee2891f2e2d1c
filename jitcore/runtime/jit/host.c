#include "jitcore/runtime/jit/host.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare_errors(const void *left, const void *right)
{
	const struct error *a = left, *b = right;

	return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->message, b->message);
}

/* Code refers to the errors that it throws, and may be compiled any number of times, so each is kept once. */
static const struct error *permanent_error(const struct error *error)
{
	static const struct error out_of_memory = {ERROR_OUT_OF_MEMORY, "The compiler ran out of memory."};
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static void *kept_errors;
	struct error *copy = error->kind == ERROR_OUT_OF_MEMORY ? NULL : malloc(sizeof(*copy));

	if (!copy)
		return &out_of_memory;
	*copy = *error;
	pthread_mutex_lock(&lock);
	struct error **node = tsearch(copy, &kept_errors, compare_errors);
	const struct error *kept = node ? *node : &out_of_memory;
	pthread_mutex_unlock(&lock);
	if (kept != copy)
		free(copy);
	return kept;
}

static bool dispatch_query(struct host *host, enum query query, const struct question *question, void *answer)
{
#define AS_CASE(name, answer_type, spans) \
	case QUERY_##name:                \
		return answer_##name(host, question, answer);
	switch (query) {
		QUERIES(AS_CASE)
	case QUERY_COUNT:
		break;
	}
#undef AS_CASE
	__builtin_unreachable();
}

static handle ask(struct compiler_host *compiler, enum query query, const struct question *question,
                  void *answer)
{
	struct host *host = (struct host *)compiler;
	const struct error *failure = NULL;

	jit_stats_query_begin(host->timing);
	if (!dispatch_query(host, query, question, answer)) {
		failure = permanent_error(&host->error);
		error_shortages += failure->kind == ERROR_OUT_OF_MEMORY;
		if (failure->kind == ERROR_FILE_NOT_FOUND && !host->missing_assembly)
			host->missing_assembly = failure;
		if (failure->kind == ERROR_FILE_LOAD)
			host->unopened_assembly = failure;
	}
	jit_stats_query_end(host->timing);
	return to_handle(failure);
}

void host_init(struct host *host, struct arena *scratch, struct jit_timing *timing, enum tier tier)
{
	host->compiler = (struct compiler_host){.ask = ask};
	host->scratch = scratch;
	host->timing = timing;
	host->is_optimizing = tier == TIER_OPTIMIZED;
	host->missing_assembly = host->unopened_assembly = NULL;
}

bool host_resolve_token(struct host *host, const struct question *question, unsigned kind,
                        struct token_target *target)
{
	if (!method_resolve_token(from_handle(question->subject), question->token, target, &host->error))
		return false;
	return target->kind == kind ||
	       error_set(&host->error, ERROR_BAD_IMAGE,
	                 "The token 0x%08x is of the wrong kind for its instruction.", question->token);
}

void *host_take(struct host *host, size_t size)
{
	void *memory = arena_take(host->scratch, size);

	if (!memory)
		error_set(&host->error, ERROR_OUT_OF_MEMORY, "The compiler ran out of memory.");
	return memory;
}
