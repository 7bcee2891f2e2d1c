#include "daemon/bpf/sites.h"

#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/user.h>

#include "daemon/collect/support.h"
#include "proto/bytes.h"

#define PROVIDER "pitchpipe"

enum { NOTE_TYPE_STAPSDT = 3, NOTES_SIZE_MAX = 1 << 20, HEADERS_MAX = 256 };

/* docs/suspension.md describes the probes. */
static const struct probe {
	const char *name;
	enum trace_kind kind;
	int arguments_read;
} probes[] = {
        {"suspend_begin", TRACE_BEGIN, 2},  {"thread_signalled", TRACE_SIGNALLED, 2},
        {"thread_parked", TRACE_PARKED, 3}, {"suspend_stopped", TRACE_STOPPED, 1},
        {"suspend_end", TRACE_END, 3},
};

/* The offset in the kernel's struct pt_regs of a register in the assembler's spelling, or -1. */
static int register_offset(const char *name, size_t length)
{
#if defined(__x86_64__)
#define REGISTER(wide, narrow)                                                  \
	{                                                                       \
		"%" #wide, "%" #narrow, offsetof(struct user_regs_struct, wide) \
	}
	static const struct {
		const char *wide;
		const char *narrow;
		int offset;
	} registers[] = {REGISTER(rax, eax),  REGISTER(rbx, ebx),  REGISTER(rcx, ecx),  REGISTER(rdx, edx),
	                 REGISTER(rsi, esi),  REGISTER(rdi, edi),  REGISTER(rbp, ebp),  REGISTER(rsp, esp),
	                 REGISTER(r8, r8d),   REGISTER(r9, r9d),   REGISTER(r10, r10d), REGISTER(r11, r11d),
	                 REGISTER(r12, r12d), REGISTER(r13, r13d), REGISTER(r14, r14d), REGISTER(r15, r15d)};
	char word[8];
	snprintf(word, sizeof(word), "%.*s", (int)length, name);
	for (size_t i = 0; i < LENGTH_OF(registers); i++)
		if (!strcmp(word, registers[i].wide) || !strcmp(word, registers[i].narrow))
			return registers[i].offset;
	return -1;
#else /* AArch64 */
	char *end;
	unsigned long number = length > 1 && strchr("xw", *name) ? strtoul(name + 1, &end, 10) : 31;
	return number < 31 && end == name + length ? (int)(number * sizeof(uint64_t)) : -1;
#endif
}

/* `arguments` is like "8@%rdi -4@%esi". */
static int argument_offset(const char *arguments, int index)
{
	for (int i = 0; i <= index; i++) {
		if (!(arguments = strchr(arguments, '@')))
			return -1;
		arguments++;
	}
	return register_offset(arguments, strcspn(arguments, " "));
}

/* 0 if no segment with that permission holds the address. */
static uint64_t file_offset(Elf *elf, uint64_t address, unsigned permission)
{
	GElf_Phdr segment;
	for (int i = 0; i < HEADERS_MAX && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & permission &&
		    address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

static const char *take_string(struct cursor *in)
{
	const char *text =
	        (const char *)cursor_take(in, in->left ? strnlen((const char *)in->at, in->left) + 1 : 1);
	return text ? text : "";
}

/* A note holds the addresses of the site, of a base and of the semaphore, and then three strings. */
static const char *add_site(Elf *elf, struct cursor note, struct sites *sites)
{
	uint64_t address = cursor_u64(&note);
	cursor_u64(&note);
	uint64_t semaphore = cursor_u64(&note);
	const char *provider = take_string(&note);
	const char *name = take_string(&note);
	const char *arguments = take_string(&note);
	for (const struct probe *probe = probes; probe < probes + LENGTH_OF(probes); probe++) {
		if (strcmp(provider, PROVIDER) != 0 || strcmp(name, probe->name) != 0)
			continue;
		union site_cookie cookie = {0};
		cookie.kind = probe->kind;
		for (int i = 0; i < probe->arguments_read; i++) {
			int offset = argument_offset(arguments, i);
			if (offset < 0)
				return "a probe's argument is missing or not in a register";
			cookie.registers[i] = offset / sizeof(uint64_t);
		}
		if (sites->count == SITES_MAX)
			return "it has too many probe sites";
		size_t i = sites->count++;
		sites->offsets[i] = file_offset(elf, address, PF_X);
		sites->semaphore_offsets[i] = semaphore ? file_offset(elf, semaphore, PF_W) : 0;
		sites->cookies[i] = cookie;
		if (!sites->offsets[i] || (semaphore && !sites->semaphore_offsets[i]))
			return "a probe lies outside its file";
	}
	return NULL;
}

static Elf_Data *find_notes(Elf *elf)
{
	size_t names;
	size_t count;
	GElf_Shdr header;
	if (gelf_getclass(elf) != ELFCLASS64 || elf_getshdrnum(elf, &count) != 0 || count > HEADERS_MAX ||
	    elf_getshdrstrndx(elf, &names) != 0 || !gelf_getshdr(elf_getscn(elf, names), &header) ||
	    header.sh_size > NOTES_SIZE_MAX || header.sh_flags & SHF_COMPRESSED)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name =
		        gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
		if (name && !strcmp(name, ".note.stapsdt"))
			return header.sh_size <= NOTES_SIZE_MAX ? elf_getdata(section, NULL) : NULL;
	}
	return NULL;
}

const char *sites_read(int file, struct sites *sites)
{
	sites->count = 0;
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(file, ELF_C_READ, NULL); /* Not mapped: its owner could truncate it. */
	Elf_Data *notes = elf ? find_notes(elf) : NULL;
	const char *problem = NULL;
	GElf_Nhdr header;
	size_t name;
	size_t content;
	for (size_t at = 0; notes && !problem && (at = gelf_getnote(notes, at, &header, &name, &content));)
		if (header.n_type == NOTE_TYPE_STAPSDT)
			problem = add_site(elf, cursor_over((char *)notes->d_buf + content, header.n_descsz),
			                   sites);
	elf_end(elf);
	return problem;
}
