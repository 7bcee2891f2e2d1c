#include "jitcore/runtime/jit/host.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Code refers to the errors that it throws, and may be compiled any number of times, so each is kept once. */
static const struct error *permanent_error(const struct error *error)
{
	static const struct error out_of_memory = {ERROR_OUT_OF_MEMORY, "The compiler ran out of memory."};
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct kept_error {
		struct error error;
		struct kept_error *next;
	} * kept_errors;
	struct kept_error *kept;

	pthread_mutex_lock(&lock);
	for (kept = kept_errors; kept; kept = kept->next)
		if (kept->error.kind == error->kind && !strcmp(kept->error.message, error->message))
			break;
	if (!kept && (kept = malloc(sizeof(*kept)))) {
		*kept = (struct kept_error){*error, kept_errors};
		kept_errors = kept;
	}
	pthread_mutex_unlock(&lock);
	return kept ? &kept->error : &out_of_memory;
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
		if (failure->kind == ERROR_FILE_NOT_FOUND && !host->missing_assembly)
			host->missing_assembly = failure;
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
	host->missing_assembly = NULL;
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
