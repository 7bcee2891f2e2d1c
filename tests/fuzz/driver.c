/* Runs a harness: under libFuzzer it writes out the seeds, and otherwise it is a quick, repeatable test. */
#include <err.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/fuzz/mutations.h"

enum { MOST_SEEDS = 4096 };

static struct input {
	uint8_t *data;
	size_t size;
} seeds[MOST_SEEDS];
static size_t seed_count;

/* Exactly as large as asked, so that a sanitizer sees a read past the end. */
static struct input input_of(const void *data, size_t size)
{
	struct input input = {malloc(size ? size : 1), size};
	FUZZ_REQUIRE(input.data);
	if (data)
		memcpy(input.data, data, size);
	return input;
}

static struct input read_input(const char *path)
{
	struct stat status;
	FILE *file = fopen(path, "rb");
	if (!file || fstat(fileno(file), &status) != 0)
		err(1, "%s", path);
	struct input input = input_of(NULL, (size_t)status.st_size);
	FUZZ_REQUIRE(fread(input.data, 1, input.size, file) == input.size);
	fclose(file);
	return input;
}

static size_t for_files(const char *pattern, void (*visit)(const char *path))
{
	char rooted[PATH_MAX];
	const char *root = getenv("srcdir");
	snprintf(rooted, sizeof(rooted), "%s/%s", root ? root : ".", pattern);
	glob_t found = {0};
	glob(*pattern == '/' ? pattern : rooted, 0, NULL, &found);
	size_t count = found.gl_pathc;
	for (size_t i = 0; i < count; i++)
		visit(found.gl_pathv[i]);
	globfree(&found);
	return count;
}

static void keep_seed(struct input input)
{
	FUZZ_REQUIRE(seed_count < MOST_SEEDS && input.size);
	seeds[seed_count++] = input;
}

void fuzz_seed(const void *data, size_t size)
{
	keep_seed(input_of(data, size));
}

static void seed_file(const char *path)
{
	keep_seed(read_input(path));
}

void fuzz_seed_files(const char *pattern)
{
	if (!for_files(pattern, seed_file))
		errx(1, "no seed matches %s", pattern);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	fuzz_start();
	const char *corpus = getenv("FUZZ_CORPUS");
	for (size_t i = 0; corpus && i < seed_count; i++) {
		char path[PATH_MAX];
		snprintf(path, sizeof(path), "%s/seed-%zu", corpus, i);
		FILE *file = fopen(path, "wb");
		if (!file || fwrite(seeds[i].data, seeds[i].size, 1, file) != 1 || fclose(file) != 0)
			err(1, "%s", path);
	}
	return 0;
}

static void try_input(struct input input)
{
	LLVMFuzzerTestOneInput(input.data, input.size);
	free(input.data);
}

static void replay(const char *path)
{
	fprintf(stderr, "%s\n", path);
	try_input(read_input(path));
}

/* Weak, so that libFuzzer's takes its place. Given files, it runs only those. */
__attribute__((weak)) int main(int argc, char **argv)
{
	int mutations = fuzz_start();
	for (int i = 1; i < argc; i++)
		replay(argv[i]);
	if (argc > 1)
		return 0;

	char failures[PATH_MAX];
	snprintf(failures, sizeof(failures), "tests/fuzz/failures/%s/*", program_invocation_short_name);
	for_files(failures, replay);
	FUZZ_REQUIRE(seed_count);
	for (size_t i = 0; i < seed_count; i++) {
		fprintf(stderr, "seed %zu\n", i);
		try_input(input_of(seeds[i].data, seeds[i].size));
		for_mutations(seeds[i].data, seeds[i].size, mutations, (unsigned)i, LLVMFuzzerTestOneInput);
	}
	return 0;
}
