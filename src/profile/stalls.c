#include "profile/stalls.h"

#include "base/clock.h"
#include "profile/wait_place.h"

enum { PLACE_LIMIT = 16, USUAL_PART = 5, HABIT_LEAST_US = 200000 };

struct habit {
	struct wait_place place;
	int64_t total_us, longest_us, latest_us; /* the last two of one stay */
};

struct habits {
	struct habit waits[PLACE_LIMIT];
	uint64_t latest_place, home, program; /* hashes */
	int64_t total_us;
	/* Of the time since it was last at home. */
	bool has_been_home, waits_elsewhere;
	int64_t away_since_us, known_us, sparse_us, end_us;
};

struct scan {
	struct stall_finder *finder;
	const struct profile *profile;
	const struct frame_roles *roles;
	struct wait_place *places; /* by sample; zeros until it is needed */
	struct habits *habits;
	struct id_list spans;
};

static const struct time_span *span_at(const struct scan *scan, size_t index)
{
	return &scan->profile->axis.spans.items[scan->spans.items[index]];
}

static struct wait_place place_of(struct scan *scan, const struct time_span *span)
{
	struct wait_place *place = &scan->places[span->sample];
	if (!place->hash)
		*place = wait_place_of(scan->profile, scan->roles, span->sample);
	return *place;
}

/* A new place takes that of the least used. */
static struct habit *find_habit(struct habits *habits, struct wait_place place)
{
	struct habit *least = habits->waits;
	for (struct habit *wait = habits->waits; wait < habits->waits + PLACE_LIMIT; wait++) {
		if (wait->place.hash == place.hash) {
			wait->place.may_be_idle |= place.may_be_idle;
			return wait;
		}
		least = wait->total_us < least->total_us ? wait : least;
	}
	*least = (struct habit){ .place = place };
	return least;
}

/* A recorder runs for days, and must be able to forget. */
static void fade(struct habits *habits)
{
	enum { MEMORY_SECONDS = 600 };
	if (habits->total_us < (int64_t)MEMORY_SECONDS * US_IN_SECOND)
		return;
	habits->total_us /= 2;
	for (struct habit *wait = habits->waits; wait < habits->waits + PLACE_LIMIT; wait++)
		*wait = (struct habit){ wait->place, wait->total_us / 2, wait->longest_us / 2,
					wait->latest_us / 2 };
}

static void learn(struct scan *scan)
{
	struct habits *habits = scan->habits;
	fade(habits);
	for (size_t i = 0; i < scan->spans.count; i++) {
		const struct time_span *span = span_at(scan, i);
		struct wait_place place = place_of(scan, span);
		/* A CPU sample has no length, and must not cut one stay in two. */
		if (!span->wall_us)
			continue;
		habits->total_us += span->wall_us;
		if (span->flags & SPAN_IS_WAIT) {
			struct habit *wait = find_habit(habits, place);
			wait->latest_us =
				(place.hash == habits->latest_place ? wait->latest_us : 0) + span->wall_us;
			wait->longest_us = MAX(wait->longest_us, wait->latest_us);
			wait->total_us += span->wall_us;
		}
		habits->latest_place = place.hash;
	}
}

/* Without the longest stay, or a long wait for a lock would pass for the usual one. */
static int64_t repeated_us(const struct habit *wait)
{
	return wait->total_us - wait->longest_us;
}

/* The first wins a tie, unless it is a sleep or the like that came before a wait for work. */
static const struct habit *home_of(const struct habits *habits)
{
	const struct habit *home = habits->waits, *end = habits->waits + PLACE_LIMIT;
	for (const struct habit *wait = habits->waits; wait < end; wait++)
		if (repeated_us(wait) > repeated_us(home) ||
		    (!repeated_us(home) && wait->place.may_be_idle && !home->place.may_be_idle))
			home = wait;
	/* A busy worker waits longer in its jobs than for them. */
	for (const struct habit *wait = habits->waits; wait < end; wait++)
		if (wait_place_encloses(wait->place, home->place) && repeated_us(wait) &&
		    USUAL_PART * wait->total_us >= habits->total_us)
			home = wait;
	return home;
}

int64_t shortest_sparse_stall_ns(const struct profile *profile)
{
	enum { LEAST_ROUNDS = 3 };
	return LEAST_ROUNDS * MIN(MAX(profile->facts.longest_round_ns, 0), INT64_MAX / LEAST_ROUNDS);
}

static void offer(struct scan *scan, struct stall *stall, int64_t end_us)
{
	const struct habits *habits = scan->habits;
	stall->start_us = habits->away_since_us;
	stall->length_us = end_us - stall->start_us;
	/* While pidprof was suspended, nothing is known. */
	if (!habits->has_been_home || stall->length_us < scan->finder->least_us ||
	    2 * habits->known_us < stall->length_us)
		return;
	if (stall->length_us - habits->sparse_us < scan->finder->least_us &&
	    stall->length_us < shortest_sparse_stall_ns(scan->profile) / NS_IN_US)
		return;
	/* A brief wait at a thread's start is no habit. */
	int64_t home_us = home_of(habits)->total_us;
	if (home_us >= MIN(scan->finder->least_us, HABIT_LEAST_US) &&
	    USUAL_PART * home_us >= habits->total_us - stall->length_us)
		scan->finder->take(scan->finder, stall);
}

static void scan_thread(struct scan *scan, struct stall stall)
{
	struct habits *habits = scan->habits;
	struct wait_place home = home_of(habits)->place;
	/* Its time away from another place says nothing about this one. */
	habits->has_been_home &= habits->home == home.hash;
	habits->home = home.hash;
	for (size_t i = 0; i < scan->spans.count; i++) {
		const struct time_span *span = span_at(scan, i);
		struct wait_place place = place_of(scan, span);
		bool is_home = place.hash == home.hash;
		/* After an exec the usual wait is gone for good. */
		if (place.program && place.program != habits->program) {
			habits->has_been_home &= !habits->program;
			habits->program = place.program;
		}
		/* A wait that no tick saw was the usual one, unless the thread has been seen in another
		 * meanwhile. */
		bool may_be_home = span->flags & SPAN_IS_BLENDED || wait_place_encloses(place, home) ||
				   (span->flags & SPAN_HIDES_WAIT && !habits->waits_elsewhere);
		if (is_home || may_be_home) {
			offer(scan, &stall, span->start_us);
			habits->away_since_us = MAX(habits->away_since_us, span_end_us(span));
			habits->known_us = habits->sparse_us = 0;
			habits->waits_elsewhere = false;
			stall.spans =
				(struct id_list){ scan->spans.items + i + 1, scan->spans.count - i - 1 };
		} else {
			habits->known_us += span->wall_us;
			habits->sparse_us += span->flags & SPAN_IS_SPARSE ? span->wall_us : 0;
			habits->waits_elsewhere |= span->flags & SPAN_IS_WAIT;
		}
		habits->has_been_home |= is_home;
		stall.home = is_home ? span->sample : stall.home;
		habits->end_us = MAX(habits->end_us, span_end_us(span));
	}
	stall.is_open = true;
	offer(scan, &stall, habits->end_us);
}

void stall_finder_add(struct stall_finder *finder, const struct profile *profile)
{
	scoped_axis_threads threads;
	axis_threads_init(&threads, &profile->axis, profile);
	scoped(frame_roles_deinit) struct frame_roles roles;
	frame_roles_init(&roles, profile);
	scoped_free struct wait_place *places = allocate(profile_sample_count(profile), sizeof *places);
	struct table known = TABLE_OF(struct habits);
	for (uint32_t thread = 0; thread < threads.count; thread++) {
		struct scan scan = { finder, profile, &roles, places,
				     .spans = { threads.order + threads.first[thread],
						threads.first[thread + 1] - threads.first[thread] } };
		uint32_t labels =
			scan.spans.count ? profile_sample(profile, span_at(&scan, 0)->sample)->labels : 0;
		int64_t key[] = { profile_label_number(profile, labels, LABEL_PID),
				  profile_label_number(profile, labels, LABEL_TID) };
		if (!key[1])
			continue;
		scan.habits = table_put(&known, key, sizeof key, NULL);
		uint32_t before = table_find(&finder->threads, key, sizeof key);
		if (before != NO_ID)
			*scan.habits = *(struct habits *)table_value(&finder->threads, before);
		learn(&scan);
		scan_thread(&scan, (struct stall){ key[0], key[1], .home = NO_ID, .spans = scan.spans });
	}
	if (table_count(&known)) {
		table_deinit(&finder->threads);
		finder->threads = known;
	}
}

void stall_finder_deinit(struct stall_finder *finder)
{
	table_deinit(&finder->threads);
}
