/* A process in arrays, with a heap of glibc's or jemalloc's that a test can forge word by word. */
#pragma once

#include "allocators/walk.h"
#include "tiny_elf.h"

/* Three areas of one size. The first is a module's variables, and begins with the main arena. */
enum { TINY_VARIABLES = 0x100000, TINY_MAIN_HEAP = 0x2000000, TINY_MAPPED = 0x4000000, TINY_AREAS = 3 };

/* Fields of the arena. */
enum {
	TINY_TOP = TINY_VARIABLES + 96,
	TINY_NEXT_ARENA = TINY_TOP + 2064,
	TINY_SYSTEM_BYTES = TINY_NEXT_ARENA + 24
};

/* Where jemalloc has its tree's root and the one slab, of which all blocks are in use. */
enum { TINY_TREE = TINY_VARIABLES + 0x2000, TINY_SLAB = TINY_MAIN_HEAP, TINY_SLAB_BLOCK_BYTES = 64 };

struct tiny_heap {
	struct heap_visitor visitor;
	struct tiny_elf elf;
	size_t area_bytes;
	uint64_t *areas[TINY_AREAS];
	struct modules modules;
	struct space space;
	struct bulk bulk;
	/* Of the last walk. */
	VEC(struct heap_part) parts;
	uint64_t checks;
};

/* All zeros, in areas of 128 KiB to 16 MiB. */
void tiny_heap_init(struct tiny_heap *heap, size_t area_bytes);
void tiny_heap_deinit(struct tiny_heap *heap);

uint64_t *tiny_word(struct tiny_heap *heap, uint64_t address);

void tiny_add_glibc(struct tiny_heap *heap);
/* Takes a chunk from the top, and returns its block. */
uint64_t tiny_malloc(struct tiny_heap *heap, uint64_t chunk_bytes);

/* As 5.2 has it, with its metadata at TINY_MAPPED. */
void tiny_add_jemalloc(struct tiny_heap *heap);

/* False if it took so many steps that it was cancelled. */
bool tiny_walk(struct tiny_heap *heap);
