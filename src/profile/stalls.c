#include "profile/stalls.h"

#include "base/text.h"

enum { PLACE_LIMIT = 16, USUAL_PART = 5 };

/* A place is known by a hash of its functions' names, which means the same in every profile. */
struct wait_place {
	uint64_t hash;
	int64_t total_us, longest_us, latest_us; /* the last two of one stay */
};

struct habits {
	struct wait_place places[PLACE_LIMIT];
	uint64_t latest_place;
	int64_t total_us;
	/* Of the time since it was last at home. */
	bool has_been_home, waits_elsewhere;
	int64_t away_since_us, known_us, end_us;
};

struct scan {
	struct stall_finder *finder;
	const struct profile *profile;
	uint64_t *hashes; /* by stack; 0 until it is needed */
	struct habits *habits;
	struct id_list spans;
};

static const struct time_span *span_at(const struct scan *scan, size_t index)
{
	return &scan->profile->axis.spans.items[scan->spans.items[index]];
}

static uint64_t place_of(struct scan *scan, const struct time_span *span)
{
	const struct profile *profile = scan->profile;
	uint32_t id = profile_sample(profile, span->sample)->stack;
	struct id_list stack = profile_stack(profile, id);
	if (scan->hashes[id])
		return scan->hashes[id];
	uint64_t hash = 1;
	for (size_t i = 0; i < stack.count; i++) {
		const char *name = profile_frame_name(profile, stack.items[i]);
		/* A worker may sleep with a timeout or without, and is idle either way. */
		if (text_starts(name, "pthread_cond_"))
			break;
		if (!text_ends(name, "_[k]"))
			hash = hash * 31 + hash_bytes(name, strlen(name));
	}
	return scan->hashes[id] = hash;
}

/* A new place takes that of the least used. */
static struct wait_place *find_place(struct habits *habits, uint64_t hash)
{
	struct wait_place *least = habits->places;
	for (struct wait_place *place = habits->places; place < habits->places + PLACE_LIMIT; place++) {
		if (place->hash == hash)
			return place;
		least = place->total_us < least->total_us ? place : least;
	}
	*least = (struct wait_place){ .hash = hash };
	return least;
}

/* A recorder runs for days, and must be able to forget. */
static void fade(struct habits *habits)
{
	enum { MEMORY_SECONDS = 600 };
	if (habits->total_us < (int64_t)MEMORY_SECONDS * US_IN_SECOND)
		return;
	habits->total_us /= 2;
	for (struct wait_place *place = habits->places; place < habits->places + PLACE_LIMIT; place++)
		*place = (struct wait_place){ place->hash, place->total_us / 2, place->longest_us / 2,
					      place->latest_us / 2 };
}

static void learn(struct scan *scan)
{
	struct habits *habits = scan->habits;
	fade(habits);
	for (size_t i = 0; i < scan->spans.count; i++) {
		const struct time_span *span = span_at(scan, i);
		uint64_t hash = place_of(scan, span);
		habits->total_us += span->wall_us;
		if (span->flags & SPAN_IS_WAIT) {
			struct wait_place *place = find_place(habits, hash);
			place->latest_us =
				(hash == habits->latest_place ? place->latest_us : 0) + span->wall_us;
			place->longest_us = MAX(place->longest_us, place->latest_us);
			place->total_us += span->wall_us;
		}
		habits->latest_place = hash;
	}
}

/* Without each place's longest stay, or a long wait for a lock would pass for the usual one. The first wins a
 * tie. */
static const struct wait_place *home_of(const struct habits *habits)
{
	const struct wait_place *home = habits->places;
	for (const struct wait_place *place = home; place < habits->places + PLACE_LIMIT; place++)
		home = place->total_us - place->longest_us > home->total_us - home->longest_us ? place : home;
	return home;
}

static void offer(struct scan *scan, struct stall *stall, int64_t end_us)
{
	const struct habits *habits = scan->habits;
	stall->start_us = habits->away_since_us;
	stall->length_us = end_us - stall->start_us;
	/* While pidprof was suspended, nothing is known. */
	if (habits->has_been_home && stall->length_us >= scan->finder->least_us &&
	    2 * habits->known_us >= stall->length_us &&
	    USUAL_PART * home_of(habits)->total_us >= habits->total_us - stall->length_us)
		scan->finder->take(scan->finder, stall);
}

static void scan_thread(struct scan *scan, struct stall stall)
{
	struct habits *habits = scan->habits;
	uint64_t home = home_of(habits)->hash;
	for (size_t i = 0; i < scan->spans.count; i++) {
		const struct time_span *span = span_at(scan, i);
		bool is_home = place_of(scan, span) == home;
		/* A wait that no tick saw was the usual one, unless the thread has been seen in another
		 * meanwhile. */
		bool may_be_home = span->flags & SPAN_IS_BLENDED ||
				   (span->flags & SPAN_HIDES_WAIT && !habits->waits_elsewhere);
		if (is_home || may_be_home) {
			offer(scan, &stall, span->start_us);
			habits->away_since_us = MAX(habits->away_since_us, span_end_us(span));
			habits->known_us = 0;
			habits->waits_elsewhere = false;
			stall.spans =
				(struct id_list){ scan->spans.items + i + 1, scan->spans.count - i - 1 };
		} else {
			habits->known_us += span->wall_us;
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
	scoped_free uint64_t *hashes = allocate(table_count(&profile->stacks), sizeof *hashes);
	struct table known = TABLE_OF(struct habits);
	for (uint32_t thread = 0; thread < threads.count; thread++) {
		struct scan scan = { finder, profile, hashes,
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
