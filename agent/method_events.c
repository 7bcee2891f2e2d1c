#include "agent/method_events.h"

#include "agent/event_queue.h"
#include "agent/jitdump.h"
#include "jitcore/code/events.h"
#include "jitcore/types/types.h"

enum { METHOD_DYNAMIC = 1, METHOD_GENERIC = 2, METHOD_JITTED = 8, TIER_SHIFT = 7 };

/* .NET's QuickJitted, QuickJittedInstrumented and OptimizedTier1. */
static const uint32_t dotnet_tiers[TIER_COUNT] = {
        [TIER_BASELINE] = 3, [TIER_INSTRUMENTED] = 6, [TIER_OPTIMIZED] = 4};

/*
 * u64 method id, u64 module id, u64 address, u32 size, u32 token, u32 flags, the names of the type and the
 * method, the signature, u16 runtime instance.
 */
static void write_payload(struct builder *out, const struct code_body *body)
{
	struct method *method = body->cell->method;
	char type_name[METHOD_NAME_SIZE];
	char full_name[METHOD_NAME_SIZE];
	type_format(method->owner, type_name, sizeof(type_name));
	method_format(method, full_name, sizeof(full_name));
	const char *parameters = strchr(full_name, '(');
	builder_u64(out, (uintptr_t)method);
	builder_u64(out, (uintptr_t)method->owner->assembly);
	builder_u64(out, (uintptr_t)body->start);
	builder_u32(out, body->code_size);
	builder_u32(out, method->token);
	builder_u32(out, METHOD_JITTED | (method->dynamic ? METHOD_DYNAMIC : 0) |
	                         (method->arguments || method->owner->arguments ? METHOD_GENERIC : 0) |
	                         dotnet_tiers[body->tier] << TIER_SHIFT);
	builder_utf16z(out, type_name);
	builder_utf16z(out, method->name);
	builder_utf16z(out, parameters ? parameters : "");
	builder_u16(out, 0);
}

static void notify(struct code_listener *listener, enum code_event event, const struct code_body *body)
{
	(void)listener;
	if (event == CODE_LOADED && jitdump_is_open()) {
		char name[METHOD_NAME_SIZE];
		method_format(body->cell->method, name, sizeof(name));
		jitdump_write_load(name, body->start, body->code_size);
	}
	if (event_queue_is_wanted()) {
		struct builder payload = {0};
		write_payload(&payload, body);
		event_queue_post(event == CODE_LOADED, &payload);
		builder_fini(&payload);
	}
}

void method_events_listen(void)
{
	static struct code_listener listener;
	if (!listener.notify) {
		listener.notify = notify;
		code_add_listener(&listener);
	}
}

struct replay {
	struct code_listener listener;
	void (*visit)(void *context, const struct builder *payload);
	void *context;
};

static void replay_body(struct code_listener *listener, enum code_event event, const struct code_body *body)
{
	(void)event;
	struct replay *replay = (struct replay *)listener;
	struct builder payload = {0};
	write_payload(&payload, body);
	replay->visit(replay->context, &payload);
	builder_fini(&payload);
}

void method_events_replay(void (*visit)(void *context, const struct builder *payload), void *context)
{
	code_replay(&(struct replay){{.notify = replay_body}, visit, context}.listener);
}
