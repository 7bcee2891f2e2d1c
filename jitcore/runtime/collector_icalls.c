/* System.GC and GCHandle. The collector has one generation. */
#include "jitcore/jitcore.h"
#include "jitcore/runtime/ephemerons.h"
#include "jitcore/runtime/finalizable.h"
#include "jitcore/runtime/finalizer.h"
#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/heap.h"
#include "jitcore/runtime/icall.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"

#include <gc/gc.h>
#include <stdatomic.h>

/* GetTargetHandle's kind for an existing handle, and GetAddrOfPinnedObject's failures. */
enum { KIND_UNCHANGED = -1, NOT_BLITTABLE = -1, NOT_PINNED = -2 };

enum { LEAST_PRESSURE = 4 << 20 };

static int32_t collection_count(void)
{
	return (int32_t)GC_get_gc_no();
}

static int32_t only_generation(void)
{
	return 0;
}

/* Native memory that objects stand for causes a collection each time it has grown by the heap's size. */
static void record_pressure(int64_t bytes)
{
	static _Atomic uint64_t added;

	if (bytes <= 0 || atomic_fetch_add(&added, bytes) + bytes < GC_get_heap_size() + LEAST_PRESSURE)
		return;
	added = 0;
	heap_collect();
}

static int64_t thread_allocated_bytes(void)
{
	return (int64_t)thread_current()->runtime.allocated_bytes;
}

static void suppress_finalize(struct object *object)
{
	if (object_vtable(object)->has_finalizer)
		finalizable_suppress(object);
}

static void register_for_finalize(struct object *object)
{
	if (object_vtable(object)->has_finalizer)
		finalizable_register(object);
}

static int64_t total_memory(bool collects_first)
{
	struct jitcore_counters counters;

	if (collects_first)
		heap_collect();
	heap_read_counters(&counters);
	return (int64_t)counters.heap_bytes;
}

static bool is_own_handle(void)
{
	return true;
}

static uint32_t get_target_handle(struct object *object, uint32_t handle, int32_t kind)
{
	if (kind == KIND_UNCHANGED) {
		handle_set_target(handle, object);
		return handle;
	}
	if (kind < HANDLE_WEAK || kind > HANDLE_PINNED)
		throw_argument_out_of_range("type");
	return handle_new(object, kind);
}

static intptr_t pinned_address(uint32_t handle)
{
	struct object *object = handle_target(handle);

	if (handle_kind(handle) != HANDLE_PINNED)
		return NOT_PINNED;
	if (!object)
		return 0;
	switch (object_type(object)->kind) {
	case TYPE_STRING:
		return (intptr_t)((struct string *)object)->chars;
	case TYPE_SZARRAY:
	case TYPE_ARRAY:
		return (intptr_t)((struct array *)object)->data;
	default:
		return object_vtable(object)->is_scanned ? NOT_BLITTABLE : (intptr_t)object_data(object);
	}
}

const struct icall collector_icalls[] = {
        ICALL_TYPE("System.GC"),
        ICALL("GetCollectionCount", collection_count),
        ICALL("GetMaxGeneration", only_generation),
        ICALL("GetGeneration", only_generation),
        ICALL("InternalCollect", heap_collect),
        ICALL("RecordPressure", record_pressure),
        ICALL("register_ephemeron_array", ephemerons_register),
        ICALL("get_ephemeron_tombstone", ephemerons_tombstone),
        ICALL("GetAllocatedBytesForCurrentThread", thread_allocated_bytes),
        ICALL("WaitForPendingFinalizers", finalizer_wait),
        ICALL("_SuppressFinalize", suppress_finalize),
        ICALL("_ReRegisterForFinalize", register_for_finalize),
        ICALL("GetTotalMemory", total_memory),
        ICALL_TYPE("System.Runtime.InteropServices.GCHandle"),
        ICALL("CheckCurrentDomain", is_own_handle),
        ICALL("GetTarget", handle_target),
        ICALL("GetTargetHandle", get_target_handle),
        ICALL("FreeHandle", handle_free),
        ICALL("GetAddrOfPinnedObject", pinned_address),
        ICALL_END,
};
