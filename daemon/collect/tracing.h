/* The only EventPipe sessions that we start. The privileged side checks requests against the same terms. */
#ifndef PITCHPIPE_COLLECT_TRACING_H
#define PITCHPIPE_COLLECT_TRACING_H

#include <stdbool.h>
#include <strings.h>

#define TRACING_RUNTIME_COUNTERS "System.Runtime"
#define TRACING_METERS_PROVIDER "System.Diagnostics.Metrics"
#define TRACING_INTERVAL_ARGUMENT "EventCounterIntervalSec="
#define TRACING_SHARED_SESSION "SHARED"

enum {
	TRACING_BUFFER_MB = 4, /* the most that a stalled reader can cost a target; 0 would crash it */
	TRACING_FORMAT_NETTRACE = 1,
	TRACING_MAX_PROVIDERS = 64,
	TRACING_MAX_INTERVAL_SECONDS = 86400,
	TRACING_GC_KEYWORD = 0x1,
	TRACING_METER_VALUES_KEYWORD = 0x2,
	/* Counters are written at every level, and the lowest leaves the provider's other events off. */
	TRACING_LEVEL_CRITICAL = 1,
	TRACING_LEVEL_INFORMATIONAL = 4,
};

/* The runtime's native providers publish no counters, and its sample profiler harms the process. */
static inline bool tracing_is_native_provider(const char *name)
{
	static const char runtime[] = "Microsoft-Windows-DotNETRuntime", core[] = "Microsoft-DotNETCore-";
	return strncasecmp(name, runtime, sizeof(runtime) - 1) == 0 ||
	       strncasecmp(name, core, sizeof(core) - 1) == 0;
}

#endif
