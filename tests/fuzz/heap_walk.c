/* Damages a heap of glibc's or jemalloc's, and walks it. */
#include "../unit/tiny_heap.h"
#include "fuzz.h"

enum { WORD = sizeof(uint64_t), AREA_BYTES = 128 << 10, CHUNK_COUNT = 40 };

static const uint64_t areas[TINY_AREAS] = { TINY_VARIABLES, TINY_MAIN_HEAP, TINY_MAPPED };

static uint64_t take_address(struct input *input)
{
	uint64_t area = areas[take_byte(input) % TINY_AREAS], low = take_byte(input);
	return area + (low | (uint64_t)take_byte(input) << 8) * WORD % AREA_BYTES;
}

/* Noise is seldom an address or a size, so these are made on purpose. */
static void damage_word(struct tiny_heap *heap, struct input *input)
{
	uint64_t *word = tiny_word(heap, take_address(input));
	uint8_t kind = take_byte(input);
	if (kind == 'p')
		*word = take_address(input);
	else
		*word ^= (uint64_t)take_byte(input) << kind % 64;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct input input = { bytes, size };
	/* Its buffers take far longer to get than a walk does. */
	static struct tiny_heap heap;
	if (!heap.area_bytes)
		tiny_heap_init(&heap, AREA_BYTES);
	for (size_t i = 0; i < TINY_AREAS; i++)
		memset(heap.areas[i], 0, AREA_BYTES);
	if (take_byte(&input) == 'j') {
		tiny_add_jemalloc(&heap);
	} else {
		tiny_add_glibc(&heap);
		for (uint64_t i = 0; i < CHUNK_COUNT; i++)
			tiny_malloc(&heap, i ? 32 + i % 4 * 16 : 0x290);
	}
	bool intact = !input.size;
	while (input.size)
		damage_word(&heap, &input);
	EXPECT(tiny_walk(&heap));
	vec_sort(&heap.parts, compare_leading_words);
	uint64_t end = 0;
	vec_each (part, &heap.parts) {
		EXPECT(end <= part->span.start && part->span.start < part->span.end);
		end = part->span.end;
		EXPECT(end <= UINT64_C(1) << ADDRESS_BITS);
		/* One of glibc's has the first word of the next chunk. */
		EXPECT(!part->block.end ||
		       (part->span.start <= part->block.start && part->block.start < part->block.end &&
			part->block.end <= end + WORD));
		EXPECT(!intact || part->use != PART_UNREAD);
	}
	EXPECT(!intact || heap.parts.count > CHUNK_COUNT);
	return 0;
}
