/*
 * Reports the steps of each suspension in the watched processes. The probe programs run only in an agent
 * that they are attached to. The tracepoint programs run for the whole host, and are attached only at times.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "daemon/bpf/events.h"
#include "daemon/bpf/kernel.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u32 daemon_pid_namespace; /* its inode; 0 for the initial one */
const volatile int stock_suspension_signal;
const volatile long futex_system_call;

__u64 events_dropped;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, TRACE_RING_SIZE);
} pp_events SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, TRACE_MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct traced_process);
} pp_processes SEC(".maps");

/* Only the CPU that holds the thread's run queue, or the thread itself, advances its clock. */
struct thread_clock {
	__u64 origin_ns; /* 0: not running */
	__u64 counted_ns;
	__u64 spent_ns[THREAD_STATE_COUNT];
	__u32 is_runnable;              /* known to be so, since origin_ns */
	char method[TRACE_METHOD_SIZE]; /* in which it parked */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_clock);
} pp_clocks SEC(".maps");

static __always_inline __u32 thread_id(struct task_struct *task)
{
	return daemon_pid_namespace ? id_in_namespace(task, daemon_pid_namespace) : task->pid;
}

static __always_inline __u32 process_id(struct task_struct *task)
{
	return daemon_pid_namespace ? id_in_namespace(task->group_leader, daemon_pid_namespace) : task->tgid;
}

static __always_inline struct thread_clock *clock_for(struct task_struct *task)
{
	struct thread_clock *clock =
	        bpf_task_storage_get(&pp_clocks, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!clock)
		__sync_fetch_and_add(&events_dropped, 1);
	return clock;
}

static __always_inline void clock_start(struct thread_clock *clock, __u64 ns)
{
	__builtin_memset(clock->spent_ns, 0, sizeof(clock->spent_ns));
	clock->origin_ns = clock->counted_ns = ns;
	clock->is_runnable = false;
	clock->method[0] = '\0';
}

/* Each scheduler event tells what state it ends, so nothing need be known of the time before the origin. */
static __always_inline void clock_count(struct thread_clock *clock, enum thread_state ended, __u64 ns)
{
	if (ns <= clock->counted_ns)
		return;
	clock->spent_ns[ended] += ns - clock->counted_ns;
	clock->counted_ns = ns;
}

/* The thread's clock if a suspension is waiting for it. */
static __always_inline struct thread_clock *running_clock(struct task_struct *task,
                                                          struct traced_process *process)
{
	if (process->is_stock) {
		struct thread_clock *clock = bpf_task_storage_get(&pp_clocks, task, 0, 0);
		return clock && clock->origin_ns ? clock : NULL;
	}
	__u64 begin_ns = process->begin_ns;
	struct thread_clock *clock = begin_ns ? clock_for(task) : NULL;
	if (clock && clock->origin_ns != begin_ns)
		clock_start(clock, begin_ns);
	return clock;
}

static __always_inline struct trace_event *reserve(__u64 size)
{
	struct trace_event *event = bpf_ringbuf_reserve(&pp_events, size, 0);
	if (event)
		event->number = event->value = event->held_ns = 0;
	else
		__sync_fetch_and_add(&events_dropped, 1);
	return event;
}

/* The daemon is woken only once a suspension is over, so that it does not take a CPU from a late thread. */
static __always_inline void submit(struct trace_event *event, enum trace_kind kind, __u32 pid, __u64 ns,
                                   struct task_struct *task, const struct thread_clock *clock)
{
	event->ns = ns;
	event->kind = kind;
	event->pid = pid;
	event->tid = thread_id(task);
	event->inner_tid = innermost_id(task);
	for (int state = 0; state < THREAD_STATE_COUNT; state++)
		event->spent_ns[state] = clock ? clock->spent_ns[state] : 0;
	bpf_core_read(event->thread_name, sizeof(event->thread_name), &task->comm);
	bool is_filling = bpf_ringbuf_query(&pp_events, BPF_RB_AVAIL_DATA) > TRACE_RING_SIZE / 4;
	bpf_ringbuf_submit(event, kind == TRACE_END || is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline __u64 register_value(const __u64 *registers, __u8 index)
{
	__u64 value = 0;
	bpf_probe_read_kernel(&value, sizeof(value), registers + index);
	return value;
}

static __always_inline int handle_site(void *registers)
{
	__u64 ns = bpf_ktime_get_ns();
	union site_cookie site = {.bits = bpf_get_attach_cookie(registers)};
	__u32 pid = site.pid;
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_process *process = bpf_map_lookup_elem(&pp_processes, &pid);
	/* A vfork child shares the instrumented memory. */
	if (!process || process_id(task) != pid)
		return 0;

	bool is_answer = site.kind == TRACE_PARKED || site.kind == TRACE_STOPPED;
	struct thread_clock *clock = is_answer ? running_clock(task, process) : NULL;
	if (clock) {
		clock_count(clock, THREAD_RUNNING, ns);
		clock->is_runnable = true;
	}
	if (site.kind == TRACE_BEGIN || site.kind == TRACE_STOPPED)
		process->begin_ns = site.kind == TRACE_BEGIN ? ns : 0;

	__u32 number = register_value(registers, site.registers[0]);
	if (site.kind == TRACE_STOPPED) {
		struct trace_stopped_event *stopped = (void *)reserve(sizeof(*stopped));
		if (!stopped)
			return 0;
		stopped->event.number = number;
		stopped->method[0] = '\0';
		if (clock)
			bpf_probe_read_kernel_str(stopped->method, sizeof(stopped->method), clock->method);
		submit(&stopped->event, TRACE_STOPPED, pid, ns, task, clock);
		return 0;
	}
	__u64 third = register_value(registers, site.registers[2]);
	if (clock)
		bpf_probe_read_user_str(clock->method, sizeof(clock->method), (const void *)third);
	struct trace_event *event = reserve(sizeof(*event));
	if (!event)
		return 0;
	event->number = number;
	if (site.kind != TRACE_PARKED)
		event->value = register_value(registers, site.registers[1]);
	if (site.kind == TRACE_END)
		event->held_ns = third;
	submit(event, site.kind, pid, ns, task, clock);
	return 0;
}

SEC("uprobe")
int pp_site_multi(void *registers)
{
	return handle_site(registers);
}

SEC("uprobe")
int pp_site_perf(void *registers)
{
	return handle_site(registers);
}

static __always_inline void report_stock(enum trace_kind kind, __u64 ns, struct task_struct *task,
                                         const struct thread_clock *clock)
{
	struct trace_event *event = reserve(sizeof(*event));
	if (event)
		submit(event, kind, process_id(task), ns, task, clock);
}

static __always_inline struct traced_process *process_of(struct task_struct *task)
{
	__u32 pid = process_id(task);
	return bpf_map_lookup_elem(&pp_processes, &pid);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(pp_switch, bool preempted, struct task_struct *previous, struct task_struct *next)
{
	struct traced_process *process = process_of(previous);
	struct thread_clock *clock = process ? running_clock(previous, process) : NULL;
	if (clock) {
		__u64 ns = bpf_ktime_get_ns();
		clock_count(clock, THREAD_RUNNING, ns);
		clock->is_runnable = preempted || previous->__state == TASK_RUNNING;
		/* Nothing marks a stock thread's stop but the futex on which it then waits. */
		if (process->is_stock && !clock->is_runnable &&
		    system_call_of(previous) == futex_system_call) {
			report_stock(TRACE_ASLEEP, ns, previous, clock);
			clock->origin_ns = 0;
		}
	}
	process = process_of(next);
	clock = process ? running_clock(next, process) : NULL;
	if (clock) {
		clock_count(clock, THREAD_WAITING, bpf_ktime_get_ns());
		clock->is_runnable = true;
	}
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(pp_wakeup, struct task_struct *task)
{
	struct traced_process *process = process_of(task);
	struct thread_clock *clock = process ? running_clock(task, process) : NULL;
	/* A task that was about to sleep can be woken without having left its CPU. */
	if (clock && !clock->is_runnable) {
		clock_count(clock, THREAD_BLOCKED, bpf_ktime_get_ns());
		clock->is_runnable = true;
	}
	return 0;
}

SEC("tp_btf/signal_generate")
int BPF_PROG(pp_signal, int number, void *information, struct task_struct *task)
{
	(void)information;
	struct traced_process *process = number == stock_suspension_signal ? process_of(task) : NULL;
	struct thread_clock *clock = process && process->is_stock ? clock_for(task) : NULL;
	if (!clock)
		return 0;
	__u64 ns = bpf_ktime_get_ns();
	if (!clock->origin_ns)
		clock_start(clock, ns);
	report_stock(TRACE_INTERRUPTED, ns, task, clock);
	return 0;
}
