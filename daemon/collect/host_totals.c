/* Reading a CoreCLR's JIT totals from outside. Only its headers and the three words are touched. */
#include "daemon/collect/host_internal.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <uthash.h>

#include "daemon/collect/coreclr_image.h"

enum { MAX_IMAGES = 64, READ_ATTEMPTS = 100 };

/* The owner is part of the key, so that one user's forged build id cannot mislead us about another's. */
struct image_key {
	struct build_id id;
	uid_t uid;
};

struct host_image {
	struct image_key key;
	struct coreclr_layout layout;
	const char *refusal;
	UT_hash_handle hh;
};

struct host_reading {
	struct host_process process;
	int memory; /* stays with this address space: it reads nothing after an exit or an exec */
	uint64_t addresses[CORECLR_TOTAL_COUNT];
	UT_hash_handle hh;
};

/* The first mapping of the file that holds the runtime. */
struct runtime_file {
	const char *wanted_suffix;
	char *path;
	uint64_t start, end;
	unsigned copies;
};

static void note_runtime_file(void *context, const struct procfs_mapping *mapping)
{
	struct runtime_file *file = context;
	if (mapping->offset != 0 || !collect_has_suffix(mapping->path, file->wanted_suffix))
		return;
	free(file->path);
	file->path = collect_allocated(strdup(mapping->path));
	file->start = mapping->start;
	file->end = mapping->end;
	file->copies++;
}

struct address_search {
	uint64_t address;
	struct runtime_file *file;
};

static void note_program_file(void *context, const struct procfs_mapping *mapping)
{
	const struct address_search *search = context;
	if (mapping->start <= search->address && search->address < mapping->end)
		note_runtime_file(search->file, mapping);
}

/* A single-file application has the runtime linked in, and maps parts of itself again as data. */
static void find_program_file(const struct host_subject *subject, struct runtime_file *file)
{
	uint64_t vector[256] = {0};
	procfs_read(subject->dir, "auxv", (char *)vector, sizeof(vector));
	struct address_search search = {0, file};
	for (size_t i = 0; i < LENGTH_OF(vector); i += 2)
		if (vector[i] == AT_PHDR)
			search.address = vector[i + 1];
	file->wanted_suffix = "";
	procfs_each_mapping(subject->dir, note_program_file, &search);
}

/* A package upgrade may have replaced the file on disk, so only one with the loaded build id will do. */
static int open_loaded_file(const struct host_subject *subject, const struct runtime_file *file,
                            const struct build_id *loaded)
{
	SCOPED_TEXT mapped = collect_format("map_files/%" PRIx64 "-%" PRIx64, file->start, file->end);
	const char *links[] = {mapped, NULL, "exe"};
	for (size_t i = 0; i < LENGTH_OF(links); i++) {
		int fd = procfs_reopen_regular(links[i] ? procfs_open_in(subject->dir, links[i], O_PATH)
		                                        : procfs_resolve(subject->dir, file->path));
		struct build_id id;
		if (fd >= 0 && coreclr_read_build_id(fd, 0, &id) && memcmp(&id, loaded, sizeof(id)) == 0)
			return fd;
		collect_close_scoped(&fd);
	}
	return -1;
}

static void forget_oldest_image(struct host *host)
{
	struct host_image *oldest = host->images;
	HASH_DEL(host->images, oldest);
	free(oldest);
}

static bool recall_image(struct host *host, struct host_image *image)
{
	HOST_LOCKED(host);
	const struct host_image *known;
	HASH_FIND(hh, host->images, &image->key, sizeof(image->key), known);
	if (known)
		*image = *known;
	return known;
}

static void remember_image(struct host *host, const struct host_image *image)
{
	HOST_LOCKED(host);
	if (HASH_COUNT(host->images) == MAX_IMAGES)
		forget_oldest_image(host);
	struct host_image *kept = collect_zeroed(sizeof(*kept));
	*kept = *image;
	HASH_ADD(hh, host->images, key, sizeof(kept->key), kept);
}

/* `image` starts zeroed. */
static bool find_image(struct host *host, const struct host_subject *subject, const struct runtime_file *file,
                       int memory, struct host_image *image)
{
	struct procfs_status status;
	if (!procfs_read_status(subject->dir, &status) ||
	    !coreclr_read_build_id(memory, file->start, &image->key.id))
		return false;
	image->key.uid = status.uid;
	if (recall_image(host, image))
		return true;
	SCOPED_FD fd = open_loaded_file(subject, file, &image->key.id);
	if (fd < 0)
		return false;
	image->refusal = coreclr_recognise(fd, &image->layout);
	remember_image(host, image);
	return true;
}

static int locate_totals(struct host *host, const struct host_subject *subject, struct host_reading *reading,
                         struct host_reply *reply)
{
	reading->memory = procfs_open_in(subject->dir, "mem", O_RDONLY);
	struct runtime_file file = {.wanted_suffix = HOST_CORECLR_LIBRARY};
	if (reading->memory < 0 || !procfs_each_mapping(subject->dir, note_runtime_file, &file))
		return host_refuse(reply, errno, "cannot read its memory: %m");
	if (!file.copies)
		find_program_file(subject, &file);
	SCOPED_TEXT path = file.path;
	if (!path || file.copies != 1)
		return host_refuse(reply, ENOTSUP, "it does not have exactly one runtime loaded");

	struct host_image image;
	memset(&image, 0, sizeof(image)); /* The key's padding is hashed too. */
	if (!find_image(host, subject, &file, reading->memory, &image))
		return host_refuse(reply, ENOTSUP, "no file has the build id of the runtime that it loaded");
	if (image.refusal)
		return host_refuse(reply, ENOTSUP, "its runtime is not recognised: %s", image.refusal);
	for (size_t i = 0; i < CORECLR_TOTAL_COUNT; i++)
		reading->addresses[i] = file.start + image.layout.totals[i];
	return 0;
}

/* The kernel may copy a word in pieces, so a value counts when two reads agree. */
static bool read_word(int memory, uint64_t address, uint64_t *value)
{
	uint64_t previous = 0;
	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++, previous = *value) {
		if (pread(memory, value, sizeof(*value), (off_t)address) != sizeof(*value))
			return false;
		if (attempt && *value == previous)
			return true;
	}
	return false;
}

static void free_reading(struct host_reading *reading)
{
	if (reading)
		collect_close_scoped(&reading->memory);
	free(reading);
}

/* With the lock held. A reading is out of the table while it is in use, since reading can hang. */
static struct host_reading *take_out(struct host *host, pid_t pid)
{
	struct host_reading *reading;
	HASH_FIND_INT(host->readings, &pid, reading);
	if (reading)
		HASH_DEL(host->readings, reading);
	return reading;
}

static struct host_reading *borrow(struct host *host, struct host_process process)
{
	HOST_LOCKED(host);
	struct host_reading *reading = take_out(host, process.pid);
	if (reading && host_process_equals(reading->process, process))
		return reading;
	free_reading(reading);
	return NULL;
}

static void put_back(struct host *host, const struct host_subject *subject, struct host_reading *reading)
{
	HOST_LOCKED(host);
	/* If the process has gone meanwhile, the request to forget it may have come already. */
	if (faccessat(subject->dir, "stat", F_OK, 0) != 0) {
		free_reading(reading);
		return;
	}
	free_reading(take_out(host, subject->pid));
	HASH_ADD_INT(host->readings, process.pid, reading);
}

int host_forget(struct host *host, const struct host_subject *subject, const struct host_request *request,
                struct host_reply *reply)
{
	(void)subject;
	(void)reply;
	free_reading(borrow(host, request->process));
	return -1;
}

void host_free_readings(struct host *host)
{
	while (host->readings)
		free_reading(take_out(host, host->readings->process.pid));
	while (host->images)
		forget_oldest_image(host);
}

void host_read_totals(struct host *host, const struct host_subject *subject, struct host_reply *reply)
{
	struct host_process process = {subject->pid, subject->stat.start_ticks, subject->stat.program};
	struct host_reading *reading = borrow(host, process);
	if (!reading) {
		reading = collect_zeroed(sizeof(*reading));
		reading->process = process;
		/* What was located in a successor must not pass for this program's. */
		struct host_subject after = *subject;
		if (locate_totals(host, subject, reading, reply) == 0)
			host_check_subject(&after, &process, reply);
	}
	struct host_totals *totals = &reply->figures.totals;
	uint64_t *values[] = {[CORECLR_IL_BYTES] = &totals->il_bytes,
	                      [CORECLR_METHODS] = &totals->methods,
	                      [CORECLR_TICKS] = &totals->ticks};
	for (size_t i = 0; i < CORECLR_TOTAL_COUNT && !reply->error; i++)
		if (!read_word(reading->memory, reading->addresses[i], values[i]))
			host_refuse(reply, ESRCH, "the runtime has ended");
	if (reply->error)
		free_reading(reading);
	else
		put_back(host, subject, reading);
}
