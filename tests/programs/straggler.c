/*
 * Makes one managed thread 5 ms late for a suspension, in a chosen way, on any runtime. The delay is spent
 * in a signal handler that has every signal blocked, so the runtime takes the thread to be in managed code.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum manner { SPINNING, STARVED, BLOCKED };

enum { MS = 1000000, LONGEST_WAIT_MS = 500, HIGHEST_PRIORITY = -20 };

int straggler_prepare(int chosen_manner, int delay_ms);
int straggler_volunteer(void);
void straggler_plant(void);

static enum manner manner;
static int64_t delay_ns;
static int cpus[2]; /* the straggler's, and everyone else's */
static pthread_t straggler;
static sem_t planted, hog_wanted;

static int64_t now(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return (int64_t)time.tv_sec * 1000 * MS + time.tv_nsec;
}

static void sleep_for(int64_t ns)
{
	nanosleep(&(struct timespec){ns / (1000 * MS), ns % (1000 * MS)}, NULL);
}

static void spin(void)
{
	for (int64_t end = now(CLOCK_THREAD_CPUTIME_ID) + delay_ns; now(CLOCK_THREAD_CPUTIME_ID) < end;)
		;
}

static void move_to(int cpu)
{
	cpu_set_t set;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static void *hog(void *unused)
{
	move_to(cpus[0]);
	for (;;)
		if (sem_wait(&hog_wanted) == 0)
			spin();
	return unused;
}

/* sigisemptyset() overlooks the real-time signals in some versions of glibc. */
static bool is_signal_pending(void)
{
	sigset_t pending;
	sigpending(&pending);
	for (int number = 1; number <= SIGRTMAX; number++)
		if (sigismember(&pending, number) == 1)
			return true;
	return false;
}

static void straggle(int number)
{
	(void)number;
	sem_post(&planted);
	int64_t deadline = now(CLOCK_MONOTONIC) + (int64_t)LONGEST_WAIT_MS * MS;
	while (!is_signal_pending() && now(CLOCK_MONOTONIC) < deadline)
		;

	if (manner == SPINNING)
		spin();
	else if (manner == STARVED)
		sem_post(&hog_wanted);
	else
		sleep_for(delay_ns);
}

/* On the main thread, before it starts others. Returns 0 if this machine cannot stage the delay. */
int straggler_prepare(int chosen_manner, int delay_ms)
{
	manner = chosen_manner;
	delay_ns = (int64_t)delay_ms * MS;
	cpu_set_t allowed;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	int found = 0;
	for (int cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			cpus[found++] = cpu;
	/* The priority keeps other work on the machine from making the bystanders late. */
	if (found < 2 || setpriority(PRIO_PROCESS, 0, HIGHEST_PRIORITY) != 0)
		return 0;
	FILE *group = fopen("/proc/self/autogroup",
	                    "w"); /* Where sessions share the CPUs, it is theirs that counts. */
	if (group) {
		fprintf(group, "%d", HIGHEST_PRIORITY);
		fclose(group);
	}
	move_to(cpus[1]);

	sem_init(&planted, 0, 0);
	sem_init(&hog_wanted, 0, 0);
	struct sigaction action = {.sa_handler = straggle};
	sigfillset(&action.sa_mask);
	sigaction(SIGUSR2, &action, NULL);
	pthread_t hog_thread;
	return manner != STARVED || (pthread_create(&hog_thread, NULL, hog, NULL) == 0 &&
	                             pthread_setschedparam(hog_thread, SCHED_FIFO,
	                                                   &(struct sched_param){.sched_priority = 1}) == 0);
}

/* On the thread that is to be late. */
int straggler_volunteer(void)
{
	straggler = pthread_self();
	pthread_setname_np(straggler, "straggler");
	move_to(cpus[0]);
	return gettid();
}

/* Makes it late for the next suspension. */
void straggler_plant(void)
{
	pthread_kill(straggler, SIGUSR2);
	while (sem_wait(&planted) != 0)
		;
}
