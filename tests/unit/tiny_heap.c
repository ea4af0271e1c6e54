#include "tiny_heap.h"

#include "allocators/heaps.h"
#include "array_space.h"

enum { WORD = sizeof(uint64_t), MODULE = 0x10000 };

static const uint64_t starts[TINY_AREAS] = { TINY_VARIABLES, TINY_MAIN_HEAP, TINY_MAPPED };

static void visit(struct heap_visitor *visitor, const struct heap_part *part)
{
	vec_push(&((struct tiny_heap *)visitor)->parts, *part);
}

static bool may_go_on(struct heap_visitor *visitor, double done)
{
	(void)done;
	enum { CHECK_LIMIT = 5000 };
	return ++((struct tiny_heap *)visitor)->checks < CHECK_LIMIT;
}

static void add_variables(struct tiny_elf *elf, size_t size)
{
	struct {
		Elf64_Ehdr file;
		Elf64_Phdr code, variables;
	} headers;
	memcpy(&headers, elf->pages[0], sizeof headers);
	headers.file.e_phnum = 2;
	headers.variables =
		(Elf64_Phdr){ PT_LOAD, PF_R | PF_W, .p_vaddr = TINY_VARIABLES - MODULE, .p_memsz = size };
	memcpy(elf->pages[0], &headers, sizeof headers);
}

void tiny_heap_init(struct tiny_heap *heap, size_t area_bytes)
{
	*heap = (struct tiny_heap){ { visit, may_go_on, NULL }, .area_bytes = area_bytes };
	tiny_finish(&heap->elf);
	add_variables(&heap->elf, area_bytes);
	struct array_mapping mappings[1 + TINY_AREAS] = { { ARRAY_FILE, MODULE, heap->elf.pages,
							    sizeof heap->elf.pages } };
	for (size_t i = 0; i < TINY_AREAS; i++) {
		heap->areas[i] = allocate(area_bytes / WORD, WORD);
		mappings[1 + i] = (struct array_mapping){ ARRAY_DATA, starts[i], heap->areas[i], area_bytes };
	}
	modules_init(&heap->modules);
	heap->space = space_of_arrays(mappings, COUNT_OF(mappings), &heap->modules);
	bulk_init(&heap->bulk, &heap->space, mapping_may_hold_data);
	if (!bulk_read_maps(&heap->bulk) || !bulk_reserve(&heap->bulk, BULK_WINDOW_BYTES))
		abort();
}

void tiny_heap_deinit(struct tiny_heap *heap)
{
	bulk_deinit(&heap->bulk);
	space_deinit(&heap->space);
	modules_deinit(&heap->modules);
	for (size_t i = 0; i < TINY_AREAS; i++)
		free(heap->areas[i]);
	vec_deinit(&heap->parts);
}

uint64_t *tiny_word(struct tiny_heap *heap, uint64_t address)
{
	for (size_t i = 0; i < TINY_AREAS; i++)
		if (address - starts[i] < heap->area_bytes)
			return &heap->areas[i][(address - starts[i]) / WORD];
	abort();
}

static void set_top(struct tiny_heap *heap, uint64_t top)
{
	*tiny_word(heap, TINY_TOP) = top;
	*tiny_word(heap, top + WORD) = (TINY_MAIN_HEAP + heap->area_bytes - top) | 1;
}

void tiny_add_glibc(struct tiny_heap *heap)
{
	enum { BIN_COUNT = 127, BIN_BYTES = 2 * WORD };
	for (uint64_t bin = 0, at = TINY_TOP; bin < BIN_COUNT; bin++, at += BIN_BYTES)
		*tiny_word(heap, at + BIN_BYTES) = *tiny_word(heap, at + BIN_BYTES + WORD) = at;
	*tiny_word(heap, TINY_NEXT_ARENA) = TINY_VARIABLES;
	*tiny_word(heap, TINY_SYSTEM_BYTES) = heap->area_bytes;
	set_top(heap, TINY_MAIN_HEAP);
}

uint64_t tiny_malloc(struct tiny_heap *heap, uint64_t chunk_bytes)
{
	uint64_t chunk = *tiny_word(heap, TINY_TOP);
	*tiny_word(heap, chunk + WORD) = chunk_bytes | 1;
	set_top(heap, chunk + chunk_bytes);
	return chunk + 2 * WORD;
}

void tiny_add_jemalloc(struct tiny_heap *heap)
{
	enum {
		SIZES = TINY_VARIABLES + 0x1000,
		SIZE_COUNT = 232,
		METADATA_BYTES = 2 << 20,
		LEAF_LENGTH = 1 << 18
	};
	enum {
		RECORD = TINY_MAPPED + 0x100,
		LEAF = TINY_MAPPED + 0x400,
		SIZE_CLASS = TINY_SLAB_BLOCK_BYTES / WORD - 1
	};
	for (uint64_t i = 0; i < SIZE_COUNT; i++)
		*tiny_word(heap, SIZES + i * WORD) = (i + 1) * WORD;
	const uint64_t header[] = { METADATA_BYTES, [3] = TINY_MAPPED + METADATA_BYTES },
		       record[] = { SIZE_CLASS << 18 | 1 << 12, TINY_SLAB, MIN_PAGE_BYTES };
	memcpy(tiny_word(heap, TINY_MAPPED), header, sizeof header);
	memcpy(tiny_word(heap, RECORD), record, sizeof record);
	*tiny_word(heap, TINY_TREE) = LEAF;
	*tiny_word(heap, LEAF + TINY_SLAB / MIN_PAGE_BYTES % LEAF_LENGTH * WORD) =
		(uint64_t)SIZE_CLASS << ADDRESS_BITS | RECORD;
}

bool tiny_walk(struct tiny_heap *heap)
{
	heap->parts.count = heap->checks = 0;
	scoped(heap_walk_deinit) struct heap_walk walk = { 0 };
	bulk_forget_window(&heap->bulk);
	return heaps_walk(&walk, &heap->bulk, 0, &heap->visitor);
}
