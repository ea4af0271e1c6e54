/* Properties of saving, merging and comparing, over seeded random profiles. */
#include "unit.h"

#include "base/random.h"
#include "formats/format.h"
#include "formats/pprof.h"
#include "profile/merge.h"
#include "random_profile.h"

enum { SEEDS = 100, MUTANTS = 40 };

static char *written(const struct profile *profile, format_writer *write)
{
	struct error err;
	struct view_options options = { .lines = true, .threads = true };
	scoped_view view;
	assert_true(view_init(&view, profile, &options, &err));
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	assert_true(
		write(&(struct report){ &view, .options = &(struct report_options){ .graph = { 1, 1, 10 } } },
		      out, &err));
	fclose(out);
	return text;
}

static void assert_alike(const struct profile *a, const struct profile *b)
{
	format_writer *const writers[] = { write_stats,     write_folded,   write_dot,      write_csv,
					   write_callgrind, write_top_down, write_bottom_up };
	for (size_t i = 0; i < COUNT_OF(writers); i++) {
		scoped_free char *left = written(a, writers[i]);
		scoped_free char *right = written(b, writers[i]);
		assert_string_equal(left, right);
	}
}

TEST(a_profile_reads_back_as_it_was_written)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		scoped_profile profile;
		random_profile(&profile, seed);
		scoped_vec byte_vec bytes = { 0 };
		pprof_encode(&profile, NULL, &bytes);
		scoped_profile read;
		profile_init(&read);
		assert_true(pprof_decode(&read, bytes.items, bytes.count, &(struct error){ 0 }));
		assert_alike(&profile, &read);
		assert_memory_equal(&profile.facts, &read.facts, sizeof read.facts);
		scoped_vec byte_vec again = { 0 };
		pprof_encode(&read, NULL, &again);
		assert_int_equal(again.count, bytes.count);
		assert_memory_equal(again.items, bytes.items, bytes.count);
	}
}

static void merge_seeds(struct profile *merged, const uint64_t seeds[3])
{
	profile_init(merged);
	for (int i = 0; i < 3; i++) {
		scoped_profile part;
		random_profile(&part, seeds[i]);
		assert_true(profile_merge(merged, &part, &(struct error){ 0 }));
	}
}

TEST(the_order_of_a_merge_does_not_matter)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		scoped_profile one;
		merge_seeds(&one, (uint64_t[]){ seed, seed + 1, seed + 2 });
		scoped_profile other;
		merge_seeds(&other, (uint64_t[]){ seed + 2, seed + seed % 2, seed + 1 - seed % 2 });
		assert_alike(&one, &other);
	}
}

TEST(a_profile_minus_itself_is_nothing)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct error err;
		scoped_profile profile;
		random_profile(&profile, seed);
		scoped_profile base;
		random_profile(&base, seed);
		assert_true(profile_subtract(&profile, &base, &err));
		struct view_options options = { .lines = true };
		scoped_view view;
		assert_true(view_init(&view, &profile, &options, &err));
		assert_true(view.difference && view.whole[view.by] > 0);
		for (uint32_t id = 0; id < view_row_count(&view); id++)
			for (int column = 0; column < profile.column_count; column++)
				assert_int_equal(view_row(&view, id).values[column], 0);
	}
}

TEST(mutated_bytes_give_a_profile_or_a_message)
{
	int accepted = 0;
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		scoped_profile profile;
		random_profile(&profile, seed);
		scoped_vec byte_vec bytes = { 0 };
		pprof_encode(&profile, NULL, &bytes);
		uint64_t random = seed;
		for (int i = 0; i < MUTANTS; i++) {
			size_t size = i % 8 ? bytes.count : 1 + random_below(&random, bytes.count);
			scoped_free uint8_t *mutant = memcpy(allocate(size, 1), bytes.items, size);
			for (int changes = 1 + i % 3; changes--;)
				mutant[random_below(&random, size)] = (uint8_t)random_below(&random, 256);
			struct error err = { 0 };
			scoped_profile read;
			profile_init(&read);
			if (pprof_decode(&read, mutant, size, &err)) {
				accepted++;
				free(written(&read, write_stats));
			} else {
				assert_true(*err.text);
			}
		}
	}
	assert_in_range(accepted, 1, SEEDS * MUTANTS / 2);
}
