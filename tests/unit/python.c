#include "unit.h"

#include "base/random.h"
#include "base/vec.h"
#include "runtimes/python/line_table.h"

static const int versions[] = { 207, 306, 309, 310, 311, 315 };

/* A run of instructions on one line, which is `step` from the last line that there was. */
struct run {
	int units, step;
	bool has_line;
};

static void put_pair(byte_vec *table, int first, int second)
{
	vec_push(table, (uint8_t)first);
	vec_push(table, (uint8_t)second);
}

/* Puts what does not fit in one byte, and returns the rest. */
static int put_long_step(byte_vec *table, int step, int limit)
{
	for (int part; abs(step) > limit; step -= part)
		put_pair(table, 0, part = step < 0 ? -limit : limit);
	return step;
}

static void put_steps(byte_vec *table, struct run run, int limit)
{
	put_pair(table, 0, put_long_step(table, run.step, limit));
	for (; run.units > 0; run.units -= UINT8_MAX)
		put_pair(table, MIN(run.units, UINT8_MAX), 0);
}

static void put_ranges(byte_vec *table, struct run run)
{
	enum { UNIT_LIMIT = 127 };
	run.step = put_long_step(table, run.step, INT8_MAX);
	for (; run.units > 0; run.units -= UNIT_LIMIT, run.step = 0)
		put_pair(table, 2 * MIN(run.units, UNIT_LIMIT), run.has_line ? run.step : INT8_MIN);
}

static void put_locations(byte_vec *table, struct run run, uint64_t *seed)
{
	enum { UNIT_LIMIT = 8, ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14, NO_LINE = 15 };
	static const int column_bytes[] = { 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 0, 3, 0 };
	for (; run.units > 0; run.units -= UNIT_LIMIT, run.step = 0) {
		int kind = !run.has_line                  ? NO_LINE
			   : run.step < 0 || run.step > 2 ? NO_COLUMNS + (int)random_below(seed, 2)
			   : run.step                     ? ONE_LINE + run.step
							  : (int)random_below(seed, ONE_LINE + 1);
		vec_push(table, (uint8_t)(128 | kind << 3 | (MIN(run.units, UNIT_LIMIT) - 1)));
		int rest = kind == NO_COLUMNS || kind == LONG ? abs(run.step) << 1 | (run.step < 0) : 0;
		for (; rest; rest >>= 6)
			vec_push(table, (uint8_t)((rest & 63) | (rest > 63) << 6));
		for (int i = 0; i < column_bytes[kind]; i++)
			vec_push(table, (uint8_t)random_below(seed, 64));
	}
}

static struct run random_run(int version, uint64_t *seed)
{
	int reach = random_below(seed, 3) ? 3 : 5000;
	struct run run = { 1 + (int)random_below(seed, random_below(seed, 8) ? 10 : 600), 0,
			   version < 310 || random_below(seed, 6) };
	if (run.has_line)
		run.step = (int)random_below(seed, 2 * (uint64_t)reach) - (version > 207 ? reach : 0);
	return run;
}

TEST(line_tables_give_back_the_lines_that_were_encoded)
{
	enum { FIRST_LINE = 100000, RUNS = 12 };
	for (uint64_t round = 0, seed = 1; round < 600; round++) {
		int version = versions[round % COUNT_OF(versions)], line = FIRST_LINE;
		scoped_vec byte_vec table = { 0 };
		scoped_vec VEC(int) lines = { 0 };
		for (int i = 0; i < RUNS; i++) {
			struct run run = random_run(version, &seed);
			if (version >= 311)
				put_locations(&table, run, &seed);
			else if (version == 310)
				put_ranges(&table, run);
			else
				put_steps(&table, run, version == 207 ? UINT8_MAX : INT8_MAX);
			for (line += run.step; run.units--;)
				vec_push(&lines, run.has_line ? line : 0);
		}
		assert_int_equal(line_at(version, table.items, table.count, FIRST_LINE, -1), FIRST_LINE);
		for (size_t at = 0; at < lines.count; at++)
			assert_int_equal(line_at(version, table.items, table.count, FIRST_LINE, (int64_t)at),
					 lines.items[at]);
	}
}

TEST(any_bytes_are_a_harmless_line_table)
{
	for (uint64_t round = 0, seed = 2; round < 60000; round++) {
		size_t size = 1 + random_below(&seed, 40);
		scoped_free uint8_t *table = allocate(size, 1);
		for (size_t i = 0; i < size; i++)
			table[i] = (uint8_t)random_next(&seed);
		int64_t position = (int32_t)random_next(&seed) >> random_below(&seed, 32);
		assert_true(line_at(versions[round % COUNT_OF(versions)], table, size,
				    (int32_t)random_next(&seed), position) >= 0);
	}
}
