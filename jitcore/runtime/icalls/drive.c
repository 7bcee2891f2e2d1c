/* DriveInfo. A drive is a mount point. */
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/icalls/system.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/throw.h"

#include <errno.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>

struct mount {
	struct mount *earlier;
	struct mntent entry;
	char text[2 * PATH_MAX];
};

/* The latest mount, which hides any earlier one at the same place. The list is collected. */
static struct mount *read_mounts(void)
{
	struct mount *latest = NULL, *next;
	FILE *file = setmntent("/proc/self/mounts", "re");

	if (!file) {
		throw_if_exhausted(errno, "the list of mounts");
		return NULL;
	}
	while ((next = heap_alloc(sizeof(*next), true)) &&
	       getmntent_r(file, &next->entry, next->text, sizeof(next->text))) {
		next->earlier = latest;
		latest = next;
	}
	endmntent(file);
	if (!next)
		throw_out_of_memory();
	return latest;
}

static struct array *list_drives(void)
{
	struct mount *mounts = read_mounts();
	intptr_t count = 0;

	for (struct mount *mount = mounts; mount; mount = mount->earlier)
		count++;

	struct array *names = vector_new(type_primitive(TYPE_STRING), count);

	for (struct mount *mount = mounts; mount; mount = mount->earlier)
		ARRAY_AT(names, struct string *, --count) = string_from_utf8(mount->entry.mnt_dir);
	return names;
}

/* NULL unless the path is a mount point. */
static const char *file_system_at(const uint16_t *root)
{
	const char *path = path_to_utf8(root);

	for (struct mount *mount = read_mounts(); mount; mount = mount->earlier) {
		if (strcmp(mount->entry.mnt_dir, path) == 0)
			return mount->entry.mnt_type;
	}
	return NULL;
}

static struct string *get_format(const uint16_t *root)
{
	return string_from_utf8(file_system_at(root));
}

static uint32_t get_type(const uint16_t *root)
{
	enum { NO_ROOT = 1, FIXED = 3, NETWORK, OPTICAL, RAM };
	static const struct {
		const char *prefix;
		uint32_t type;
	} kinds[] = {{"nfs", NETWORK},  {"cifs", NETWORK},    {"smb", NETWORK}, {"9p", NETWORK},
	             {"ceph", NETWORK}, {"iso9660", OPTICAL}, {"udf", OPTICAL}, {"tmpfs", RAM},
	             {"ramfs", RAM},    {"proc", RAM},        {"sysfs", RAM},   {"dev", RAM},
	             {"cgroup", RAM}};
	const char *file_system = file_system_at(root);

	if (!file_system)
		return NO_ROOT;
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (strncmp(file_system, kinds[i].prefix, strlen(kinds[i].prefix)) == 0)
			return kinds[i].type;
	}
	return FIXED;
}

static bool get_space(const uint16_t *path, int32_t length, uint64_t *available, uint64_t *total,
                      uint64_t *unused, int32_t *error)
{
	struct statvfs status;

	if (statvfs(utf16_to_utf8(path, length, NULL), &status) < 0) {
		*error = windows_error(errno);
		return false;
	}
	*available = (uint64_t)status.f_bavail * status.f_frsize;
	*total = (uint64_t)status.f_blocks * status.f_frsize;
	*unused = (uint64_t)status.f_bfree * status.f_frsize;
	*error = 0;
	return true;
}

const struct icall drive_icalls[] = {
        ICALL_TYPE("System.Environment"),
        ICALL("GetLogicalDrivesInternal", list_drives),
        ICALL_TYPE("System.IO.DriveInfo"),
        ICALL("GetDriveFormatInternal", get_format),
        ICALL("GetDriveTypeInternal", get_type),
        ICALL("GetDiskFreeSpaceInternal", get_space),
        ICALL_END,
};
