/* Asks a process what it is. Only our agent knows Describe; a stock runtime names itself in ProcessInfo2. */
#include <errno.h>

#include "daemon/collect/link.h"
#include "daemon/collect/target.h"
#include "proto/pitchpipe.pb-c.h"

/* Runtimes older than .NET 6 refuse ProcessInfo2. */
enum { OLDEST_MAJOR_VERSION = 3 };

static void identified(struct target *target, const char *name, const char *version)
{
	/* A runtime that waits to be resumed has no entry assembly yet. */
	if (*name) {
		SCOPED_TEXT short_name = collect_keep_text(name, HOST_NAME_SIZE);
		target_set_text(&target->process.name, short_name);
	}
	if (*version)
		target_set_text(&target->process.version, version);
	target->is_identified = true;
	target->must_reconsider = true;
	link_close(&target->probe);
	target_wake(target, 0);
}

static void on_failure(void *owner, int error, const char *cause)
{
	struct target *target = owner;
	if (error == EOPNOTSUPP && target->has_coreclr) {
		if (!target->major_version)
			target->major_version = OLDEST_MAJOR_VERSION;
		identified(target, "", "");
	} else if (error == EOPNOTSUPP) {
		target->has_coreclr = true;
		target->process.runtime = RUNTIME_CORECLR;
	} else if (!target->has_coreclr && (error == ECONNREFUSED || error == ENOENT)) {
		/* The socket has outlived its agent, as after an exec. */
		target_end(target);
	} else {
		target->has_failed_to_identify = true;
		target_fail(target, true, "cannot identify it", cause);
	}
}

static void reject_answer(struct target *target)
{
	link_close(&target->probe);
	on_failure(target, EPROTO, "its description of itself is malformed");
}

static void on_description(void *owner, struct cursor payload)
{
	Pp__Description *description = pp__description__unpack(NULL, payload.left, payload.at);
	if (!description) {
		reject_answer(owner);
		return;
	}
	identified(owner, description->name, description->agent_version);
	pp__description__free_unpacked(description, NULL);
}

/* u64 pid, the cookie, then strings: command line, OS, architecture, entry assembly, version. */
static void on_process_info(void *owner, struct cursor payload)
{
	struct target *target = owner;
	cursor_take(&payload, sizeof(uint64_t) + IPC_COOKIE_SIZE);
	for (int skipped = 0; skipped < 3; skipped++)
		free(ipc_read_string(&payload));
	SCOPED_TEXT name = ipc_read_string(&payload);
	SCOPED_TEXT version = ipc_read_string(&payload);
	if (payload.failed) {
		reject_answer(target);
		return;
	}
	target->major_version = (unsigned)strtoul(version, NULL, 10);
	identified(target, name, version);
}

void identify_advance(struct target *target)
{
	static const struct link_type describe = {.on_frame = on_description, .on_end = on_failure};
	static const struct link_type process_info = {.on_frame = on_process_info, .on_end = on_failure};
	if (target->is_identified || !target->has_socket || target->probe || !target_may_retry(target))
		return;
	link_open(&target->probe, target, target->has_coreclr ? &process_info : &describe, target,
	          link_message(target->has_coreclr ? IPC_PROCESS_INFO2 : IPC_DESCRIBE, NULL, 0));
}
