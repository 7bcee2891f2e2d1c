/*
 * The binary is stripped, but its table of internal calls pairs each function with its name, and both
 * pointers have a relocation. So a name leads to its function, and that function's code to the global.
 */
#include "daemon/collect/coreclr_image.h"

#include <elf.h>
#include <unistd.h>

#include "daemon/collect/support.h"
#include "proto/bytes.h"

enum {
	MAX_SEGMENTS = 32,
	MAX_IMAGE_SIZE = 64 << 20,
	MAX_DYNAMIC_ENTRIES = 128,
	MAX_COPIES_OF_NAME = 4,
	LONGEST_NAME = 32,
	CHUNK_SIZE = 32768,
	PROLOGUE_SIZE = 32,
	FUNCTION_SIZE = 160,
};

#define NAME_PREFIX "GetCompil"
static const char *const function_names[CORECLR_TOTAL_COUNT] = {
        [CORECLR_IL_BYTES] = NAME_PREFIX "edILBytes",
        [CORECLR_METHODS] = NAME_PREFIX "edMethodCount",
        [CORECLR_TICKS] = NAME_PREFIX "ationTimeInTicks",
};

struct image {
	int fd;
	uint64_t base;
	Elf64_Ehdr header;
	Elf64_Phdr segments[MAX_SEGMENTS];
	uint64_t relocations, relocation_count;
};

/* What has been found of one internal call. */
struct entry {
	uint64_t names[MAX_COPIES_OF_NAME]; /* addresses of its name */
	size_t name_count;
	uint64_t name_slot; /* the table slot that points to the name */
	unsigned slot_count;
	uint64_t function;
};

static bool read_at(const struct image *image, uint64_t offset, void *to, size_t size)
{
	return offset < MAX_IMAGE_SIZE &&
	       pread(image->fd, to, size, (off_t)(image->base + offset)) == (ssize_t)size;
}

static bool read_headers(struct image *image)
{
	const Elf64_Ehdr *header = &image->header;
	return read_at(image, 0, &image->header, sizeof(*header)) &&
	       memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_ident[EI_CLASS] == ELFCLASS64 &&
	       header->e_ident[EI_DATA] == ELFDATA2LSB && header->e_phentsize == sizeof(Elf64_Phdr) &&
	       header->e_phnum <= MAX_SEGMENTS &&
	       read_at(image, header->e_phoff, image->segments, header->e_phnum * sizeof(Elf64_Phdr));
}

/* The loaded segment with these permissions that holds the range. */
static const Elf64_Phdr *segment_of(const struct image *image, uint64_t address, uint64_t size,
                                    unsigned flags)
{
	for (size_t i = 0; i < image->header.e_phnum; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
		    address >= segment->p_vaddr && size <= segment->p_memsz &&
		    address - segment->p_vaddr <= segment->p_memsz - size)
			return segment;
	}
	return NULL;
}

static bool read_loaded(const struct image *image, uint64_t address, void *to, size_t size, unsigned flags)
{
	const Elf64_Phdr *segment = segment_of(image, address, size, flags);
	return segment && read_at(image, segment->p_offset + (address - segment->p_vaddr), to, size);
}

static size_t smaller(uint64_t a, size_t b)
{
	return a < b ? (size_t)a : b;
}

static bool find_build_id_note(struct cursor notes, struct build_id *id)
{
	while (notes.left) {
		uint32_t name_size = cursor_u32(&notes);
		uint32_t size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		const uint8_t *name = cursor_take(&notes, name_size);
		cursor_take(&notes, -name_size % 4);
		const uint8_t *bytes = cursor_take(&notes, size);
		if (bytes && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, name_size) == 0 && size >= 8 && size <= sizeof(id->bytes)) {
			*id = (struct build_id){0};
			memcpy(id->bytes, bytes, size);
			return true;
		}
		cursor_take(&notes, -size % 4);
	}
	return false;
}

bool coreclr_read_build_id(int fd, uint64_t base, struct build_id *id)
{
	struct image image = {.fd = fd, .base = base};
	if (!read_headers(&image))
		return false;
	for (size_t i = 0; i < image.header.e_phnum; i++) {
		const Elf64_Phdr *segment = &image.segments[i];
		uint8_t notes[512];
		size_t size = smaller(segment->p_filesz, sizeof(notes));
		if (segment->p_type == PT_NOTE &&
		    read_at(&image, base ? segment->p_vaddr : segment->p_offset, notes, size) &&
		    find_build_id_note(cursor_over(notes, size), id))
			return true;
	}
	return false;
}

static void find_relocations(struct image *image, const Elf64_Phdr *dynamic)
{
	Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
	size_t count = smaller(dynamic->p_filesz / sizeof(Elf64_Dyn), MAX_DYNAMIC_ENTRIES);
	if (!read_at(image, dynamic->p_offset, entries, count * sizeof(Elf64_Dyn)))
		return;
	for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
		if (entries[i].d_tag == DT_RELA)
			image->relocations = entries[i].d_un.d_ptr;
		if (entries[i].d_tag == DT_RELASZ)
			image->relocation_count = entries[i].d_un.d_val / sizeof(Elf64_Rela);
	}
}

static void note_name(struct entry *entries, const char *text, uint64_t address)
{
	for (size_t i = 0; i < CORECLR_TOTAL_COUNT; i++)
		if (strcmp(text, function_names[i]) == 0 && entries[i].name_count < MAX_COPIES_OF_NAME)
			entries[i].names[entries[i].name_count++] = address;
}

static void find_names(const struct image *image, const Elf64_Phdr *segment, struct entry *entries)
{
	/* Each read goes a little past its chunk, for a name that starts at the very end. */
	char chunk[CHUNK_SIZE + LONGEST_NAME + 1];
	for (uint64_t done = 0; done < segment->p_filesz; done += CHUNK_SIZE) {
		size_t size = smaller(segment->p_filesz - done, CHUNK_SIZE + LONGEST_NAME);
		if (!read_at(image, segment->p_offset + done, chunk, size))
			return;
		chunk[size] = '\0';
		for (const char *at = chunk;
		     (at = memmem(at, (size_t)(chunk + size - at), NAME_PREFIX, strlen(NAME_PREFIX))) &&
		     at < chunk + CHUNK_SIZE;
		     at++)
			note_name(entries, at, segment->p_vaddr + done + (uint64_t)(at - chunk));
	}
}

static void match_name_slot(struct entry *entry, const Elf64_Rela *relocation)
{
	for (size_t i = 0; i < entry->name_count; i++) {
		if ((uint64_t)relocation->r_addend == entry->names[i]) {
			entry->name_slot = relocation->r_offset;
			entry->slot_count++;
		}
	}
}

static void match_function_slot(struct entry *entry, const Elf64_Rela *relocation)
{
	if (relocation->r_offset == entry->name_slot - sizeof(uint64_t))
		entry->function = (uint64_t)relocation->r_addend;
}

static bool match_relocations(const struct image *image, struct entry *entries,
                              void (*match)(struct entry *, const Elf64_Rela *))
{
	Elf64_Rela chunk[CHUNK_SIZE / sizeof(Elf64_Rela)];
	for (uint64_t done = 0; done < image->relocation_count; done += LENGTH_OF(chunk)) {
		size_t count = smaller(image->relocation_count - done, LENGTH_OF(chunk));
		if (!read_loaded(image, image->relocations + done * sizeof(Elf64_Rela), chunk,
		                 count * sizeof(Elf64_Rela), PF_R))
			return false;
		for (size_t i = 0; i < count; i++)
			for (size_t total = 0; total < CORECLR_TOTAL_COUNT; total++)
				if (chunk[i].r_info == R_X86_64_RELATIVE)
					match(&entries[total], &chunk[i]);
	}
	return true;
}

/* The function is `currentThread ? per_thread_total : global`. Returns the global's address, or 0. */
static uint64_t global_read_by(const struct image *image, uint64_t function)
{
	static const char test_byte_and_jump[] = "\x40\x84\xFF\x74"; /* test dil, dil; je */
	static const char test_word_and_jump[] = "\x85\xFF\x74";     /* test edi, edi; je */
	static const char load_global[] = "\x48\x8B\x05";            /* mov rax, [rip + disp32] */

	uint8_t code[FUNCTION_SIZE];
	if (!read_loaded(image, function, code, sizeof(code), PF_X))
		return 0;
	const char *pattern = test_byte_and_jump;
	const uint8_t *test = memmem(code, PROLOGUE_SIZE, pattern, strlen(pattern));
	if (!test) {
		pattern = test_word_and_jump;
		test = memmem(code, PROLOGUE_SIZE, pattern, strlen(pattern));
	}
	if (!test)
		return 0;

	struct cursor in = cursor_over(code, sizeof(code));
	cursor_take(&in, (size_t)(test - code) + strlen(pattern));
	uint8_t distance = cursor_u8(&in);
	cursor_take(&in, distance);
	const uint8_t *load = cursor_take(&in, strlen(load_global));
	int32_t displacement = (int32_t)cursor_u32(&in);
	if (in.failed || distance > INT8_MAX ||
	    load != memmem(code, sizeof(code), load_global, strlen(load_global)))
		return 0;
	return function + (uint64_t)(in.at - code) + (uint64_t)(int64_t)displacement;
}

static const char *find_functions(struct image *image, struct entry *entries)
{
	uint64_t searched = 0;
	for (size_t i = 0; i < image->header.e_phnum; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		if (segment->p_type == PT_DYNAMIC)
			find_relocations(image, segment);
		if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W))
			continue;
		if (segment->p_filesz > MAX_IMAGE_SIZE - searched)
			return "it is larger than the limit of 64 MiB";
		searched += segment->p_filesz;
		find_names(image, segment, entries);
	}
	if (!match_relocations(image, entries, match_name_slot) ||
	    !match_relocations(image, entries, match_function_slot))
		return "its relocations cannot be read";
	for (size_t i = 0; i < CORECLR_TOTAL_COUNT; i++) {
		if (!entries[i].name_count)
			return "it keeps no JIT totals";
		if (entries[i].slot_count != 1 || !entries[i].function)
			return "its table of internal calls has an unknown layout";
	}
	return NULL;
}

const char *coreclr_recognise(int fd, struct coreclr_layout *layout)
{
	struct image image = {.fd = fd};
	if (!read_headers(&image) || image.header.e_machine != EM_X86_64 || image.header.e_type != ET_DYN)
		return "it is not an x86-64 shared object";
	const Elf64_Phdr *first = segment_of(&image, 0, sizeof(Elf64_Ehdr), PF_R);
	if (!first || first->p_offset != 0)
		return "it is not linked at address 0";

	struct entry entries[CORECLR_TOTAL_COUNT] = {0};
	const char *refusal = find_functions(&image, entries);
	if (refusal)
		return refusal;
	for (size_t i = 0; i < CORECLR_TOTAL_COUNT; i++) {
		uint64_t global = global_read_by(&image, entries[i].function);
		if (!global || global % sizeof(uint64_t) ||
		    !segment_of(&image, global, sizeof(uint64_t), PF_W))
			return "the code that reads its JIT totals has an unknown shape";
		for (size_t earlier = 0; earlier < i; earlier++)
			if (layout->totals[earlier] == global)
				return "two of its JIT totals share an address";
		layout->totals[i] = global;
	}
	return NULL;
}
