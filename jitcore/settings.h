/*
 * The runtime's settings. One row gives a setting its flag (--code-budget), its environment variable
 * (PITCHPIPE_CODE_BUDGET) and its name in the API ("code-budget").
 */
#pragma once

#include "jitcore/base/error.h"

#include <stdint.h>

/* X(member, name, kind, default, least, most, help). The limits apply to numbers. */
#define SETTINGS(X)                                                                                          \
	X(code_budget, "code-budget", SIZE, 0, 0, INT64_MAX,                                                 \
	  "pitch when code takes more than this; 0 for no budget")                                           \
	X(pitch_overhead, "pitch-overhead", PERCENT, 5, 0, 100,                                              \
	  "most time to spend on keeping the budget; at 100 the budget is strict")                           \
	X(pitch_interval, "pitch-interval", MILLISECONDS, 0, 0, INT32_MAX,                                   \
	  "least time between automatic cycles")                                                             \
	X(pitch_window, "pitch-window", MILLISECONDS, 200, 0, 10000,                                         \
	  "how long a requested cycle watches for calls before it chooses")                                  \
	X(pitch_timeout, "pitch-timeout", MILLISECONDS, 2000, 1, 60000,                                      \
	  "how long a cycle waits with no answer before it gives up")                                        \
	X(pitch_min_size, "pitch-min-size", SIZE, 0, 0, UINT32_MAX,                                          \
	  "never pitch a method with less code than this")                                                   \
	X(pitch_wholesale, "pitch-wholesale", SWITCH, false, 0, 0,                                           \
	  "for comparison: over the budget, pitch everything that is on no stack")                           \
	X(pitch_first, "pitch-first", NUMBER, 1, 1, INT64_MAX,                                               \
	  "for bisecting a fault: skip pitches before this number")                                          \
	X(pitch_last, "pitch-last", NUMBER, INT64_MAX, 0, INT64_MAX,                                         \
	  "for bisecting a fault: skip pitches after this number")                                           \
	X(pitch_log, "pitch-log", PATH, NULL, 0, 0, "append each candidate and pitch to this file")          \
	X(pitch_on_pressure, "pitch-on-pressure", SWITCH, false, 0, 0,                                       \
	  "pitch when the cgroup reports memory pressure")                                                   \
	X(pitch_stress, "pitch-stress", SWITCH, false, 0, 0,                                                 \
	  "pitch as often as possible, and fill freed code with traps")                                      \
	X(tier, "tier", TIER, TIERING_AUTO, 0, 0, "which compiler to use")                                   \
	X(no_pgo, "no-pgo", SWITCH, false, 0, 0, "optimize without profiles")                                \
	X(profile_in, "profile-in", PATH, NULL, 0, 0, "start from this profile")                             \
	X(profile_out, "profile-out", PATH, NULL, 0, 0, "write the profile here at exit")                    \
	X(jit_details, "jit-details", SWITCH, false, 0, 0, "time the compiler by phase and by query")        \
	X(jit_record, "jit-record", PATH, NULL, 0, 0, "record every compilation here, for pitchpipe-replay") \
	X(heap_limit, "heap-limit", SIZE, 0, 0, SIZE_MAX, "most memory for managed objects; 0 for no limit") \
	X(class_library, "class-library", PATH, CLASS_LIBRARY_DIR, 0, 0,                                     \
	  "the folder that holds mscorlib.dll")                                                              \
	X(diagnostics, "diagnostics", SWITCH, true, 0, 0, "open the diagnostics socket; on by default")      \
	X(jitdump, "jitdump", PATH, NULL, 0, 0, "write jit-PID.dump, for perf, in this folder")              \
	X(suspend_signal, "suspend-signal", NUMBER, 40, 1, 64,                                               \
	  "the signal that stops threads for collections and cycles")                                        \
	X(restart_signal, "restart-signal", NUMBER, 41, 1, 64,                                               \
	  "a second signal, which libgc may send to a thread while it attaches")

enum tiering_choice { TIERING_AUTO, TIERING_BASELINE, TIERING_OPTIMIZED };

enum setting_kind {
	SETTING_SWITCH, /* the flag takes no value; elsewhere 1, true, yes, on or their opposites */
	SETTING_NUMBER,
	SETTING_SIZE, /* bytes, or with K, M or G for powers of 1,024 */
	SETTING_PERCENT,
	SETTING_MILLISECONDS, /* or with ms or s */
	SETTING_TIER,
	SETTING_PATH,
};

#define SETTING_TYPE_SWITCH bool
#define SETTING_TYPE_NUMBER uint64_t
#define SETTING_TYPE_SIZE uint64_t
#define SETTING_TYPE_PERCENT double
#define SETTING_TYPE_MILLISECONDS uint64_t
#define SETTING_TYPE_TIER enum tiering_choice
#define SETTING_TYPE_PATH const char *

#define AS_MEMBER(member, name, kind, ...) SETTING_TYPE_##kind member;
struct settings {
	SETTINGS(AS_MEMBER)
};
#undef AS_MEMBER

#define AS_ENUM(member, ...) SETTING_INDEX_##member,
enum { SETTINGS(AS_ENUM) SETTING_COUNT };
#undef AS_ENUM

struct setting_info {
	const char *name;
	const char *placeholder; /* "SIZE", for help; NULL for a switch */
	const char *help;
	enum setting_kind kind;
	unsigned offset;
	uint64_t least, most;
};

extern const struct setting_info setting_table[SETTING_COUNT];
extern const struct settings settings_defaults;

/* What the runtime goes by. It starts as the defaults, and changes only before the runtime starts. */
extern struct settings jit_settings;

/* Parses `value`, which may be NULL to turn a switch on. Paths are copied, and never freed. */
bool settings_set(struct settings *settings, const char *name, const char *value, struct error *error);

/* Applies every PITCHPIPE_ variable of the table that is set and not empty. */
bool settings_read_environment(struct settings *settings, struct error *error);
