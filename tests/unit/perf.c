/* The records of perf events. */
#include "unit.h"

#include "base/random.h"
#include "base/vec.h"
#include "perf/record.h"

enum { STACK_WORDS = 4, WORD_LIMIT = 64 };

static uint64_t header_of(uint32_t type, size_t words)
{
	return type | (uint64_t)(words * sizeof(uint64_t)) << 48;
}

/* Each register holds its number as perf events count, plus 100. */
static size_t make_sample(uint64_t *words)
{
	const uint64_t start[] = { 0,  7 | UINT64_C(8) << 32,  999, 3, (uint64_t)PERF_CONTEXT_KERNEL, 51,
				   52, PERF_SAMPLE_REGS_ABI_64 };
	size_t count = COUNT_OF(start);
	memcpy(words, start, sizeof start);
	for (uint64_t bit = 0; bit < 64; bit++)
		if (perf_register_mask(host_arch) >> bit & 1)
			words[count++] = 100 + bit;
	words[count++] = STACK_WORDS * sizeof *words;
	for (int i = 0; i < STACK_WORDS; i++)
		words[count++] = 'x';
	words[count++] = 2 * sizeof *words;
	words[0] = header_of(PERF_RECORD_SAMPLE, count);
	return count;
}

TEST(a_perf_sample_is_decoded_and_a_short_one_is_not)
{
	uint64_t words[WORD_LIMIT];
	size_t count = make_sample(words);
	struct perf_record record = perf_record_decode(host_arch, true, words, count * sizeof *words);
	assert_true(record.kind == RECORD_SAMPLE && record.pid == 7 && record.tid == 8 &&
		    record.time_ns == 999);
	assert_true(record.kernel_depth == 2 && record.kernel_addresses[0] == 51);
	assert_true(record.stack_bytes == 2 * sizeof *words && record.stack[0] == 'x');
	for (int reg = 0; reg < host_arch->register_count; reg++)
		assert_int_equal(record.registers.value[reg], 100 + host_arch->perf_numbers[reg]);
	while (count--)
		assert_int_equal(perf_record_decode(host_arch, true, words, count * sizeof *words).kind,
				 RECORD_OTHER);
}

TEST(a_damaged_perf_record_points_only_into_itself)
{
	uint64_t seed = 1;
	for (int round = 0; round < 20000; round++) {
		uint64_t whole[WORD_LIMIT];
		size_t count = make_sample(whole);
		count -= random_below(&seed, 2) * random_below(&seed, count);
		whole[random_below(&seed, count)] = random_next(&seed) >> random_below(&seed, 64);
		scoped_free uint64_t *words =
			memcpy(allocate(count, sizeof *words), whole, count * sizeof *words);
		struct perf_record record = perf_record_decode(host_arch, true, words, count * sizeof *words);
		if (record.stack_bytes)
			assert_true(record.stack + record.stack_bytes <= (const uint8_t *)(words + count));
		if (record.kernel_depth)
			assert_true(record.kernel_addresses + record.kernel_depth <= words + count);
	}
}
