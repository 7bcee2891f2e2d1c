/* The runtime's answers to the compiler's queries. */
#pragma once

#include "jitcore/compiler/compiler.h"
#include "jitcore/runtime/jit_stats.h"
#include "jitcore/runtime/object.h"

/* For one compilation. */
struct host {
	struct compiler_host compiler;
	struct arena *scratch;
	struct jit_timing *timing;
	bool is_optimizing;
	struct error error;                    /* of the query that has just failed */
	const struct error *missing_assembly;  /* the first such failure */
	const struct error *unopened_assembly; /* the last */
};

void host_init(struct host *host, struct arena *scratch, struct jit_timing *timing, enum tier tier);

#define AS_PROTOTYPE(name, answer_type, spans)                                 \
	bool answer_##name(struct host *host, const struct question *question, \
	                   __typeof__(answer_type) *answer);
QUERIES(AS_PROTOTYPE)
#undef AS_PROTOTYPE

static inline void *from_handle(handle value)
{
	return (void *)(uintptr_t)value;
}

static inline handle to_handle(const void *pointer)
{
	return (uintptr_t)pointer;
}

/* These leave the cause of a failure in `host->error`. */
bool host_resolve_token(struct host *host, const struct question *question, unsigned kind,
                        struct token_target *target);
void *host_take(struct host *host, size_t size);
bool describe_type(struct host *host, struct type *type, struct type_info *info);
bool describe_types(struct host *host, struct type *const *types, unsigned count, struct type_info *infos);
/* Leaves the guard empty if the class constructor has run, or there is none. */
bool describe_guard(struct host *host, struct type *type, struct class_guard *guard);

/* Sets `intrinsic`, and `constant` if that needs one. */
void recognize_intrinsic(struct method *method, struct call_answer *answer);
