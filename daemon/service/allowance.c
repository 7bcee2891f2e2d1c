#include "daemon/service/allowance.h"

#include <time.h>

#include "daemon/collect/support.h"

enum { WORK_FACTOR = 4 };

static void charge(struct allowance *allowance, uint64_t ns)
{
	uint64_t now_ns = collect_now_ns();
	allowance->full_ns = (allowance->full_ns > now_ns ? allowance->full_ns : now_ns) + ns;
}

uint64_t allowance_wait_ms(const struct allowance *allowance, struct rate rate)
{
	uint64_t horizon_ns = collect_now_ns() + NS_PER_MS * rate.spacing_ms * (rate.burst - 1);
	return allowance->full_ns > horizon_ns ? (allowance->full_ns - horizon_ns) / NS_PER_MS + 1 : 0;
}

void allowance_spend(struct allowance *allowance, struct rate rate)
{
	charge(allowance, NS_PER_MS * rate.spacing_ms);
}

bool allowance_take(struct allowance *allowance, struct rate rate)
{
	if (allowance_wait_ms(allowance, rate))
		return false;
	allowance_spend(allowance, rate);
	return true;
}

uint64_t work_clock_ns(void)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}

void allowance_charge_work(struct allowance *allowance, uint64_t began_ns)
{
	if (allowance)
		charge(allowance, (work_clock_ns() - began_ns) * WORK_FACTOR);
}
