/* A small ELF image of the shape that the libcoreclr recogniser knows. */
#ifndef PITCHPIPE_TESTS_COLLECT_TINY_IMAGE_H
#define PITCHPIPE_TESTS_COLLECT_TINY_IMAGE_H

#include <elf.h>
#include <string.h>

#include "daemon/collect/coreclr_image.h"

enum { DATA = 0x10000, TABLE = DATA + 0x100, LOAD_AT = 12, AFTER_LOAD = LOAD_AT + 7 };

static struct tiny_image {
	Elf64_Ehdr header;
	Elf64_Phdr segments[4];
	struct {
		Elf64_Nhdr header;
		char name[4];
		char id[20];
	} note;
	Elf64_Dyn dynamic[3];
	Elf64_Rela relocations[7];
	char names[CORECLR_TOTAL_COUNT][32];
	uint8_t code[CORECLR_TOTAL_COUNT][160];
} image;

#define ADDRESS_OF(member) ((uint64_t)((char *)&image.member - (char *)&image))

static inline void point_at(size_t total, uint64_t global)
{
	int32_t displacement = (int32_t)(global - ADDRESS_OF(code[total][AFTER_LOAD]));
	memcpy(&image.code[total][AFTER_LOAD - 4], &displacement, sizeof(displacement));
}

static inline int make_image(void **state)
{
	(void)state;
	image = (struct tiny_image){
	        .header = {.e_ident = {0x7F, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
	                   .e_type = ET_DYN,
	                   .e_machine = EM_X86_64,
	                   .e_phoff = ADDRESS_OF(segments),
	                   .e_phentsize = sizeof(Elf64_Phdr),
	                   .e_phnum = 4},
	        .segments = {{.p_type = PT_LOAD,
	                      .p_flags = PF_R | PF_X,
	                      .p_filesz = sizeof(image),
	                      .p_memsz = sizeof(image)},
	                     {.p_type = PT_LOAD, .p_flags = PF_R | PF_W, .p_vaddr = DATA, .p_memsz = 0x1000},
	                     {.p_type = PT_NOTE,
	                      .p_offset = ADDRESS_OF(note),
	                      .p_filesz = sizeof(image.note)},
	                     {.p_type = PT_DYNAMIC,
	                      .p_offset = ADDRESS_OF(dynamic),
	                      .p_filesz = sizeof(image.dynamic)}},
	        .note = {{4, 20, NT_GNU_BUILD_ID}, "GNU", "some build id"},
	        .dynamic = {{DT_RELA, {ADDRESS_OF(relocations)}}, {DT_RELASZ, {sizeof(image.relocations)}}},
	        .names = {"GetCompiledILBytes", "GetCompiledMethodCount", "GetCompilationTimeInTicks"},
	};
	for (size_t i = 0; i < CORECLR_TOTAL_COUNT; i++) {
		image.relocations[2 * i] =
		        (Elf64_Rela){TABLE + 16 * i, R_X86_64_RELATIVE, (int64_t)ADDRESS_OF(code[i])};
		image.relocations[2 * i + 1] =
		        (Elf64_Rela){TABLE + 16 * i + 8, R_X86_64_RELATIVE, (int64_t)ADDRESS_OF(names[i])};
		/* push rbp; mov rbp, rsp; test dil, dil; je +3; nop; nop; ret; mov rax, [rip + ...] */
		memcpy(image.code[i],
		       (uint8_t[]){0x55, 0x48, 0x89, 0xE5, 0x40, 0x84, 0xFF, 0x74, 3, 0x90, 0x90, 0xC3, 0x48,
		                   0x8B, 5},
		       15);
		point_at(i, DATA + 8 * i);
	}
	return 0;
}

#endif
