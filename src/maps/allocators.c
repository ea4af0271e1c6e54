#include "maps/allocators.h"

#include "allocators/heaps.h"
#include "maps/conclusion.h"
#include "profile/columns.h"
#include "runtimes/python/builds.h"

struct share {
	uint32_t usage, allocator, arena;
};

struct amounts {
	uint64_t size, resident, swapped;
};

struct splitter {
	struct heap_visitor visitor;
	struct allocator_split *split;
	struct bulk bulk;
	struct usages *usages;
	struct heap_totals totals; /* the split's, once this process is known to count */
	struct table shares;       /* struct share -> struct amounts for each use */
	struct share last;
	struct amounts *last_amounts;
};

static void visit(struct heap_visitor *visitor, const struct heap_part *part)
{
	struct splitter *splitter = (struct splitter *)visitor;
	const __auto_type all = &splitter->usages->all;
	heap_totals_add(&splitter->totals, &splitter->bulk, part);
	size_t before = count_at_most(all->items, all->count, sizeof *all->items, part->span.start);
	for (size_t i = before - (before > 0); i < all->count && all->items[i].mapping.start < part->span.end;
	     i++) {
		const struct mapping *mapping = &all->items[i].mapping;
		struct span span = { MAX(part->span.start, mapping->start),
				     MIN(part->span.end, mapping->end) };
		struct share share = { (uint32_t)i, part->allocator, part->arena };
		if (span.start >= span.end)
			continue;
		if (!splitter->last_amounts || memcmp(&share, &splitter->last, sizeof share) != 0)
			splitter->last_amounts = table_put(&splitter->shares, &share, sizeof share, NULL);
		splitter->last = share;
		struct amounts *amounts = &splitter->last_amounts[part->use];
		amounts->size += span_size(span);
		amounts->resident += spans_overlap(&splitter->bulk.committed, span);
		amounts->swapped += spans_overlap(&splitter->bulk.swapped, span);
	}
}

static bool may_go_on(struct heap_visitor *visitor, double done)
{
	struct allocator_split *split = ((struct splitter *)visitor)->split;
	return split->progress(split->context, "reading the allocators", done);
}

/* Takes at most what the mapping has left: it was read at another instant, and a page of zeros is not
 * resident. */
static void move(struct usage *usage, int column, uint64_t bytes, int64_t *values)
{
	if (column == NO_COLUMN)
		return;
	values[column] = MIN(usage->values[column], (int64_t)bytes);
	usage->values[column] -= values[column];
}

static int resident_column(const struct profile *profile)
{
	return MAX(profile_find_column(profile, COLUMN_RESIDENT),
		   profile_find_column(profile, COLUMN_DUMPED));
}

static void move_amounts(struct usage *usage, struct amounts amounts, const struct profile *profile,
			 int64_t *values)
{
	int resident = resident_column(profile),
	    proportional = profile_find_column(profile, COLUMN_PROPORTIONAL);
	/* The kernel tells how much is shared only for a whole mapping. */
	if (proportional != NO_COLUMN && usage->values[resident])
		move(usage, proportional,
		     (uint64_t)((double)amounts.resident * (double)usage->values[proportional] /
				(double)usage->values[resident]),
		     values);
	move(usage, profile_find_column(profile, COLUMN_SIZE), amounts.size, values);
	move(usage, resident, amounts.resident, values);
	move(usage, profile_find_column(profile, COLUMN_SWAPPED), amounts.swapped, values);
	move(usage, profile_find_column(profile, COLUMN_COMMITTED), amounts.resident + amounts.swapped,
	     values);
}

static uint32_t stack_of(const struct share *share, enum part_use use, struct profile *profile)
{
	static const char *const uses[PART_USE_COUNT] = { "in use", "free", "overhead", "unread" };
	const char *allocator = allocator_name(share->allocator);
	scoped_free char *arena = share->arena == ARENA_NONE ? text_copy(allocator)
				  : share->arena == ARENA_MAPPED
					  ? text_format("%s mapped chunks", allocator)
					  : text_format("%s arena %u", allocator, share->arena);
	scoped_free char *row = text_format("%s %s", allocator, uses[use]);
	uint32_t frames[] = { profile_add_item(profile, MAPPING_ALLOCATORS, arena, 0),
			      profile_add_item(profile, MAPPING_ALLOCATORS, row, 0) };
	return profile_add_stack(profile, frames, COUNT_OF(frames));
}

static void add_shares(struct splitter *splitter, uint32_t labels, struct profile *profile)
{
	for (uint32_t id = 0; id < table_count(&splitter->shares); id++) {
		const struct share *share = table_key(&splitter->shares, id);
		const struct amounts *amounts = table_value(&splitter->shares, id);
		struct usage *usage = &splitter->usages->all.items[share->usage];
		for (enum part_use use = 0; use < PART_USE_COUNT; use++) {
			int64_t values[USAGE_VALUE_LIMIT] = { 0 };
			if (!amounts[use].size)
				continue;
			move_amounts(usage, amounts[use], profile, values);
			struct sample sample = { stack_of(share, use, profile),
						 usage_labels(&usage->mapping, labels, profile) };
			profile_add_sample(profile, sample, values);
		}
	}
}

static int python_version(const struct space *space)
{
	scoped(builds_deinit) struct builds builds = { 0 };
	struct reader interpreter;
	return builds_find(&builds, space, &interpreter) ? interpreter.layout->version : 0;
}

static void splitter_deinit(struct splitter *splitter)
{
	bulk_deinit(&splitter->bulk);
	table_deinit(&splitter->shares);
}

bool allocator_split_add(struct allocator_split *split, const struct space *space, struct usages *usages,
			 uint32_t labels, struct profile *profile, struct error *err)
{
	scoped(splitter_deinit) struct splitter splitter = { { visit, may_go_on, NULL },
							     split,
							     .usages = usages,
							     .totals = split->totals,
							     .shares = TABLE_OF(
								     struct amounts[PART_USE_COUNT]) };
	bulk_init(&splitter.bulk, space, mapping_may_hold_data);
	splitter.bulk.leaves_swap = true;
	if (!bulk_read_maps(&splitter.bulk) || !bulk_reserve(&splitter.bulk, BULK_WINDOW_BYTES))
		return fail(err, "cannot read the process's memory; it may have exited");
	int python = python_version(space);
	scoped(heap_walk_deinit) struct heap_walk walk;
	if (!heaps_walk(&walk, &splitter.bulk, python, &splitter.visitor))
		return fail(err, "reading the allocators was interrupted");
	if (!split->check_process(split->context, err))
		return false;
	heap_totals_end(&splitter.totals, &splitter.bulk);
	split->totals = splitter.totals;
	add_shares(&splitter, labels, profile);
	int resident = resident_column(profile),
	    proportional = profile_find_column(profile, COLUMN_PROPORTIONAL);
	vec_each (usage, &usages->all)
		if (usage_is_anonymous(usage))
			split->outside += (uint64_t)usage->values[resident];
		else if (usage_is_shared(usage))
			split->shared +=
				(uint64_t)usage->values[proportional == NO_COLUMN ? resident : proportional];
	scoped_free char *unknown = heaps_name_unknown(&walk);
	if (unknown)
		profile_add_note(profile, "pidprof cannot walk %s, so its memory is shown by mapping",
				 unknown);
	split->has_python |= python > 0;
	split->has_unknown |= unknown != NULL;
	return true;
}

void allocator_split_conclude(struct allocator_split *split, struct profile *profile)
{
	uint64_t unread = heap_totals_sum(&split->totals, PART_UNREAD);
	if (unread)
		profile_add_note(profile, "what is unread is in swap, changed as it was read, or is corrupt");
	scoped_free char *sentence = conclusion_of(&split->totals, split->outside, split->shared,
						   split->has_python, split->has_unknown);
	profile_add_note(profile, CONCLUSION_PREFIX "%s", sentence);
	*split = (struct allocator_split){ split->progress, split->check_process, .context = split->context };
}
