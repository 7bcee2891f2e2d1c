#include "agent/jitdump.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/self.h"
#include "agent/status.h"
#include "proto/bytes.h"

enum { MAGIC = 0x4A695444, FORMAT_VERSION = 1, HEADER_SIZE = 40, RECORD_LOAD = 0, LOAD_FIXED_SIZE = 56 };

#if defined(__x86_64__)
#define ELF_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define ELF_MACHINE EM_AARCH64
#else
#define ELF_MACHINE EM_ARM
#endif

static _Atomic int dump_fd = -1;

/* One write to a file opened for appending, so that the records of threads do not mix. Frees `record`. */
static bool append(int fd, struct builder *record)
{
	bool whole = !record->failed &&
	             TEMP_FAILURE_RETRY(write(fd, record->data, record->size)) == (ssize_t)record->size;
	builder_fini(record);
	return whole;
}

static bool write_header(int fd)
{
	struct builder header = {0};
	builder_u32(&header, MAGIC);
	builder_u32(&header, FORMAT_VERSION);
	builder_u32(&header, HEADER_SIZE);
	builder_u32(&header, ELF_MACHINE);
	builder_u32(&header, 0);
	builder_u32(&header, (uint32_t)getpid());
	builder_u64(&header, clock_ns());
	builder_u64(&header, 0); /* flags */
	return append(fd, &header);
}

enum pitchpipe_status jitdump_open(const char *folder)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/jit-%d.dump", folder, getpid());
	/* Made anew, so that nobody's link in a shared folder is followed. */
	unlink(path);
	int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
	/* perf finds the file by this executable mapping. */
	if (fd >= 0 && write_header(fd) &&
	    mmap(NULL, HEADER_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED) {
		dump_fd = fd;
		return PITCHPIPE_OK;
	}
	enum pitchpipe_status status = status_fail(PITCHPIPE_ERROR_SYSTEM, "cannot create %s: %m", path);
	if (fd >= 0)
		close(fd);
	return status;
}

bool jitdump_is_open(void)
{
	return dump_fd >= 0;
}

void jitdump_write_load(const char *name, const void *code, size_t size)
{
	static _Atomic uint64_t loads;
	size_t name_size = strlen(name) + 1;
	struct builder record = {0};
	builder_u32(&record, RECORD_LOAD);
	builder_u32(&record, (uint32_t)(LOAD_FIXED_SIZE + name_size + size));
	builder_u64(&record, clock_ns());
	builder_u32(&record, (uint32_t)getpid());
	builder_u32(&record, (uint32_t)gettid());
	builder_u64(&record, (uintptr_t)code); /* where it is mapped */
	builder_u64(&record, (uintptr_t)code); /* where it starts */
	builder_u64(&record, size);
	builder_u64(&record, loads++);
	builder_bytes(&record, name, name_size);
	builder_bytes(&record, code, size);
	/* Nothing after a cut record could be read. The descriptor stays open, as others may be writing. */
	if (!append(dump_fd, &record) && atomic_exchange(&dump_fd, -1) >= 0)
		status_message("the jitdump file cannot be written, and ends here");
}
