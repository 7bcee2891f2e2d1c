/* The counter catalogue: one row gives a counter its names, unit, kind and help in every output. */
#ifndef PROTO_COUNTERS_H
#define PROTO_COUNTERS_H

#include <stdbool.h>

/*
 * X(id, name, Prometheus name, OpenTelemetry name or "", generation or "", unit, kind, title, help)
 *
 * Values are in the row's unit everywhere but in Prometheus and OpenTelemetry, which take base units.
 * Rows that differ only in their generation are one family, and stand together.
 */
#define COUNTERS(X)                                                                                          \
	X(IL_BYTES_JITTED, "il-bytes-jitted", "dotnet_jit_compiled_il_size_bytes_total",                     \
	  "dotnet.jit.compiled_il.size", "", BYTES, TOTAL, "IL Bytes Jitted",                                \
	  "IL of the methods compiled, inlined bodies left out")                                             \
	X(METHODS_JITTED, "methods-jitted-count", "dotnet_jit_compiled_methods_total",                       \
	  "dotnet.jit.compiled_methods", "", COUNT, TOTAL, "Number of Methods Jitted",                       \
	  "Finished compilations, repeats included")                                                         \
	X(TIME_IN_JIT, "time-in-jit", "dotnet_jit_compilation_time_seconds_total",                           \
	  "dotnet.jit.compilation.time", "", MILLISECONDS, INCREMENT, "Time spent in JIT",                   \
	  "Time spent compiling")                                                                            \
	X(TIME_IN_JIT_QUERIES, "time-in-jit-queries", "pitchpipe_jit_query_time_seconds_total", "", "",      \
	  MILLISECONDS, INCREMENT, "Time spent in JIT queries",                                              \
	  "The part of compile time in which the runtime answered the compiler")                             \
	X(NATIVE_BYTES_JITTED, "native-bytes-jitted", "pitchpipe_jit_native_bytes_total", "", "", BYTES,     \
	  TOTAL, "Native Bytes Jitted", "Machine code made")                                                 \
	X(CODE_BYTES_LIVE, "code-bytes-live", "pitchpipe_code_live_bytes", "", "", BYTES, GAUGE,             \
	  "Live Code Size", "Machine code held now")                                                         \
	X(CODE_BYTES_RESIDENT, "code-bytes-resident", "pitchpipe_code_resident_bytes", "", "", BYTES, GAUGE, \
	  "Resident Code Size", "Pages that the code heaps hold now")                                        \
	X(CODE_BUDGET, "code-budget", "pitchpipe_code_budget_bytes", "", "", BYTES, GAUGE, "Code Budget",    \
	  "Live code above which a pitch cycle starts; 0 for none")                                          \
	X(METHODS_PITCHED, "methods-pitched-count", "pitchpipe_pitched_methods_total", "", "", COUNT, TOTAL, \
	  "Number of Methods Pitched", "Method bodies freed")                                                \
	X(CODE_BYTES_PITCHED, "code-bytes-pitched", "pitchpipe_pitched_bytes_total", "", "", BYTES, TOTAL,   \
	  "Code Bytes Pitched", "Machine code freed")                                                        \
	X(METHODS_REJITTED, "methods-rejitted-count", "pitchpipe_rejitted_methods_total", "", "", COUNT,     \
	  TOTAL, "Number of Methods Rejitted", "Methods compiled again after a pitch")                       \
	X(PITCH_CYCLES, "pitch-cycles-count", "pitchpipe_pitch_cycles_total", "", "", COUNT, TOTAL,          \
	  "Number of Pitch Cycles", "Pitch cycles run")                                                      \
	X(PITCH_CYCLES_GIVEN_UP, "pitch-cycles-given-up-count", "pitchpipe_pitch_cycles_given_up_total", "", \
	  "", COUNT, TOTAL, "Number of Pitch Cycles Given Up",                                               \
	  "Pitch cycles that ended because a thread did not answer")                                         \
	X(BUDGET_YIELDS, "budget-yields-count", "pitchpipe_budget_yields_total", "", "", COUNT, TOTAL,       \
	  "Number of Budget Yields", "Times that the code budget gave way to the cap on recompiling")        \
	X(PROFILES_USED, "profiles-used-count", "pitchpipe_profiles_used_total", "", "", COUNT, TOTAL,       \
	  "Number of Saved Profiles Used",                                                                   \
	  "Methods met that have a profile in the file that the run started from")                           \
	X(PROFILES_STALE, "profiles-stale-count", "pitchpipe_profiles_stale_total", "", "", COUNT, TOTAL,    \
	  "Number of Stale Profiles", "Saved profiles dropped because the IL of their method has changed")   \
	X(EVENTS_LOST, "events-lost-count", "pitchpipe_lost_events_total", "", "", COUNT, TOTAL,             \
	  "Number of Events Lost", "Samples and events dropped because a reader was slow")                   \
	X(REQUESTS_REFUSED, "requests-refused-count", "pitchpipe_agent_refused_requests_total", "", "",      \
	  COUNT, TOTAL, "Number of Requests Refused",                                                        \
	  "Requests that the agent refused as malformed, or at a limit")                                     \
	X(CLIENTS_DROPPED, "clients-dropped-count", "pitchpipe_agent_dropped_clients_total", "", "", COUNT,  \
	  TOTAL, "Number of Clients Dropped", "Idle or slow clients that the agent hung up on")              \
	X(METER_LIMITS, "meter-limits-count", "pitchpipe_meter_limits_reached_total", "", "", COUNT, TOTAL,  \
	  "Number of Meter Limits Reached", "Times that a runtime began to drop time series or histograms")  \
	X(CODE_MAPPINGS, "code-mappings-count", "pitchpipe_code_mappings", "", "", COUNT, GAUGE,             \
	  "Number of Code Mappings", "Executable mappings that a stock runtime has made for its JIT")        \
	X(CODE_BYTES_MAPPED, "code-bytes-mapped", "pitchpipe_code_mapped_bytes", "", "", BYTES, GAUGE,       \
	  "Mapped Code Size", "Size of the executable mappings that a stock runtime has made for its JIT")   \
	X(GEN0_GC_COUNT, "gen-0-gc-count", "dotnet_gc_collections_total", "dotnet.gc.collections", "gen0",   \
	  COUNT, INCREMENT, "Gen 0 GC Count", "Garbage collections, by the oldest generation collected")     \
	X(GEN1_GC_COUNT, "gen-1-gc-count", "dotnet_gc_collections_total", "dotnet.gc.collections", "gen1",   \
	  COUNT, INCREMENT, "Gen 1 GC Count", "Garbage collections, by the oldest generation collected")     \
	X(GEN2_GC_COUNT, "gen-2-gc-count", "dotnet_gc_collections_total", "dotnet.gc.collections", "gen2",   \
	  COUNT, INCREMENT, "Gen 2 GC Count", "Garbage collections, by the oldest generation collected")     \
	X(GEN0_SIZE, "gen-0-size", "dotnet_gc_last_collection_heap_size_bytes",                              \
	  "dotnet.gc.last_collection.heap.size", "gen0", BYTES, GAUGE, "Gen 0 Size",                         \
	  "Size of the managed heap after the last collection")                                              \
	X(GEN1_SIZE, "gen-1-size", "dotnet_gc_last_collection_heap_size_bytes",                              \
	  "dotnet.gc.last_collection.heap.size", "gen1", BYTES, GAUGE, "Gen 1 Size",                         \
	  "Size of the managed heap after the last collection")                                              \
	X(GEN2_SIZE, "gen-2-size", "dotnet_gc_last_collection_heap_size_bytes",                              \
	  "dotnet.gc.last_collection.heap.size", "gen2", BYTES, GAUGE, "Gen 2 Size",                         \
	  "Size of the managed heap after the last collection")                                              \
	X(LOH_SIZE, "loh-size", "dotnet_gc_last_collection_heap_size_bytes",                                 \
	  "dotnet.gc.last_collection.heap.size", "loh", BYTES, GAUGE, "LOH Size",                            \
	  "Size of the managed heap after the last collection")                                              \
	X(POH_SIZE, "poh-size", "dotnet_gc_last_collection_heap_size_bytes",                                 \
	  "dotnet.gc.last_collection.heap.size", "poh", BYTES, GAUGE, "POH (Pinned Object Heap) Size",       \
	  "Size of the managed heap after the last collection")                                              \
	X(GC_HEAP_SIZE, "gc-heap-size", "pitchpipe_gc_heap_bytes", "", "", MEGABYTES, GAUGE, "GC Heap Size", \
	  "Managed memory in use now")                                                                       \
	X(GC_COMMITTED, "gc-committed", "dotnet_gc_last_collection_memory_committed_size_bytes",             \
	  "dotnet.gc.last_collection.memory.committed_size", "", MEGABYTES, GAUGE, "GC Committed Bytes",     \
	  "Memory that the collector has committed")                                                         \
	X(GC_PAUSE_TIME, "total-pause-time-by-gc", "dotnet_gc_pause_time_seconds_total",                     \
	  "dotnet.gc.pause.time", "", MILLISECONDS, INCREMENT, "Time paused by GC",                          \
	  "Time paused for garbage collection")                                                              \
	X(ALLOCATED_BYTES, "alloc-rate", "dotnet_gc_heap_allocated_bytes_total",                             \
	  "dotnet.gc.heap.total_allocated", "", BYTES, INCREMENT, "Allocation Rate",                         \
	  "Managed memory allocated")                                                                        \
	X(WORKING_SET, "working-set", "dotnet_process_memory_working_set_bytes",                             \
	  "dotnet.process.memory.working_set", "", MEGABYTES, GAUGE, "Working Set",                          \
	  "Resident memory of the process")                                                                  \
	X(CPU_TIME, "cpu-time", "dotnet_process_cpu_time_seconds_total", "dotnet.process.cpu.time", "",      \
	  SECONDS, INCREMENT, "CPU Time", "Processor time that the process has used")                        \
	X(THREADPOOL_THREADS, "threadpool-thread-count", "dotnet_thread_pool_thread_count",                  \
	  "dotnet.thread_pool.thread.count", "", COUNT, GAUGE, "ThreadPool Thread Count",                    \
	  "Threads in the pool")                                                                             \
	X(THREADPOOL_QUEUE, "threadpool-queue-length", "dotnet_thread_pool_queue_length",                    \
	  "dotnet.thread_pool.queue.length", "", COUNT, GAUGE, "ThreadPool Queue Length",                    \
	  "Work items that wait for the pool")                                                               \
	X(THREADPOOL_COMPLETED, "threadpool-completed-items-count",                                          \
	  "dotnet_thread_pool_work_item_count_total", "dotnet.thread_pool.work_item.count", "", COUNT,       \
	  INCREMENT, "ThreadPool Completed Work Item Count", "Work items that the pool has finished")        \
	X(EXCEPTIONS, "exception-count", "dotnet_exceptions_total", "dotnet.exceptions", "", COUNT,          \
	  INCREMENT, "Exception Count", "Managed exceptions thrown")                                         \
	X(LOCK_CONTENTIONS, "monitor-lock-contention-count", "dotnet_monitor_lock_contentions_total",        \
	  "dotnet.monitor.lock_contentions", "", COUNT, INCREMENT, "Monitor Lock Contention Count",          \
	  "Times that a thread waited for a monitor")                                                        \
	X(ASSEMBLIES, "assembly-count", "dotnet_assembly_count", "dotnet.assembly.count", "", COUNT, GAUGE,  \
	  "Number of Assemblies Loaded", "Assemblies loaded now")                                            \
	X(ACTIVE_TIMERS, "active-timer-count", "dotnet_timer_count", "dotnet.timer.count", "", COUNT, GAUGE, \
	  "Number of Active Timers", "Timers that are due to fire")

#define COUNTER_AS_ID(id, ...) COUNTER_##id,
/* Not stable between releases: the wire and files use names. */
enum counter_id { COUNTERS(COUNTER_AS_ID) COUNTER_COUNT };
#undef COUNTER_AS_ID

/* The attribute that holds a row's generation. */
#define COUNTER_GENERATION_ATTRIBUTE "gc.heap.generation"

enum counter_unit { UNIT_COUNT, UNIT_BYTES, UNIT_MEGABYTES, UNIT_MILLISECONDS, UNIT_SECONDS, UNIT_PERCENT };

enum counter_kind {
	KIND_GAUGE,     /* may fall */
	KIND_TOTAL,     /* a running total */
	KIND_INCREMENT, /* a running total too, but .NET's EventCounter gives its change in each interval */
};

struct counter_info {
	const char *name;
	const char *prometheus;
	const char *otel;
	const char *generation;
	enum counter_unit unit;
	enum counter_kind kind;
	const char *title;
	const char *help;
};

struct counter_unit_info {
	const char *symbol; /* as .NET displays it; "" for a count */
	double to_base;     /* the factor that gives bytes, seconds or a ratio */
};

extern const struct counter_info counter_catalogue[COUNTER_COUNT];
extern const struct counter_unit_info counter_units[UNIT_PERCENT + 1];

/* COUNTER_COUNT when no row has that name. */
enum counter_id counter_find(const char *name);
/* `value`, which is in the row's unit, in bytes or seconds. */
double counter_to_base(enum counter_id id, double value);

static inline bool counter_is_total(enum counter_id id)
{
	return counter_catalogue[id].kind != KIND_GAUGE;
}

/* X(id, name, Prometheus name, help). Histograms are in seconds, with the label `reason`. */
#define HISTOGRAMS(X)                                                                                    \
	X(SUSPENSION, "suspension", "pitchpipe_suspension_seconds", "The slowest thread's time to stop") \
	X(PAUSE, "pause", "pitchpipe_pause_seconds", "The longest time that a thread was held")          \
	X(EBPF_SUSPENSION, "ebpf-suspension", "pitchpipe_ebpf_suspension_seconds",                       \
	  "The slowest thread's time to stop, as eBPF has seen it")                                      \
	X(EBPF_PAUSE, "ebpf-pause", "pitchpipe_ebpf_pause_seconds",                                      \
	  "The longest time that a thread was held, in the suspensions that eBPF has seen")

#define HISTOGRAM_AS_ID(id, ...) HISTOGRAM_##id,
enum histogram_id { HISTOGRAMS(HISTOGRAM_AS_ID) HISTOGRAM_COUNT };
#undef HISTOGRAM_AS_ID

struct histogram_info {
	const char *name;
	const char *prometheus;
	const char *help;
};

extern const struct histogram_info histogram_catalogue[HISTOGRAM_COUNT];

/* HISTOGRAM_COUNT when no row has that name. */
enum histogram_id histogram_find(const char *name);

/* Bucket i holds what is longer than bucket i - 1 allows and at most 2^i microseconds; the last has no limit.
 */
enum { HISTOGRAM_BUCKETS = 29 };

/* In seconds; infinite for the last bucket. */
double histogram_upper_bound(unsigned bucket);
unsigned histogram_bucket(double seconds);

#endif
