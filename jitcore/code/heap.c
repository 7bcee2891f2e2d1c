/*
 * Space is tracked in bitmaps with a bit for each 16-byte granule, so free neighbours need no merging. A
 * block's tag is in its last four bytes. Between cycles each cursor only moves forward, from hole to hole.
 */
#include "jitcore/code/heap.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_HEAP_BYTES ((size_t)(sizeof(void *) == 8 ? 1024 : 64) << 20)

enum {
	GRANULE = 16,
	WORD_BITS = 8 * sizeof(unsigned long),
	/* The writable view forgets its pages this often, so that they do not count twice in RSS. */
	WRITE_WINDOW_BYTES = 64 * 1024,
	/* The most done under the lock at a time, so that no compilation waits long for a cycle. */
	PAGES_PER_STEP = 16,
};

typedef _Atomic unsigned long bitmap;

/* Each is half of the heap. In granules. */
struct generation {
	size_t start, end;
	_Atomic size_t top; /* nothing from here on has ever been used */
};

struct code_heap code_heap;

/* Guards the cursors, and changes to `used` and `resident`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *writable;
static int file = -1, file_for_child = -1;
static ino_t file_inode;
static size_t page_granules;
static struct generation generations[2];
static size_t cursors[PLACE_PACKED + 1];
static size_t gap_cursor;
static size_t bytes_in_window;
static bitmap *used, *last_of_block, *freed; /* by granule */
static bitmap *resident;                     /* by page */

static unsigned long load_word(bitmap *map, size_t bit)
{
	return atomic_load_explicit(&map[bit / WORD_BITS], memory_order_acquire);
}

static bool test_bit(bitmap *map, size_t bit)
{
	return load_word(map, bit) >> bit % WORD_BITS & 1;
}

/* The first bit in [from, end) that has `value`, or `end`. */
static size_t find_bit(bitmap *map, size_t from, size_t end, bool value)
{
	for (; from < end; from += WORD_BITS - from % WORD_BITS) {
		unsigned long word =
		        (value ? load_word(map, from) : ~load_word(map, from)) >> from % WORD_BITS;

		if (word)
			return MIN(from + __builtin_ctzl(word), end);
	}
	return end;
}

/* For a map that has one writer at a time. */
static void set_bits(bitmap *map, size_t from, size_t end, bool value)
{
	while (from < end) {
		size_t count = MIN(end - from, WORD_BITS - from % WORD_BITS);
		unsigned long mask = ~0UL >> (WORD_BITS - count) << from % WORD_BITS;
		unsigned long word = load_word(map, from);

		atomic_store_explicit(&map[from / WORD_BITS], value ? word | mask : word & ~mask,
		                      memory_order_release);
		from += count;
	}
}

static size_t granule_of(const void *address)
{
	return ((uintptr_t)address - (uintptr_t)code_heap.start) / GRANULE;
}

static size_t page_use(size_t page)
{
	size_t granules = 0;

	for (size_t bit = page * page_granules; bit < (page + 1) * page_granules; bit += WORD_BITS)
		granules += __builtin_popcountl(load_word(used, bit));
	return granules * GRANULE;
}

static int create_file(void)
{
	int fd = memfd_create("pitchpipe-code", MFD_CLOEXEC);

	if (fd >= 0 && ftruncate(fd, (off_t)code_heap.size) < 0) {
		close(fd);
		return -1;
	}
	return fd;
}

/* `address` is NULL the first time, and afterwards the view to replace. */
static void *map_view(const void *address, int protection)
{
	void *view = mmap((void *)address, code_heap.size, protection, MAP_SHARED | (address ? MAP_FIXED : 0),
	                  file, 0);

	if (view == MAP_FAILED)
		return NULL;
	madvise(view, code_heap.size, MADV_NOHUGEPAGE);
	return view;
}

static bool adopt_file(int fd)
{
	struct stat status;

	file = fd;
	if (fstat(fd, &status) < 0)
		return false;
	file_inode = status.st_ino;
	const uint8_t *runnable = map_view(code_heap.start, PROT_READ | PROT_EXEC);
	if (!runnable)
		return false;
	code_heap.start = runnable;
	writable = map_view(writable, PROT_READ | PROT_WRITE);
	return writable != NULL;
}

/* A host may close descriptors that it does not know, and reuse their numbers. */
static bool file_is_ours(void)
{
	struct stat status;

	return fstat(file, &status) == 0 && status.st_ino == file_inode;
}

/* The copy is made before the fork, since afterwards the parent may free what the child is running. */
static void before_fork(void)
{
	size_t pages = code_heap.size / code_heap.page_size;

	pthread_mutex_lock(&lock);
	file_for_child = create_file();
	for (size_t first = 0, end;
	     file_for_child >= 0 && (first = find_bit(resident, first, pages, true)) < pages; first = end) {
		end = find_bit(resident, first, pages, false);
		size_t offset = first * code_heap.page_size, size = (end - first) * code_heap.page_size;

		if (pwrite(file_for_child, code_heap.start + offset, size, (off_t)offset) != (ssize_t)size) {
			close(file_for_child);
			file_for_child = -1;
		}
	}
}

static void after_fork_in_parent(void)
{
	if (file_for_child >= 0)
		close(file_for_child);
	pthread_mutex_unlock(&lock);
}

static void after_fork_in_child(void)
{
	uint8_t *parents_view = writable;

	if (file_is_ours())
		close(file);
	if (file_for_child < 0 || !adopt_file(file_for_child)) {
		munmap(parents_view, code_heap.size);
		writable = NULL;
	}
	pthread_mutex_unlock(&lock);
}

bool code_heap_init(struct error *error)
{
	struct rlimit file_limit;
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	size_t half = MOST_HEAP_BYTES / 2;

	/* Passing the limit on file sizes would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &file_limit) == 0 && file_limit.rlim_cur < MOST_HEAP_BYTES)
		half = (size_t)file_limit.rlim_cur / 2 / page_size * page_size;
	if (half == 0)
		return error_set(error, ERROR_SYSTEM,
		                 "the limit on file sizes (ulimit -f) leaves no room for code");
	code_heap.size = 2 * half;
	code_heap.page_size = page_size;
	page_granules = page_size / GRANULE;

	size_t words = code_heap.size / GRANULE / WORD_BITS;
	bitmap *maps = mmap(NULL, 4 * words * sizeof(bitmap), PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int fd = maps == MAP_FAILED ? -1 : create_file();
	if (fd < 0 || !adopt_file(fd)) {
		code_heap.size = 0;
		return error_set(error, ERROR_SYSTEM, "cannot map an executable memory file for code: %s",
		                 strerror(errno));
	}
	madvise(maps, 4 * words * sizeof(bitmap), MADV_NOHUGEPAGE);
	used = maps;
	last_of_block = used + words;
	freed = last_of_block + words;
	resident = freed + words;
	for (unsigned i = 0; i < 2; i++) {
		generations[i].top = generations[i].start = i * half / GRANULE;
		generations[i].end = (i + 1) * half / GRANULE;
	}
	cursors[PLACE_OLD] = cursors[PLACE_PACKED] = generations[PLACE_OLD].start;
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
	return true;
}

size_t code_heap_block_size(size_t size)
{
	return roundup(size + sizeof(uint32_t), GRANULE);
}

static struct generation *generation_of(size_t granule)
{
	return &generations[granule >= generations[PLACE_OLD].start];
}

/* The first hole of `count` granules from `start` on, or SIZE_MAX. */
static size_t find_hole(enum code_placement placement, size_t start, size_t count)
{
	size_t end = generations[placement != PLACE_YOUNG].end;
	size_t alignment = placement == PLACE_PACKED ? page_granules : 1;

	while (count <= end - start) {
		size_t limit = alignment == 1 ? start + count : roundup(start + count, alignment);
		size_t obstacle = find_bit(used, start, limit, true);

		if (obstacle == limit) {
			cursors[placement] = start + count;
			return start;
		}
		start = roundup(find_bit(used, obstacle, end, false), alignment);
	}
	return SIZE_MAX;
}

/* The first hole in [start, end) that lies wholly in resident pages, or SIZE_MAX. */
static size_t find_gap_between(size_t start, size_t end, size_t count)
{
	size_t pages = howmany(end, page_granules);

	for (size_t page = start / page_granules; (page = find_bit(resident, page, pages, true)) < pages;) {
		start = MAX(start, page * page_granules);
		page = find_bit(resident, page, pages, false);
		for (size_t limit = page * page_granules;
		     (start = find_bit(used, start, limit, false)) + count <= limit;) {
			size_t obstacle = find_bit(used, start, start + count, true);

			if (obstacle == start + count)
				return start;
			start = obstacle;
		}
	}
	return SIZE_MAX;
}

/* Searches both generations, going on from the last gap found and then round again. */
static size_t find_gap(size_t count)
{
	struct generation *first = generation_of(gap_cursor), *other = &generations[first == generations];
	size_t start = find_gap_between(gap_cursor, first->top, count);

	if (start == SIZE_MAX)
		start = find_gap_between(other->start, other->top, count);
	if (start == SIZE_MAX)
		start = find_gap_between(first->start, first->top, count);
	if (start != SIZE_MAX)
		gap_cursor = start;
	return start;
}

static bool new_pages_fit(size_t block_size)
{
	uint64_t budget = code_heap.budget;

	/* A block can reach into a fresh page at either end. */
	return !budget ||
	       code_heap.resident + (howmany(block_size, code_heap.page_size) + 1) * code_heap.page_size <=
	               budget;
}

bool code_heap_fits_budget(size_t block_size)
{
	if (new_pages_fit(block_size))
		return true;
	if (code_heap.resident > code_heap.budget)
		return false;
	pthread_mutex_lock(&lock);
	bool has_gap = block_size == 0 || find_gap(block_size / GRANULE) != SIZE_MAX;
	pthread_mutex_unlock(&lock);
	return has_gap;
}

/* A write to a page that the file cannot get would raise SIGBUS. A kernel that cannot tell gets the write. */
static bool reserve_pages(size_t start, size_t end)
{
	size_t pages = howmany(end, page_granules),
	       first = find_bit(resident, start / page_granules, pages, false);
	size_t offset = first * code_heap.page_size, size = (pages - first) * code_heap.page_size;

	if (!size)
		return true;
	long result = file_is_ours() ? TEMP_FAILURE_RETRY(fallocate(file, 0, (off_t)offset, (off_t)size))
	                             : madvise(writable + offset, size, MADV_POPULATE_WRITE);
	return result == 0 || (errno != ENOSPC && errno != ENOMEM && errno != EFAULT);
}

static void take(size_t start, size_t end)
{
	struct generation *generation = generation_of(start);

	set_bits(used, start, end, true);
	code_heap.used += (end - start) * GRANULE;
	if (end > generation->top)
		generation->top = end;
	for (size_t page = start / page_granules; page * page_granules < end; page++) {
		if (!test_bit(resident, page)) {
			set_bits(resident, page, page + 1, true);
			code_heap.resident += code_heap.page_size;
		}
	}
}

static void forget_written_pages(void)
{
	for (unsigned i = 0; i < 2; i++) {
		size_t size = (generations[i].top - generations[i].start) * GRANULE;

		if (size)
			madvise(writable + generations[i].start * GRANULE, size, MADV_DONTNEED);
	}
}

const uint8_t *code_heap_allocate(size_t size, enum code_placement placement)
{
	if (size > code_heap.size / 2 || !writable)
		return NULL;
	size_t count = code_heap_block_size(size) / GRANULE;

	pthread_mutex_lock(&lock);
	bool is_tight = placement != PLACE_PACKED && !new_pages_fit(count * GRANULE) &&
	                code_heap.resident <= code_heap.budget;
	size_t start = is_tight ? find_gap(count) : SIZE_MAX;
	if (start == SIZE_MAX)
		start = find_hole(placement, cursors[placement], count);
	for (unsigned anywhere = PLACE_YOUNG; start == SIZE_MAX && anywhere <= PLACE_OLD; anywhere++)
		start = find_hole(anywhere, generations[anywhere].start, count);
	if (start != SIZE_MAX && !reserve_pages(start, start + count))
		start = SIZE_MAX;
	if (start != SIZE_MAX)
		take(start, start + count);
	bool window_is_full = bytes_in_window >= WRITE_WINDOW_BYTES;
	bytes_in_window = window_is_full ? size : bytes_in_window + size;
	pthread_mutex_unlock(&lock);
	if (window_is_full)
		forget_written_pages();
	return start == SIZE_MAX ? NULL : code_heap.start + start * GRANULE;
}

static void flush_caches(const uint8_t *block, size_t size)
{
	__builtin___clear_cache((char *)block, (char *)block + size);
}

void code_heap_fill(const uint8_t *block, const void *bytes, size_t size, uint32_t tag)
{
	size_t block_size = code_heap_block_size(size);
	size_t last = granule_of(block + block_size) - 1;
	uint8_t *to = writable + (block - code_heap.start);

	memcpy(to, bytes, size);
	memcpy(to + block_size - sizeof(tag), &tag, sizeof(tag));
	flush_caches(block, size);
	atomic_fetch_or(&last_of_block[last / WORD_BITS], 1UL << last % WORD_BITS);
}

bool code_heap_find(const void *address, uint32_t *tag)
{
	size_t granule = granule_of(address);

	if (granule >= code_heap.size / GRANULE || !test_bit(used, granule))
		return false;
	size_t top = generation_of(granule)->top;
	size_t last = find_bit(last_of_block, granule, top, true);
	if (last >= top)
		return false;
	memcpy(tag, code_heap.start + (last + 1) * GRANULE - sizeof(*tag), sizeof(*tag));
	return true;
}

void code_heap_free(const uint8_t *block, size_t size, bool fill_with_traps)
{
	size_t block_size = code_heap_block_size(size);
	size_t last = granule_of(block + block_size) - 1;

	atomic_fetch_and(&last_of_block[last / WORD_BITS], ~(1UL << last % WORD_BITS));
	set_bits(freed, granule_of(block), last + 1, true);
	if (fill_with_traps && writable) {
		arch_fill_with_traps(writable + (block - code_heap.start), block_size);
		flush_caches(block, block_size);
	}
}

/*
 * No core may still hold instructions fetched from a freed block. On a kernel without this call, the signal
 * that each running thread took in the same cycle has had that effect.
 */
static void synchronise_cores(void)
{
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0) < 0 &&
	    syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0) == 0)
		syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0);
#ifndef __x86_64__
	/* qemu-user sees no write through the other view, and would run its old translations. */
	if (file_is_ours())
		map_view(code_heap.start, PROT_READ | PROT_EXEC);
#endif
}

void code_heap_recycle(void)
{
	bool is_synchronised = false;

	for (unsigned i = 0; i < 2; i++) {
		size_t top = generations[i].top;

		for (size_t start = generations[i].start, end;
		     (start = find_bit(freed, start, top, true)) < top; start = end) {
			if (!is_synchronised)
				synchronise_cores();
			is_synchronised = true;
			end = find_bit(freed, start, MIN(top, start + PAGES_PER_STEP * page_granules), false);
			set_bits(freed, start, end, false);
			pthread_mutex_lock(&lock);
			set_bits(used, start, end, false);
			code_heap.used -= (end - start) * GRANULE;
			pthread_mutex_unlock(&lock);
		}
	}
	pthread_mutex_lock(&lock);
	cursors[PLACE_YOUNG] = generations[PLACE_YOUNG].start;
	cursors[PLACE_OLD] = cursors[PLACE_PACKED] = generations[PLACE_OLD].start;
	pthread_mutex_unlock(&lock);
}

static bool is_returnable(size_t page)
{
	return test_bit(resident, page) && page_use(page) == 0;
}

/* Returns how many pages went, from `first` on. MADV_DONTNEED would leave them in the file. */
static size_t punch_hole(size_t first, size_t limit)
{
	size_t end = first;

	pthread_mutex_lock(&lock);
	while (end < limit && is_returnable(end))
		end++;
	size_t size = (end - first) * code_heap.page_size;
	if (madvise(writable + first * code_heap.page_size, size, MADV_REMOVE) == 0) {
#ifndef __x86_64__
		/* qemu-user reports success and does nothing. */
		if (file_is_ours())
			fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			          (off_t)(first * code_heap.page_size), (off_t)size);
#endif
		set_bits(resident, first, end, false);
		code_heap.resident -= size;
	} else {
		end = first;
	}
	pthread_mutex_unlock(&lock);
	return end - first;
}

size_t code_heap_return_pages(void)
{
	size_t returned = 0;

	if (!writable)
		return 0;
	for (unsigned i = 0; i < 2; i++) {
		size_t end = howmany(generations[i].top, page_granules);

		for (size_t page = generations[i].start / page_granules; page < end; page++) {
			if (is_returnable(page))
				returned += punch_hole(page, MIN(end, page + PAGES_PER_STEP));
		}
	}
	return returned * code_heap.page_size;
}

size_t code_heap_least_page_use(const uint8_t *block, size_t size)
{
	size_t first = granule_of(block), last = granule_of(block + code_heap_block_size(size)) - 1;

	return MIN(page_use(first / page_granules), page_use(last / page_granules));
}
