/* Whatever the file, the recogniser refuses it or names three distinct, aligned words. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/collect/coreclr_image.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/collect/tiny_image.h"

int fuzz_start(void)
{
	make_image(NULL);
	fuzz_seed(&image, sizeof(image));
	return 5000;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("image", 0);
	if (write(fd, data, size) != (ssize_t)size)
		abort();
	struct build_id id;
	coreclr_read_build_id(fd, 0, &id);
	struct coreclr_layout layout;
	bool recognised = !coreclr_recognise(fd, &layout);
	for (size_t i = 0; recognised && i < CORECLR_TOTAL_COUNT; i++)
		if (layout.totals[i] % 8 || layout.totals[i] == layout.totals[(i + 1) % CORECLR_TOTAL_COUNT])
			abort();
	close(fd);
	return 0;
}
