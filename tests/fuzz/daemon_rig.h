/* The daemon's collector, control socket and HTTP server around one scripted runtime. No process is
 * contacted. */
#ifndef PITCHPIPE_TESTS_FUZZ_DAEMON_RIG_H
#define PITCHPIPE_TESTS_FUZZ_DAEMON_RIG_H

#include "tests/fuzz/records.h"

#define RIG_TOKEN "0123456789abcdef0123456789abcdef"
/* In an HTTP request, stands for the runtime's pid. A control request can use its name. */
#define RIG_PID "@@@@@@@"
#define RIG_NAME "app"

/* A request with this command goes to the HTTP server, and any other to the control socket. */
enum { RIG_HTTP = 0 };

/* Records that answer their commands. The runtime is a stock one if it does not know Describe. */
struct builder rig_replies(bool is_stock);
/* Records of every verb, each way in. */
struct builder rig_requests(void);

/*
 * Requires that whatever the daemon answers is well formed. Returns how many answers were successes; only
 * if `is_patient` does it wait for all.
 */
size_t rig_run(struct cursor replies, struct cursor requests, bool is_patient);

#endif
