/*
 * Preloaded, it refuses uprobe_multi links as kernels before 6.6 do. With FIRST_THREAD_ONLY it answers a
 * negative pid as do the kernels whose links fire only on a process's first thread.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ATTACH_UPROBE_MULTI = 48, MOST_ARGUMENTS = 6, PID_WORD = 14 };

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's name is a reserved one. */
long syscall(long number, ...)
{
	long words[MOST_ARGUMENTS];
	va_list arguments;
	va_start(arguments, number);
	for (int i = 0; i < MOST_ARGUMENTS; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);

	if (number == SYS_bpf && (int)words[0] == BPF_LINK_CREATE &&
	    ((union bpf_attr *)words[1])->link_create.attach_type == ATTACH_UPROBE_MULTI) {
#ifdef FIRST_THREAD_ONLY
		errno = ((int *)words[1])[PID_WORD] < 0 ? ESRCH : EIO;
#else
		errno = EINVAL;
#endif
		return -1;
	}
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
