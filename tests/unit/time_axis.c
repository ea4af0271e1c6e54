#include "unit.h"

#include "base/clock.h"
#include "base/random.h"
#include "profile/slice.h"
#include "profile/stalls.h"
#include "sampler/counting/counts.h"

#include <stdio.h>

enum { TICK_US = 10000, ORIGIN_US = 1000000000, WALL = 2, CPU = 1 };

static void begin(struct profile *profile, size_t limit)
{
	time_profile_init(profile);
	profile->facts.start_ns = (int64_t)ORIGIN_US * NS_IN_US;
	profile->axis.limit = limit;
}

static void add_tick(struct profile *profile, int tid, int64_t tick, const char *name, uint32_t flags)
{
	uint32_t frames[] = { profile_add_marker(profile, "main"), profile_add_marker(profile, name),
			      profile_add_marker(profile, "query") };
	struct label labels[] = { profile_number_label(profile, LABEL_TID, tid),
				  profile_text_label(profile, LABEL_STATE, STATE_TEXT_SLEEPING),
				  profile_text_label(profile, LABEL_WAIT, "poll") };
	struct sample sample = { profile_add_stack(profile, frames, *name == 'q' ? 3 : 2),
				 profile_add_labels(profile, labels, strchr("iq", *name) ? 3 : 1) };
	uint32_t cpu_us = flags & SPAN_IS_WAIT ? 0 : TICK_US;
	uint32_t id = profile_add_sample(
		profile, sample,
		(int64_t[]){ 1, (int64_t)cpu_us * NS_IN_US, (int64_t)TICK_US * NS_IN_US, 0 });
	time_axis_add(profile, (struct time_span){ ORIGIN_US + tick * TICK_US, TICK_US, cpu_us, id, flags });
	profile->facts.duration_ns = (tick + 1) * TICK_US * NS_IN_US;
}

static int64_t seconds_in(const struct profile *profile, int column, char initial)
{
	int64_t ns = 0;
	for (uint32_t id = 0; id < profile_sample_count(profile); id++) {
		struct id_list stack = profile_stack(profile, profile_sample(profile, id)->stack);
		ns += !initial || *profile_frame_name(profile, stack.items[1]) == initial
			      ? profile_values(profile, id)[column]
			      : 0;
	}
	return (ns + SECOND / 2) / SECOND;
}

/* Four threads have a new stack at nearly every tick: one of the a's for 100 s, and then of the b's, or a
 * wait. */
TEST(a_coarse_axis_keeps_totals_and_shares)
{
	enum { THREADS = 4, TICKS = 20000, LIMIT = 8000 };
	scoped_profile profile;
	begin(&profile, LIMIT);
	uint64_t seed = 1;
	for (int64_t tick = 0; tick < TICKS; tick++)
		for (int tid = 1; tid <= THREADS; tid++) {
			bool waits = tick >= TICKS / 2 && random_below(&seed, 4) == 0;
			scoped_free char *name = text_format("%c%d", tick < TICKS / 2 ? 'a' : 'b',
							     (int)random_below(&seed, 3000));
			add_tick(&profile, tid, tick, waits ? "wait" : name, waits ? SPAN_IS_WAIT : 0);
			assert_true(profile.axis.spans.count <= LIMIT);
		}
	assert_in_range(profile.axis.resolution_us, 2 * TICK_US, 64 * TICK_US);
	assert_int_equal(seconds_in(&profile, WALL, 0), 800);
	assert_true(profile_slice(&profile, (struct time_range){ 75 * SECOND, 175 * SECOND },
				  &(struct error){ 0 }));
	assert_in_range(seconds_in(&profile, WALL, 0), 398, 402);
	assert_in_range(seconds_in(&profile, WALL, 'a'), 98, 102);
	assert_in_range(seconds_in(&profile, WALL, 'w'), 55, 95);
	assert_in_range(seconds_in(&profile, CPU, 'b'), 215, 235);
}

TEST(a_gap_is_no_part_of_a_duration)
{
	scoped_profile profile;
	begin(&profile, 0);
	for (int64_t tick = 0; tick < 500; tick += tick == 99 ? 301 : 1)
		add_tick(&profile, 1, tick, "work", 0);
	profile.facts.duration_ns = 2 * SECOND;
	assert_true(profile_slice(&profile, (struct time_range){ 2 * SECOND, NEVER }, &(struct error){ 0 }));
	assert_int_equal(profile.facts.duration_ns, SECOND);
	assert_int_equal(seconds_in(&profile, WALL, 0), 1);
}

struct found {
	struct stall_finder finder;
	char text[200];
};

static void note_stall(struct stall_finder *finder, const struct stall *stall)
{
	char *text = ((struct found *)finder)->text;
	sprintf(text + strlen(text), "%d+%d%s ", (int)((stall->start_us - ORIGIN_US) / TICK_US),
		(int)(stall->length_us / TICK_US), stall->is_open ? ">" : "");
}

/*
 * A tick each: '.' the usual wait, 'l' another, 'w' work, 'h' work that hides a wait, ' ' not sampled, 'i' a
 * poll for work, 'q' a poll within a job.
 */
TEST(stalls_are_times_away_from_the_usual_wait)
{
	static const struct {
		const char *ticks, *stalls;
	} cases[] = {
		{ "....wwwww....", "4+5 " },
		{ "....ww..ww....", "" },
		{ "...lllllllllll...", "3+11 " },
		{ "....wwhwwhwwh....", "" },
		{ "....lhlhwh....", "4+6 " },
		{ "wwwwwww....", "" },
		{ "....w        ....", "" },
		{ "wwwwwwww.wwwwwwww.wwwwwwwwwww", "" },
		{ "qqqwqqqwqqqiiiiiiiiiiqqq", "" },
		{ "qqwqqwqqwqqiiiiiqiiqqqqqi", "19+5 " },
		{ "iiiiiqqqqqqqqqqqqi", "5+12 " },
		{ "lllllliiiiiiiiiiii", "" },
		{ ".llllllllllll", "" },
		{ "iiiiillllllll", "5+8> " },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		scoped_profile profile;
		begin(&profile, 0);
		for (const char *tick = cases[i].ticks; *tick; tick++)
			if (*tick != ' ')
				add_tick(&profile, 1, tick - cases[i].ticks, (char[]){ *tick, 0 },
					 *tick == 'h'   ? SPAN_HIDES_WAIT
					 : *tick == 'w' ? 0
							: SPAN_IS_WAIT);
		struct found found = { { (int64_t)4 * TICK_US, .take = note_stall }, "" };
		stall_finder_add(&found.finder, &profile);
		stall_finder_deinit(&found.finder);
		assert_string_equal(found.text, cases[i].stalls);
	}
}

/* The thread is read at each of the first ten ticks, and then at one in five. */
TEST(a_stall_of_a_seldom_read_thread_must_last_three_rounds)
{
	const char *ticks = "...wwww...wwwww..........lllll..........wwwwwwwwwwwwwww..........";
	scoped_profile profile;
	begin(&profile, 0);
	for (const char *tick = ticks; *tick; tick++)
		add_tick(&profile, 1, tick - ticks, (char[]){ *tick, 0 },
			 (*tick == 'w' ? 0U : SPAN_IS_WAIT) | (tick - ticks < 10 ? 0U : SPAN_IS_SPARSE));
	profile.facts.longest_round_ns = (int64_t)5 * TICK_US * NS_IN_US;
	struct found found = { { (int64_t)4 * TICK_US, .take = note_stall }, "" };
	stall_finder_add(&found.finder, &profile);
	stall_finder_deinit(&found.finder);
	assert_string_equal(found.text, "3+4 40+15 ");
}
