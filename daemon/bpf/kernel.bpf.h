/* The few kernel fields that the programs read. libbpf relocates each by the running kernel's BTF. */
#ifndef PITCHPIPE_BPF_KERNEL_H
#define PITCHPIPE_BPF_KERNEL_H

#include <linux/types.h>

#include <bpf/bpf_core_read.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct task_struct {
	unsigned int __state;
	int pid;
	int tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	char comm[16];
};

struct pt_regs___x86 {
	unsigned long orig_ax;
};

struct pt_regs___arm64 {
	__s32 syscallno;
};

#pragma clang attribute pop

enum { TASK_RUNNING = 0, DEEPEST_PID_NAMESPACE = 32 };

static __always_inline struct upid *upid_at(struct pid *pid, unsigned int level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* The task's id in its own pid namespace. */
static __always_inline __u32 innermost_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = upid_at(pid, BPF_CORE_READ(pid, level));
	return BPF_CORE_READ(upid, nr);
}

/* The task's id in the pid namespace with that inode, or 0 if it is not seen there. */
static __always_inline __u32 id_in_namespace(struct task_struct *task, __u32 inode)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	unsigned int deepest = BPF_CORE_READ(pid, level);
	for (unsigned int level = 1; level <= DEEPEST_PID_NAMESPACE && level <= deepest; level++) {
		struct upid *upid = upid_at(pid, level);
		if (BPF_CORE_READ(upid, ns, ns.inum) == inode)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

/* The system call that the task is in, or a negative number. */
static __always_inline long system_call_of(struct task_struct *task)
{
	struct pt_regs___x86 *x86 = (void *)bpf_task_pt_regs(task);
	struct pt_regs___arm64 *arm64 = (void *)x86;
	if (bpf_core_field_exists(x86->orig_ax))
		return BPF_CORE_READ(x86, orig_ax);
	return bpf_core_field_exists(arm64->syscallno) ? BPF_CORE_READ(arm64, syscallno) : -1;
}

#endif
