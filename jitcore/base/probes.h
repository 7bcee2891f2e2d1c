/*
 * USDT probes of the provider `pitchpipe`. Each has a semaphore, and costs a `nop` while nothing is
 * attached. Arguments are in registers. Suspensions do not overlap, and `id` numbers them from 1.
 */
#pragma once

#define PROBES(X)                                                                                            \
	/* (u64 id, int reason): on the thread that asks; the reason is 0 for a pitch, 1 for a collection */ \
	X(suspend_begin)                                                                                     \
	/* (u64 id, int tid): on the thread that asks, just before each signal */                            \
	X(thread_signalled)                                                                                  \
	/* (u64 id, void *pc, char *method): on the stopped thread; `method` is "" when none is known */     \
	X(thread_parked)                                                                                     \
	/* (u64 id): on the stopped thread. After a collection it may follow suspend_end. */                 \
	X(thread_released)                                                                                   \
	/* (u64 id): once for each suspension, on whichever thread was the last to answer */                 \
	X(suspend_stopped)                                                                                   \
	/* (u64 id, int tid, u64 pause_ns): on the thread that asked; `tid` is 0, or one that never answered \
	 */                                                                                                  \
	X(suspend_end)                                                                                       \
	/* (char *method, u32 il_bytes, u32 code_bytes, u64 nanoseconds) */                                  \
	X(method_compiled)                                                                                   \
	/* (char *method, u32 code_bytes) */                                                                 \
	X(method_pitched)

#define AS_DECLARATION(name) extern volatile unsigned short pitchpipe_##name##_semaphore;
PROBES(AS_DECLARATION)
#undef AS_DECLARATION

/* Whether a tracer wants the probe, so that its arguments are worth making. */
#define PROBE_IS_ATTACHED(name) __builtin_expect(pitchpipe_##name##_semaphore != 0, 0)

#ifdef HAVE_SYS_SDT_H
#define _SDT_HAS_SEMAPHORES 1
#define SDT_USE_VARIADIC 1
#define STAP_SDT_ARG_CONSTRAINT r
#include <sys/sdt.h>
#define PROBE(name, ...) STAP_PROBEV(pitchpipe, name, __VA_ARGS__)
#else
int probe_arguments(int none, ...);
#define PROBE(name, ...) ((void)sizeof(probe_arguments(0, __VA_ARGS__)))
#endif
