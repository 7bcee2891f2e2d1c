/* The internal calls of System.Runtime.JitInfo, whose managed side is JitInfo.cs. */
#include "jitcore/runtime/jit_stats.h"
#include "jitcore/runtime/threading/waiter.h"

static struct jit_totals totals(bool of_this_thread)
{
	return of_this_thread ? jit_stats_this_thread() : jit_stats_process();
}

static uint64_t il_bytes(bool of_this_thread)
{
	return totals(of_this_thread).il_bytes;
}

static uint64_t method_count(bool of_this_thread)
{
	return totals(of_this_thread).methods;
}

static uint64_t ticks(bool of_this_thread)
{
	return totals(of_this_thread).ticks;
}

const struct icall jit_info_icalls[] = {
        ICALL_TYPE("System.Runtime.JitInfo"),
        ICALL("GetCompiledILBytes", il_bytes),
        ICALL("GetCompiledMethodCount", method_count),
        ICALL("GetCompilationTicks", ticks),
        ICALL_END,
};
