#include "tests/fuzz/assembly_seeds.h"

#include "jitcore/base/whole_file.h"
#include "jitcore/metadata/image.h"
#include "tests/fuzz/fuzz.h"

#include <glob.h>

enum { DAMAGED_COPIES = 6, CHANGES_PER_COPY = 12 };

/* Only libFuzzer has it. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

/* The leak checker does not look in arenas, and the collector must find every local on the real stack. */
const char *__asan_default_options(void); /* NOLINT(bugprone-reserved-identifier) */
__attribute__((visibility("default"))) const char *
__asan_default_options(void) /* NOLINT(bugprone-reserved-identifier) */
{
	return "detect_leaks=0:detect_stack_use_after_return=0";
}

static size_t below(size_t limit, unsigned *seed)
{
	return (size_t)rand_r(seed) % limit;
}

/* A small change, or a byte from the same column, is likelier to be in range but wrong. */
static void damage_rows(const uint8_t *base, size_t rows, size_t row_size, unsigned *seed)
{
	if (!rows)
		return;
	size_t column = below(row_size, seed);
	uint8_t *byte = (uint8_t *)base + below(rows, seed) * row_size + column;
	size_t way = below(3, seed);

	*byte = (uint8_t)(way == 0   ? below(256, seed)
	                  : way == 1 ? *byte + below(9, seed) - 4
	                             : base[below(rows, seed) * row_size + column]);
}

/* Changes one byte of a table or a blob. False if the file has none. */
static bool damage(uint8_t *file, size_t size, unsigned *seed)
{
	struct image image;
	struct error ignored;

	if (!image_open(&image, file, size, "", &ignored) || !image_rows(&image, TABLE_TYPE_DEF))
		return false;
	const struct image_table *table = &image.tables[below(TABLE_COUNT, seed)];
	if (table->rows)
		damage_rows(table->base, table->rows, table->row_size, seed);
	else if (below(2, seed))
		damage_rows(image.blobs.next, blob_left(&image.blobs), 1, seed);
	else
		damage_rows(image.tables[TABLE_TYPE_DEF].base, image_rows(&image, TABLE_TYPE_DEF),
		            image.tables[TABLE_TYPE_DEF].row_size, seed);
	return true;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
	bool is_aimed = below(5, &seed);

	for (size_t changes = 1 + below(4, &seed); is_aimed && changes; changes--)
		is_aimed = damage(data, size, &seed);
	return is_aimed ? size : LLVMFuzzerMutate(data, size, most);
}

void seed_assemblies(void)
{
	glob_t found;
	struct error error;

	FUZZ_REQUIRE(glob(FUZZ_PROGRAMS "/*.exe", 0, NULL, &found) == 0);
	for (unsigned index = 0, seed = 1; index < found.gl_pathc; index++) {
		size_t size;
		uint8_t *file = whole_file_read(found.gl_pathv[index], INT32_MAX, &size, &error);
		FUZZ_REQUIRE(file);
		for (unsigned copy = 0; copy <= DAMAGED_COPIES; copy++) {
			fuzz_seed(file, size);
			for (unsigned change = 0; change < CHANGES_PER_COPY; change++)
				damage(file, size, &seed);
		}
		free(file);
	}
	globfree(&found);
}
