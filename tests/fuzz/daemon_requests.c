/* Whatever comes to the control socket or over HTTP, the answer is well formed. The input is records. */
#include "tests/fuzz/daemon_rig.h"

static struct builder replies;

int fuzz_start(void)
{
	replies = rig_replies(false);
	struct builder requests = rig_requests();
	struct cursor in = cursor_over(requests.data, requests.size);
	struct record record;
	for (const uint8_t *start = in.at; record_next(&in, &record); start = in.at) {
		struct cursor seed = cursor_over(start, (size_t)(in.at - start));
		/* A seed that failed would keep its mutations from the code behind the check. */
		FUZZ_REQUIRE(rig_run(cursor_over(replies.data, replies.size), seed, true) == 1);
		fuzz_seed(seed.at, seed.left);
	}
	builder_fini(&requests);
	return 15;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	rig_run(cursor_over(replies.data, replies.size), cursor_over(data, size), false);
	return 0;
}
