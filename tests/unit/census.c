#include "unit.h"

#include "allocators/pool.h"
#include "base/quantity.h"
#include "base/random.h"
#include "base/vec.h"
#include "census/python/referents.h"

#include <string.h>

enum { ROUNDS = 2000, WORD = sizeof(uint64_t), BLOCK_COUNT_LIMIT = POOL_LIMIT_BYTES / WORD };
enum { USED_AT = 0, FIRST_FREE_AT = 8, SIZE_CLASS_AT = 36, NEXT_OFFSET_AT = 40, LAST_OFFSET_AT = 44 };

static const uint64_t pool_address = UINT64_C(0x7f0012340000);

struct made_pool {
	uint32_t size, block_size, carved, used;
	bool is_free[BLOCK_COUNT_LIMIT];
	uint8_t bytes[POOL_LIMIT_BYTES];
};

static void put_number(struct made_pool *pool, size_t at, uint32_t number)
{
	memcpy(pool->bytes + at, &number, sizeof number);
}

/* As CPython would leave it, with blocks freed in a random order. */
static void make_pool(struct made_pool *pool, uint64_t *seed)
{
	uint32_t alignment = random_below(seed, 2) ? 8 : 16;
	uint32_t size_class = (uint32_t)random_below(seed, BLOCK_LIMIT_BYTES / alignment);
	*pool = (struct made_pool){ .size = pool_size_in(random_below(seed, 2) ? 309 : 310),
				    .block_size = (size_class + 1) * alignment };
	pool->carved = 1 + (uint32_t)random_below(seed, (pool->size - POOL_HEADER_BYTES) / pool->block_size);
	pool->used = pool->carved;
	for (uint64_t left = random_below(seed, 3 * (uint64_t)pool->carved); left; left--) {
		uint64_t index = random_below(seed, pool->carved),
			 offset = POOL_HEADER_BYTES + index * pool->block_size;
		if (pool->is_free[index])
			continue;
		pool->is_free[index] = true;
		pool->used--;
		memcpy(pool->bytes + offset, pool->bytes + FIRST_FREE_AT, WORD);
		memcpy(pool->bytes + FIRST_FREE_AT, &(uint64_t){ pool_address + offset }, WORD);
	}
	put_number(pool, USED_AT, pool->used);
	put_number(pool, SIZE_CLASS_AT, size_class);
	put_number(pool, NEXT_OFFSET_AT, POOL_HEADER_BYTES + pool->carved * pool->block_size);
	put_number(pool, LAST_OFFSET_AT, pool->size - pool->block_size);
}

TEST(a_pool_gives_back_its_free_blocks)
{
	for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
		struct made_pool made;
		struct pool pool;
		bool is_free[BLOCK_COUNT_LIMIT];
		make_pool(&made, &seed);
		assert_true(pool_parse(&pool, made.bytes, pool_address, made.size));
		assert_int_equal(pool.block_size, made.block_size);
		assert_int_equal(pool.carved, made.carved);
		assert_int_equal(pool.used, made.used);
		pool_mark_free(&pool, made.bytes, pool_address, is_free);
		assert_memory_equal(is_free, made.is_free, made.carved);
	}
}

TEST(a_damaged_pool_is_refused_or_stays_in_bounds)
{
	for (uint64_t round = 0, seed = 2; round < ROUNDS; round++) {
		struct made_pool made;
		struct pool pool;
		make_pool(&made, &seed);
		made.bytes[random_below(&seed, POOL_HEADER_BYTES)] ^= (uint8_t)(1 << random_below(&seed, 8));
		/* Links that lead round in circles, into a block's middle and out of the pool. */
		for (size_t left = made.carved / 4; left; left--) {
			uint64_t link = pool_address + WORD * random_below(&seed, made.size / WORD + 16);
			memcpy(made.bytes + POOL_HEADER_BYTES +
				       random_below(&seed, made.carved) * made.block_size,
			       &link, WORD);
		}
		if (!pool_parse(&pool, made.bytes, pool_address, made.size))
			continue;
		assert_in_range(POOL_HEADER_BYTES + (uint64_t)pool.carved * pool.block_size, 0, made.size);
		/* cmocka checks for writes past the end when it is freed. */
		bool *is_free = test_malloc(pool.carved);
		pool_mark_free(&pool, made.bytes, pool_address, is_free);
		test_free(is_free);
	}
}

TEST(sizes_as_people_type_them)
{
	static const struct {
		const char *text;
		int64_t bytes;
	} cases[] = { { "4096", 4096 },
		      { "512K", 512 << 10 },
		      { "1.5G", 3 << 29 },
		      { " 16 MiB ", 16 << 20 },
		      { "2mb", 2 << 20 },
		      { "1024B", 1024 },
		      { "1T", INT64_C(1) << 40 },
		      { "1023", 0 },
		      { "1.1T", 0 },
		      { "", 0 },
		      { "M", 0 },
		      { "-1M", 0 },
		      { "1e6", 0 },
		      { "1MM", 0 },
		      { "0x1000", 0 },
		      { "nan", 0 } };
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		int64_t bytes = 0;
		assert_int_equal(
			size_parse(cases[i].text, 1024, INT64_C(1) << 40, &bytes, &(struct error){ 0 }),
			cases[i].bytes != 0);
		assert_int_equal(bytes, cases[i].bytes);
	}
}

static bool refuse_empty_reads(struct reader *reader, uint64_t address, void *to, size_t size)
{
	(void)reader, (void)address;
	assert_true(size > 0);
	memset(to, 0, size);
	return true;
}

TEST(a_span_at_the_end_of_memory_ends)
{
	for (uint64_t length = 0; length < 3 * WORD; length++)
		visit_words(&(struct reader){ .read = refuse_empty_reads },
			    (struct span){ UINT64_MAX - length, UINT64_MAX }, NULL);
}
