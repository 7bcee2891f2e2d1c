/* Passes a byte back and forth between two processes on one CPU, and prints the nanoseconds per switch. */
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ROUND_TRIPS = 100000 };

static double cpu_ns(void)
{
	struct timespec time;
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(void)
{
	cpu_set_t here;
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	int there[2];
	int back[2];
	if (sched_setaffinity(0, sizeof(here), &here) != 0 || pipe(there) != 0 || pipe(back) != 0)
		return 1;

	char byte = 0;
	if (fork() == 0) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			;
		return 0;
	}
	/* Each side makes one switch in a round trip. CPU time leaves out other work on the machine. */
	double began = cpu_ns();
	for (int i = 0; i < ROUND_TRIPS; i++)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			return 1;
	printf("%.1f\n", (cpu_ns() - began) / ROUND_TRIPS);
	close(there[1]);
	wait(NULL);
	return 0;
}
