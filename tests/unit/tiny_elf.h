/* Builds small ELF files in memory. One segment loads the whole file, so an address is an offset too. */
#pragma once

#include "base/vec.h"

/* Each section has a page of its own, and so a known address. */
enum tiny_section {
	TINY_TEXT = 1,
	TINY_EH_FRAME,
	TINY_EH_FRAME_HDR,
	TINY_DEBUG_FRAME,
	TINY_SYMTAB,
	TINY_STRTAB,
	TINY_GOPCLNTAB,
	TINY_GO_MODULE,
	TINY_SHSTRTAB,
	TINY_PAGES
};

enum { TINY_PAGE_BYTES = 4096 };

struct tiny_elf {
	uint8_t pages[TINY_PAGES][TINY_PAGE_BYTES];
	size_t sizes[TINY_PAGES];
};

static inline uint64_t tiny_address(enum tiny_section section)
{
	return (uint64_t)section * TINY_PAGE_BYTES;
}

/* Appends what fits. */
void tiny_append(struct tiny_elf *elf, enum tiny_section section, const void *bytes, size_t size);

/*
 * Adds an entry to TINY_EH_FRAME or TINY_DEBUG_FRAME. `program` starts from the state at an x86-64
 * function's first instruction, and counts saved registers' offsets in words below the CFA.
 */
void tiny_add_frames(struct tiny_elf *elf, enum tiny_section section, uint64_t start, uint32_t size,
		     const void *program, size_t program_size);

/* Writes .eh_frame_hdr for the entries so far, which must be in order of address. */
void tiny_index_frames(struct tiny_elf *elf);

void tiny_add_symbol(struct tiny_elf *elf, const char *name, uint64_t start, uint64_t size, int binding);

/*
 * Writes Go 1.26's table for functions of `size` bytes each, from the start of the code. Each starts at line
 * 10 of main.go. In its second half it has a frame of 24 bytes, and is at line 21 in main.inlined, from
 * line 11.
 */
void tiny_add_go_table(struct tiny_elf *elf, const char *const *names, uint32_t count, uint32_t size);

/* Writes the headers. `pages` is then the file. */
void tiny_finish(struct tiny_elf *elf);
