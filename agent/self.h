/* What the kernel and the environment say about this process. */
#ifndef AGENT_SELF_H
#define AGENT_SELF_H

#include <stdbool.h>
#include <stdint.h>

#include "jitcore/base/clock.h"

/* Every time in the agent is in nanoseconds. */
#define MILLISECOND ((uint64_t)NS_PER_MS)
#define SECOND ((uint64_t)NS_PER_SECOND)
#define NEVER CLOCK_NEVER

#if defined(__x86_64__)
#define SELF_ARCHITECTURE "x64"
#elif defined(__aarch64__)
#define SELF_ARCHITECTURE "arm64"
#elif defined(__arm__)
#define SELF_ARCHITECTURE "arm"
#else
#define SELF_ARCHITECTURE "x86"
#endif

/* The first time after `now` that is a whole number of intervals from `due`, so that a schedule does not
 * drift. */
static inline uint64_t next_period(uint64_t due, uint64_t interval, uint64_t now)
{
	return due + ((now - due) / interval + 1) * interval;
}

/* In clock ticks since boot: the key in the socket's name. False, with errno, when /proc cannot be read. */
bool self_start_time(unsigned long long *ticks);
bool self_resident_bytes(uint64_t *bytes);
/* The CPUs that this process may use. */
unsigned self_cpus(void);
/* One of .NET's switches, which has two spellings: DOTNET_`name`, or else COMPlus_`name`. */
bool self_dotnet_switch(const char *name, bool otherwise);
/* The program's full path and its arguments, joined by spaces and cut to fit. */
void self_command_line(char *text, size_t size);

#endif
