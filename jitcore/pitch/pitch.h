/*
 * Taking back the memory of code that is not in use. Any thread may call these, attached or not.
 * jitcore/code/events.h tells of code coming and going, and suspend_stats.h has the histograms.
 */
#pragma once

#include "jitcore/code/events.h"
#include "jitcore/runtime/suspend_stats.h"

#include <sys/types.h>

/* After code_init() and thread_init(). It starts a thread only when one is needed. */
bool pitch_init(struct error *error);

/* Ends automatic cycles, and waits for one that is running. */
void pitch_stop(void);

struct pitch_request {
	bool all;     /* everything on no stack; otherwise what is not called during the pitch-window */
	bool dry_run; /* only report */
};

struct pitch_report {
	uint64_t methods_pitched, bytes_pitched;
	uint64_t bytes_returned; /* whole pages given back to the kernel */
	uint64_t methods_kept;   /* the sum of the next three */
	uint64_t kept_on_stack, kept_recently_used, kept_too_small;
	uint64_t pause_ns;         /* the longest time that a thread was held */
	uint64_t suspension_ns;    /* the slowest thread's time to stop */
	uint64_t cycle_ns;         /* without the window */
	uint64_t live_bytes;       /* after the cycle */
	pid_t unresponsive_thread; /* if not 0, this thread did not answer and nothing was freed */
};

/* Runs a cycle on the calling thread. Requests queue. It can take the window plus the pitch-timeout. */
struct pitch_report pitch_cycle(struct pitch_request request);

/* 0 is no budget. Setting it returns the one before; code over the new one goes in the background. */
uint64_t pitch_budget(void);
uint64_t pitch_set_budget(uint64_t bytes);

struct pitch_counters {
	uint64_t live_bytes, resident_bytes, budget;
	uint64_t methods_pitched, bytes_pitched, methods_rejitted;
	uint64_t cycles, cycles_given_up, budget_yields;
};

/* It never waits for a cycle. */
struct pitch_counters pitch_counters(void);

enum method_state {
	METHOD_LIVE,
	METHOD_IDLE, /* not called since the last cycle */
	METHOD_PITCHED,
};

struct pitch_method {
	struct method *method; /* valid during the visit */
	enum tier tier;
	enum method_state state;
	uint32_t il_bytes, native_bytes, pitch_count;
	uint64_t compile_ticks; /* of the latest compilation */
};

/* Visits every method that has been compiled. Cycles wait meanwhile, so `visit` should not block. */
void pitch_list_methods(void (*visit)(const struct pitch_method *method, void *context), void *context);
