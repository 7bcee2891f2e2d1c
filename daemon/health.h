/* What the daemon counts about itself. Each row is exported as pitchpipe_daemon_NAME_total. */
#ifndef PITCHPIPE_DAEMON_HEALTH_H
#define PITCHPIPE_DAEMON_HEALTH_H

#include <stdint.h>

#define HEALTH_COUNTERS(X)                                                                              \
	X(control_requests, "Requests on the control socket")                                           \
	X(http_requests, "HTTP requests")                                                               \
	X(requests_malformed, "Requests that could not be decoded")                                     \
	X(requests_oversized, "Requests refused for their size")                                        \
	X(requests_denied, "HTTP requests refused for their token, transport, host or origin")          \
	X(requests_throttled, "Requests refused for their rate")                                        \
	X(commands_held_back,                                                                           \
	  "Requests delayed, refused or answered from the last sample to spare a process")              \
	X(connections_refused, "Connections and streams turned away at a limit")                        \
	X(clients_dropped, "Connections closed for stalling, or to make room")                          \
	X(accept_failures, "Times that a connection could not be accepted, as for want of descriptors") \
	X(log_lines_dropped, "Lines that the log had no room for or could not write")                   \
	X(replies_skipped, "Rounds of a stream not sent because its reader was behind or too busy")     \
	X(series_conflicts, "Series left out of a scrape because their names clash")                    \
	X(ebpf_events_dropped, "eBPF events lost to a full buffer or to lack of memory")                \
	X(reloads, "Configurations reloaded")                                                           \
	X(reload_failures, "Reloads refused, leaving the running configuration in force")               \
	X(otlp_batches_sent, "OTLP requests that the receiver accepted")                                \
	X(otlp_retries, "OTLP requests that failed and were kept to be sent again")                     \
	X(otlp_batches_dropped, "OTLP requests that were rejected or pushed out of the queue")          \
	X(otlp_points_rejected, "Data points that the OTLP receiver said it had rejected")

struct health {
#define AS_FIELD(name, help) uint64_t name;
	HEALTH_COUNTERS(AS_FIELD)
#undef AS_FIELD
};

#endif
