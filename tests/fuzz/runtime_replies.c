/* Whatever a runtime answers, the daemon's answers to its own clients are well formed. The input is records.
 */
#include "tests/fuzz/daemon_rig.h"

static struct builder requests;

int fuzz_start(void)
{
	requests = rig_requests();
	for (int is_stock = 0; is_stock <= 1; is_stock++) {
		struct builder seed = rig_replies(is_stock);
		fuzz_seed(seed.data, seed.size);
		builder_fini(&seed);
	}
	return 60;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	rig_run(cursor_over(data, size), cursor_over(requests.data, requests.size), false);
	return 0;
}
