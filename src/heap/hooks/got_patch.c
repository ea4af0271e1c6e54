#include "heap/hooks/got_patch.h"

#include "base/clock.h"
#include "base/text.h"
#include "heap/hooks/sole_hold.h"

#define SETTLING_NS (500 * MILLISECOND)
#define PATIENCE_NS (250 * MILLISECOND)
#define RETRY_NS (5 * MILLISECOND)

/* No shorter than the time for which any new library goes unseen. */
#define NOTABLE_DELAY_NS (50 * MILLISECOND)

#define ARENA_BLAME                                                                                          \
	"a whole arena goes to whichever function asks for the next one, which may not be what fills it"

enum { NOTE_LIMIT = 8, PATH_LIMIT = 1024 };

void got_patcher_init(struct got_patcher *got, struct holder *holder, struct capture_facts *facts,
		      struct allocator *allocator, const struct installation *installation,
		      struct space *space)
{
	*got = (struct got_patcher){ .holder = holder,
				     .facts = facts,
				     .omissions = TABLE_OF(enum omission),
				     .delays = TABLE_OF(int64_t) };
	got_plan_init(&got->plan, allocator, installation, space);
}

void got_patcher_deinit(struct got_patcher *got)
{
	got_plan_deinit(&got->plan);
	table_deinit(&got->omissions);
	table_deinit(&got->delays);
}

/* NULL once there are too many. */
static void *value_by_path(struct table *table, const char *path)
{
	return table_count(table) < PATH_LIMIT || table_find(table, path, strlen(path)) != NO_ID
		       ? table_put(table, path, strlen(path), NULL)
		       : NULL;
}

static void plan_anew(struct got_patcher *got)
{
	const struct table *found = &got->plan.omissions;
	got_plan_make(&got->plan);
	got->planned_ns = got->checked_ns = clock_now();
	got->met_replaced_pymalloc |= got->plan.pymalloc_replaced;
	for (uint32_t id = 0; id < table_count(found); id++) {
		enum omission *why = value_by_path(&got->omissions, table_key(found, id));
		if (why)
			*why = *(const enum omission *)table_value(found, id);
	}
}

struct attempt {
	const struct got_plan *plan;
	enum hold_scope scope;
	bool held;
};

static void write_entries(struct hold *hold, const struct got_plan *plan, bool all_held, bool none_unloaded)
{
	vec_each (rewrite, &plan->rewrites) {
		uint64_t value;
		if ((rewrite->needs_all_held && !all_held) || (rewrite->unloadable && !none_unloaded))
			continue;
		/* The rest may rely on this one; the next round plans anew. */
		if (!space_read(plan->space, rewrite->address, &value, sizeof value) ||
		    value != rewrite->from ||
		    !hold_write(hold, rewrite->address, &rewrite->to, sizeof rewrite->to))
			return;
	}
}

/* No library can go between the check of the plan's basis and the last write. */
static void write_safely(struct hold *hold, void *context)
{
	struct attempt *attempt = context;
	const struct got_plan *plan = attempt->plan;
	bool all_held = attempt->scope == HOLD_ALL, locks = false;
	attempt->held = true;
	if (!stub_is_present(plan->installation))
		return;
	vec_each (rewrite, &plan->rewrites)
		locks |= !all_held && rewrite->unloadable && !rewrite->needs_all_held;
	bool none_unloaded = (all_held || (locks && unload_lock_take(&plan->unload_lock, hold))) &&
			     read_log_holds(&plan->basis);
	write_entries(hold, plan, all_held, none_unloaded);
	if (locks)
		unload_lock_release(&plan->unload_lock, hold);
}

static bool has_rewrite(const struct got_plan *plan, bool needs_all_held)
{
	vec_each (rewrite, &plan->rewrites)
		if (rewrite->needs_all_held == needs_all_held)
			return true;
	return false;
}

/* Afterwards the plan is of what is left to do. */
static void carry_out(struct got_patcher *got, enum hold_scope scope)
{
	struct attempt attempt = { &got->plan, scope, false };
	int64_t pause_ns = hold_process_alone(got->holder, scope, write_safely, &attempt);
	if (pause_ns)
		capture_facts_add_pause(got->facts, pause_ns);
	if (attempt.held)
		plan_anew(got);
}

static void carry_out_the_rest(struct got_patcher *got)
{
	enum { ROUNDS = 3 };
	for (int round = 0; round < ROUNDS && has_rewrite(&got->plan, false); round++)
		carry_out(got, HOLD_RUNNING);
}

/* Attempts that pause the target and fail are kept to a small share of the time. */
void got_patcher_rewrite(struct got_patcher *got, enum got_direction direction)
{
	enum { TIME_SHARE = 4, LEAST_ATTEMPTS = 3 };
	int attempts = 0;
	got->plan.restores = direction == GOT_RESTORED;
	plan_anew(got);
	for (int64_t deadline_ns = clock_now() + PATIENCE_NS; has_rewrite(&got->plan, true);) {
		int64_t began_ns = clock_now();
		carry_out(got, HOLD_ALL);
		int64_t wait_ns = MAX(RETRY_NS, TIME_SHARE * (clock_now() - began_ns));
		if (!has_rewrite(&got->plan, true) ||
		    (++attempts >= LEAST_ATTEMPTS && clock_now() + wait_ns > deadline_ns))
			break;
		struct timespec nap = timespec_of(wait_ns);
		nanosleep(&nap, NULL);
	}
	carry_out_the_rest(got);
	got->tried_ns = clock_now();
}

/* Reading every GOT entry each time costs 2% of a core. They seldom change but soon after a library is
 * loaded. */
static bool has_changed(struct got_patcher *got)
{
	int64_t now_ns = clock_now();
	if (now_ns - got->planned_ns > SETTLING_NS && now_ns - got->checked_ns < SETTLING_NS)
		return !read_log_holds(&got->plan.last_link);
	got->checked_ns = now_ns;
	return !read_log_holds(&got->plan.basis);
}

static void count_delay(struct got_patcher *got, int64_t delay_ns)
{
	const struct table *paths = &got->plan.paths;
	scoped_free bool *counted = allocate(table_count(paths), sizeof *counted);
	vec_each (rewrite, &got->plan.rewrites) {
		int64_t *total_ns = counted[rewrite->path]
					    ? NULL
					    : value_by_path(&got->delays, table_key(paths, rewrite->path));
		counted[rewrite->path] = true;
		if (total_ns)
			*total_ns += delay_ns;
	}
}

void got_patcher_update(struct got_patcher *got)
{
	count_delay(got, clock_now() - got->tried_ns);
	got->tried_ns = clock_now();
	if (has_changed(got))
		plan_anew(got);
	if (has_rewrite(&got->plan, true))
		carry_out(got, HOLD_ALL);
	carry_out_the_rest(got);
}

static void note_small_objects(const struct got_patcher *got, bool runs_python, struct profile *profile)
{
	const struct pymalloc *pymalloc = &got->plan.allocator->pymalloc;
	const char *why = pymalloc->obstacle ? pymalloc->obstacle
			  : got->met_replaced_pymalloc
				  ? "something other than tracemalloc has replaced its allocator"
			  : runs_python && !pymalloc->examined
				  ? "it was loaded after the attach, or is of an unknown version"
				  : NULL;
	if (why)
		profile_add_note(profile, "Python's small objects are not followed, because %s: " ARENA_BLAME,
				 why);
}

static void note_delay(const char *path, int64_t delay_ns, struct profile *profile)
{
	struct short_text delay = quantity_text(MIN(delay_ns, profile->facts.duration_ns), UNIT_NANOSECONDS);
	if (text_equal(path, PYMALLOC_PATH))
		profile_add_note(
			profile,
			"Python's small objects were not followed for %s, for want of a safe moment to "
			"hook its allocator: for that time " ARENA_BLAME,
			delay.text);
	else
		profile_add_note(profile,
				 "%s was not wholly followed for %s, for want of a safe moment to hook it: "
				 "its allocations then are missing, and blocks that it freed show as live",
				 path, delay.text);
}

void got_patcher_add_notes(const struct got_patcher *got, bool runs_python, struct profile *profile)
{
	static const char *const reasons[] = {
		[OMITTED_OTHER_ALLOCATOR] = "calls some other allocator, and is not followed",
		[OMITTED_UNCERTAIN_BINDING] =
			"has calls that the dynamic linker may bind to some other allocator, "
			"and is not followed until it has bound them",
		[OMITTED_OTHER_NAMESPACE] = "is also loaded in another link namespace, whose modules are not "
					    "followed",
	};
	size_t notes = 0;
	for (uint32_t id = 0; id < table_count(&got->omissions); id++)
		if (notes++ < NOTE_LIMIT)
			profile_add_note(profile, "%s %s", (const char *)table_key(&got->omissions, id),
					 reasons[*(const enum omission *)table_value(&got->omissions, id)]);
	for (uint32_t id = 0; id < table_count(&got->delays); id++) {
		int64_t delay_ns = *(const int64_t *)table_value(&got->delays, id);
		const char *path = table_key(&got->delays, id);
		if (delay_ns >= MIN(NOTABLE_DELAY_NS, profile->facts.duration_ns / 4) &&
		    (text_equal(path, PYMALLOC_PATH) || notes++ < NOTE_LIMIT))
			note_delay(path, delay_ns, profile);
	}
	note_small_objects(got, runs_python, profile);
	if (notes > NOTE_LIMIT)
		profile_add_note(profile, "other modules that were not followed, or not all the time: %zu",
				 notes - NOTE_LIMIT);
}

const char *got_patcher_left_hooked(const struct got_patcher *got)
{
	const struct got_plan *plan = &got->plan;
	return plan->restores && plan->rewrites.count ? table_key(&plan->paths, plan->rewrites.items->path)
						      : NULL;
}
