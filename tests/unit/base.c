#include "unit.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/random.h"
#include "base/table.h"
#include "base/text.h"

TEST(durations_as_people_type_them)
{
	static const struct {
		const char *text;
		int64_t ms;
	} cases[] = { { "10", 10000 },     { "1.5", 1500 },    { ".5", 500 },          { "500ms", 500 },
		      { " 30 S ", 30000 }, { "2min", 120000 }, { "1h30m", 5400000 },   { "", 0 },
		      { "1h30", 0 },       { "nan", 0 },       { "1e3", 0 },           { "0x10", 0 },
		      { "1.2.3", 0 },      { "5 parsecs", 0 }, { "9999999999999h", 0 } };
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		int64_t ns = 0;
		assert_int_equal(duration_parse(cases[i].text, &ns, &(struct error){ 0 }), cases[i].ms != 0);
		assert_int_equal(ns, cases[i].ms * MILLISECOND);
	}
}

TEST(quantities_keep_three_digits)
{
	assert_string_equal(quantity_text(999, UNIT_NANOSECONDS).text, "999 ns");
	assert_string_equal(quantity_text(999999, UNIT_NANOSECONDS).text, "1.00 ms");
	assert_string_equal(quantity_text(-12340000000, UNIT_NANOSECONDS).text, "-12.3 s");
	assert_string_equal(quantity_text(3 << 19, UNIT_BYTES).text, "1.50 MiB");
}

TEST(cleaning_keeps_text_and_escapes_the_rest)
{
	const char dirty[] = "größe\x1b[2J\xff\xc2\x9b";
	scoped_free char *clean = text_clean(dirty, strlen(dirty));
	assert_string_equal(clean, "größe\\x1b[2J\\xff\\xc2\\x9b");
}

TEST(cleaning_twice_changes_nothing)
{
	for (uint64_t seed = 0; seed < 2000; seed++) {
		uint64_t random = seed, bytes[] = { random_next(&random), random_next(&random) };
		scoped_free char *once = text_clean((const char *)bytes, seed % sizeof bytes);
		scoped_free char *twice = text_clean(once, strlen(once));
		assert_string_equal(once, twice);
		for (const char *c = once; *c; c++)
			assert_true((unsigned char)*c >= ' ');
	}
}

TEST(a_table_agrees_with_an_array)
{
	enum { KEYS = 3000 };
	scoped_table table = TABLE_OF(uint64_t);
	uint64_t counts[KEYS] = { 0 }, random = 1;
	for (int i = 0; i < 10 * KEYS; i++) {
		int key = (int)random_below(&random, KEYS);
		scoped_free char *text = text_format("%0*d", key % 40, key);
		bool added;
		uint64_t *count = table_put(&table, text, strlen(text), &added);
		assert_int_equal(added, !counts[key]);
		assert_int_equal(++*count, ++counts[key]);
		assert_string_equal(table_key(&table, table_find(&table, text, strlen(text))), text);
	}
}
