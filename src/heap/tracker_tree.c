#include "heap/tracker_tree.h"

#include "base/clock.h"
#include "proc/access.h"
#include "profile/merge.h"
#include "profile/pool.h"

#include <poll.h>
#include <unistd.h>

#define SCAN_NS (20 * MILLISECOND)
#define RELEASE_NS (250 * MILLISECOND)

/* Most children that call exec or exit have done so by then, and need never be touched. */
#define LEAST_AGE_NS (100 * MILLISECOND)

enum { HOOKED_LIMIT = 256, MEMBER_LIMIT = 4096 };

/* Processes that end after so many lose their ids, so that churn cannot fill memory. */
enum { UNPOOLED_LIMIT = 100 };

struct member {
	struct process process;
	struct tracker *tracker; /* NULL while it is not hooked; the next two go with it */
	struct modules modules;
	struct stack_symbolizer symbolizer;
	bool starting;
	int64_t due_ns, delay_ns; /* of the next attempt to hook it */
	struct error refusal;     /* of the last attempt, or "" */
};

struct refusals {
	size_t count;
	struct error first;
};

struct tracker_tree {
	struct tree_options options;
	struct selection *selection;
	uint64_t additions;           /* of that, when it was last listed */
	VEC(struct member *) members; /* parents first */
	size_t hooked;
	int64_t start_ns, began_ns, release_due_ns;
	/* Of the processes that are no longer followed. */
	struct profile ended, ended_warnings;
	struct estimate ended_estimate;
	struct capture_facts ended_facts;
	struct refusals ended_refusals;
};

static void add_member(struct tracker_tree *tree, pid_t pid, int64_t due_ns)
{
	struct process process;
	vec_each (member, &tree->members)
		if ((*member)->process.pid == pid)
			return;
	if (tree->members.count == MEMBER_LIMIT || pid == getpid() || !process_open(&process, pid))
		return;
	struct member *member = allocate(1, sizeof *member);
	*member = (struct member){ .process = process, .due_ns = due_ns, .delay_ns = LEAST_AGE_NS };
	vec_push(&tree->members, member);
}

/* Each member is asked, so that an orphan's children are found too. */
static void find_members(struct tracker_tree *tree, int64_t due_ns)
{
	scoped_vec pid_vec selected = { 0 };
	selection_list_if_grown(tree->selection, &tree->additions, &selected);
	vec_each (pid, &selected)
		add_member(tree, *pid, due_ns);
	for (size_t i = 0; tree->options.subprocesses && i < tree->members.count; i++) {
		scoped_vec pid_vec children = { 0 };
		process_list_all_children(&tree->members.items[i]->process, &children);
		vec_each (child, &children)
			add_member(tree, *child, due_ns);
	}
}

struct tracker_tree *tracker_tree_create(struct selection *selection, struct tree_options options)
{
	struct tracker_tree *tree = allocate(1, sizeof *tree);
	tree->options = options;
	profile_init(&tree->ended);
	profile_init(&tree->ended_warnings);
	profile_add_heap_columns(&tree->ended);
	tree->selection = selection;
	return tree;
}

static void drop_tracker(struct tracker_tree *tree, struct member *member)
{
	if (!member->tracker)
		return;
	tracker_destroy(member->tracker);
	member->tracker = NULL;
	stack_symbolizer_deinit(&member->symbolizer);
	modules_deinit(&member->modules);
	tree->hooked--;
}

static void destroy_member(struct tracker_tree *tree, struct member *member)
{
	drop_tracker(tree, member);
	process_close(&member->process);
	free(member);
}

void tracker_tree_destroy(struct tracker_tree *tree)
{
	vec_each (member, &tree->members)
		destroy_member(tree, *member);
	vec_deinit(&tree->members);
	profile_deinit(&tree->ended);
	profile_deinit(&tree->ended_warnings);
	free(tree);
}

static bool examine(struct tracker_tree *tree, struct member *member, struct error *why)
{
	struct process process;
	pid_t pid = member->process.pid;
	if (tree->hooked == HOOKED_LIMIT)
		return fail(why, "pidprof hooks at most %d at a time", HOOKED_LIMIT);
	if (!access_open(&process, pid, why))
		return false;
	modules_init(&member->modules);
	member->symbolizer =
		(struct stack_symbolizer){ .modules = &member->modules,
					   .native.use_debuginfod = tree->options.use_debuginfod };
	member->tracker = tracker_create(process, &member->modules, tree->options.interval,
					 tree->options.fixed_interval);
	tree->hooked++;
	/* While the member lives, its PID cannot have gone to a stranger. */
	if (process_has_exited(&member->process))
		return fail(why, "it has exited");
	return access_check_untraced(pid, process_live_thread(&member->process), why) &&
	       tracker_examine(member->tracker, tree->options.despite_seccomp, why);
}

/* It may be stopped, or about to call exec, so it is tried again, ever more seldom. */
static void refuse(struct tracker_tree *tree, struct member *member, const struct error *why)
{
	drop_tracker(tree, member);
	if (!process_has_exited(&member->process))
		member->refusal = *why;
	member->delay_ns *= 2;
	member->due_ns = clock_now() + member->delay_ns;
}

static void hook_due_members(struct tracker_tree *tree)
{
	struct error why;
	int64_t now_ns = clock_now();
	vec_each (at, &tree->members) {
		struct member *member = *at;
		bool due = !member->tracker && now_ns >= member->due_ns;
		member->starting = due && examine(tree, member, &why);
		if (due && !member->starting)
			refuse(tree, member, &why);
	}
	/* Examining is slow, and would take the CPU from a hold. */
	vec_each (member, &tree->members)
		if ((*member)->starting)
			tracker_start((*member)->tracker);
	vec_each (at, &tree->members) {
		struct member *member = *at;
		if (member->starting && tracker_await_hooks(member->tracker, &why))
			*member->refusal.text = 0;
		else if (member->starting)
			refuse(tree, member, &why);
	}
}

bool tracker_tree_start(struct tracker_tree *tree, struct error *err)
{
	find_members(tree, 0);
	hook_due_members(tree);
	tree->start_ns = clock_read(CLOCK_REALTIME);
	tree->began_ns = clock_now();
	const char *refusal = tree->members.count ? tree->members.items[0]->refusal.text : "";
	return tree->hooked || (!tree->members.count && selection_follows(tree->selection)) ||
	       fail(err, "%s", *refusal ? refusal : "it has exited");
}

static void count_refusal(struct refusals *refusals, const struct member *member)
{
	if (*member->refusal.text && !refusals->count++)
		error_set(&refusals->first, "%d: %s", member->process.pid, member->refusal.text);
}

/* Its memory is gone, or its frees will go unseen, so nothing of it counts as live. */
static void retire_tracker(struct tracker_tree *tree, struct member *member)
{
	struct tracker *tracker = member->tracker;
	tree->ended_warnings.facts = tracker_facts(tracker);
	tracker_add_warnings(tracker, &tree->ended_warnings);
	tracker_finish(tracker, &tree->ended_warnings);
	scoped_profile unpooled;
	profile_init(&unpooled);
	profile_add_heap_columns(&unpooled);
	bool is_pooled = tree->ended_estimate.processes >= UNPOOLED_LIMIT;
	struct estimate estimate =
		tracker_collect_totals(tracker, &member->symbolizer, is_pooled ? &unpooled : &tree->ended);
	profile_pool(&tree->ended, &unpooled);
	estimate_add(&tree->ended_estimate, &estimate);
	struct capture_facts facts = tracker_facts(tracker);
	capture_facts_add(&tree->ended_facts, &facts);
	drop_tracker(tree, member);
	member->due_ns = clock_now() + LEAST_AGE_NS;
}

static bool is_done(const struct tracker *tracker)
{
	return poll(&(struct pollfd){ .fd = tracker_done_fd(tracker), .events = POLLIN }, 1, 0) > 0;
}

static void drop_ended_members(struct tracker_tree *tree)
{
	size_t kept = 0;
	vec_each (at, &tree->members) {
		struct member *member = *at;
		if (member->tracker && is_done(member->tracker))
			retire_tracker(tree, member);
		if (member->tracker || !process_has_exited(&member->process)) {
			tree->members.items[kept++] = member;
			continue;
		}
		count_refusal(&tree->ended_refusals, member);
		destroy_member(tree, member);
	}
	tree->members.count = kept;
}

int64_t tracker_tree_update(struct tracker_tree *tree)
{
	enum { TIME_SHARE = 50 };
	int64_t began_ns = clock_now();
	find_members(tree, began_ns + LEAST_AGE_NS);
	int64_t scan_ns = clock_now() - began_ns;
	drop_ended_members(tree);
	hook_due_members(tree);
	if (began_ns >= tree->release_due_ns) {
		vec_each (member, &tree->members)
			if ((*member)->tracker)
				tracker_release_modules((*member)->tracker, &(*member)->symbolizer);
		tree->release_due_ns = clock_now() + RELEASE_NS;
	}
	if (!tree->members.count && !selection_follows(tree->selection))
		return NEVER;
	return clock_now() +
	       MAX(tree->options.subprocesses ? SCAN_NS : LEAST_AGE_NS, MIN(TIME_SHARE * scan_ns, SECOND));
}

void tracker_tree_pause(struct tracker_tree *tree)
{
	vec_each (member, &tree->members)
		if ((*member)->tracker)
			tracker_pause((*member)->tracker);
}

void tracker_tree_resume(struct tracker_tree *tree)
{
	vec_each (member, &tree->members)
		if ((*member)->tracker)
			tracker_resume((*member)->tracker);
}

int64_t tracker_tree_samples(const struct tracker_tree *tree)
{
	int64_t samples = tree->ended_estimate.samples;
	vec_each (member, &tree->members)
		if ((*member)->tracker)
			samples += tracker_samples((*member)->tracker);
	return samples;
}

struct estimate tracker_tree_collect(struct tracker_tree *tree, struct profile *profile)
{
	struct error err;
	drop_ended_members(tree);
	if (!profile_merge(profile, &tree->ended, &err))
		profile_add_note(profile, "the processes that have ended are left out: %s", err.text);
	struct estimate sum = tree->ended_estimate;
	vec_each (member, &tree->members) {
		if (!(*member)->tracker)
			continue;
		struct estimate estimate =
			tracker_collect((*member)->tracker, &(*member)->symbolizer, profile);
		estimate_add(&sum, &estimate);
	}
	return sum;
}

void tracker_tree_add_warnings(struct tracker_tree *tree, struct profile *profile)
{
	struct refusals refusals = tree->ended_refusals;
	vec_each (member, &tree->members)
		count_refusal(&refusals, *member);
	if (refusals.count)
		profile_add_note(profile, "%zu process%s left unchanged and not followed; the first, %s",
				 refusals.count, refusals.count == 1 ? " was" : "es were",
				 refusals.first.text);
	if (tree->ended_estimate.processes)
		profile_add_note(
			profile,
			"what a process had allocated when it exited, called exec or set up a seccomp "
			"filter does not count as live; --by allocated includes it");
	vec_each (note, &tree->ended_warnings.notes)
		profile_add_note(profile, "%s", profile_text(&tree->ended_warnings, *note));
	vec_each (member, &tree->members)
		if ((*member)->tracker)
			tracker_add_warnings((*member)->tracker, profile);
}

void tracker_tree_finish(struct tracker_tree *tree, struct profile *profile)
{
	vec_each (member, &tree->members)
		if ((*member)->tracker)
			tracker_finish((*member)->tracker, profile);
}

struct capture_facts tracker_tree_facts(struct tracker_tree *tree)
{
	struct capture_facts sum = tree->ended_facts;
	vec_each (member, &tree->members) {
		if (!(*member)->tracker)
			continue;
		struct capture_facts facts = tracker_facts((*member)->tracker);
		capture_facts_add(&sum, &facts);
	}
	sum.start_ns = tree->start_ns;
	sum.duration_ns = clock_now() - tree->began_ns;
	return sum;
}
