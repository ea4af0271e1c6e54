#include "proc/selection.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/priority.h"
#include "base/table.h"
#include "base/worker.h"
#include "proc/access.h"
#include "proc/cgroup.h"
#include "proc/name_match.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

/* Between those limits, looking takes a thousandth of a core. */
#define LEAST_PERIOD_NS (500 * MILLISECOND)
#define MOST_PERIOD_NS (750 * MILLISECOND)
enum { TIME_SHARE = 1000 };

enum verdict {
	VERDICT_NO_MATCH,
	VERDICT_REFUSED,
	VERDICT_SELECTED, /* for good, since servers keep changing their titles */
	VERDICT_NEVER,    /* a kernel thread, a zombie, or one of pidprof's own */
};

struct candidate {
	pid_t pid;
	enum verdict verdict;
	bool was_logged;
	clockid_t cpu_clock;
	int64_t cpu_ns;      /* when it was last judged */
	int64_t start_ticks; /* of a selected one */
};

typedef VEC(struct candidate) candidate_vec;

struct selection {
	const struct process_choice *choice;
	bool needs_stops;
	void (*log)(void *context, const char *why);
	void *context;
	pid_vec own_ancestors;
	candidate_vec given;
	const char *missing_cgroup;

	pthread_mutex_t lock;     /* for the next two, which only the looking thread writes */
	candidate_vec candidates; /* by pid */
	struct error refusal;     /* the latest */
	_Atomic uint64_t additions;

	bool following;
	pthread_t thread;
	int stop; /* an eventfd */
};

static bool is_given(const struct selection *selection, pid_t pid)
{
	vec_each (given, &selection->given)
		if (given->pid == pid)
			return process_start_ticks(pid) == given->start_ticks;
	return false;
}

static enum verdict judge(struct selection *selection, pid_t pid, struct error *why)
{
	const struct pattern *name = &selection->choice->name;
	struct status status;
	struct process process;
	if ((name->text && !process_matches_name(pid, name, &selection->own_ancestors)) ||
	    !status_read(pid, &status))
		return VERDICT_NO_MATCH;
	if (pid == getpid() || status.parent == getpid() || is_given(selection, pid))
		return VERDICT_NEVER;
	if (access_is_pidprof(status.name) || !process_open(&process, pid))
		return VERDICT_NO_MATCH;
	pid_t live = process_live_thread(&process);
	process_close(&process);
	if (!live)
		return VERDICT_NEVER;
	bool allowed = access_open(&process, pid, why);
	if (allowed)
		process_close(&process);
	if (allowed && (!selection->needs_stops || access_check_untraced(pid, live, why)))
		return VERDICT_SELECTED;
	return status_read(live, &status) && status.has_memory ? VERDICT_REFUSED : VERDICT_NO_MATCH;
}

/* A process that has not run has kept its name, and its CPU clock is far cheaper to read. True if it joins.
 */
static bool review(struct selection *selection, struct candidate *candidate)
{
	int64_t cpu_ns = clock_read(candidate->cpu_clock);
	if (cpu_ns < candidate->cpu_ns)
		*candidate = (struct candidate){ candidate->pid, .cpu_clock = candidate->cpu_clock };
	else if (candidate->verdict > VERDICT_REFUSED ||
		 (cpu_ns == candidate->cpu_ns && candidate->verdict == VERDICT_NO_MATCH))
		return false;
	struct error why;
	candidate->cpu_ns = cpu_ns;
	candidate->verdict = judge(selection, candidate->pid, &why);
	if (candidate->verdict == VERDICT_SELECTED)
		candidate->start_ticks = process_start_ticks(candidate->pid);
	if (candidate->verdict != VERDICT_REFUSED)
		return candidate->verdict == VERDICT_SELECTED;
	pthread_mutex_lock(&selection->lock);
	selection->refusal = why;
	pthread_mutex_unlock(&selection->lock);
	if (!candidate->was_logged)
		selection->log(selection->context, why.text);
	candidate->was_logged = true;
	return false;
}

static void list_candidates(struct selection *selection, pid_vec *pids)
{
	vec_each (path, &selection->choice->cgroups)
		if (!cgroup_list_processes(*path, pids))
			selection->missing_cgroup = *path;
	if (!selection->choice->cgroups.count)
		process_list_all(pids);
	vec_sort(pids, compare_pids);
}

static void look(struct selection *selection)
{
	scoped_vec pid_vec pids = { 0 };
	list_candidates(selection, &pids);
	scoped_vec candidate_vec old = selection->candidates;
	candidate_vec now = { 0 };
	uint64_t additions = 0;
	for (size_t i = 0, at = 0; i < pids.count; i++) {
		struct candidate candidate = { pids.items[i], .cpu_ns = -1 };
		while (at < old.count && old.items[at].pid < candidate.pid)
			at++;
		if (i && pids.items[i - 1] == candidate.pid)
			continue;
		if (at < old.count && old.items[at].pid == candidate.pid)
			candidate = old.items[at];
		else if (clock_getcpuclockid(candidate.pid, &candidate.cpu_clock))
			continue;
		additions += review(selection, &candidate);
		vec_push(&now, candidate);
	}
	pthread_mutex_lock(&selection->lock);
	selection->candidates = now;
	pthread_mutex_unlock(&selection->lock);
	selection->additions += additions;
}

struct selection *selection_create(const struct process_choice *choice, bool needs_stops,
				   void (*log)(void *context, const char *why), void *context)
{
	struct selection *selection = allocate(1, sizeof *selection);
	*selection =
		(struct selection){ choice,    needs_stops, log, context, .additions = choice->pids.count,
				    .stop = -1 };
	pthread_mutex_init(&selection->lock, NULL);
	vec_each (pid, &choice->pids)
		vec_push(&selection->given, (struct candidate){ *pid, VERDICT_SELECTED,
								.start_ticks = process_start_ticks(*pid) });
	if (choice->name.text)
		list_own_ancestors(&selection->own_ancestors);
	if (choice_follows(choice))
		look(selection);
	return selection;
}

void selection_destroy(struct selection *selection)
{
	if (!selection)
		return;
	if (selection->following) {
		eventfd_write(selection->stop, 1);
		pthread_join(selection->thread, NULL);
	}
	fd_release(&selection->stop);
	pthread_mutex_destroy(&selection->lock);
	vec_deinit(&selection->own_ancestors);
	vec_deinit(&selection->given);
	vec_deinit(&selection->candidates);
	free(selection);
}

bool selection_check(struct selection *selection, struct error *err)
{
	const struct process_choice *choice = selection->choice;
	if (selection->missing_cgroup)
		return fail(err,
			    "there is no control group '%s'; give its directory in /sys/fs/cgroup, or a "
			    "running unit's whole name, such as nginx.service",
			    selection->missing_cgroup);
	if (selection->additions)
		return true;
	if (*selection->refusal.text)
		return fail(err, "every process that matches is left out");
	if (!choice->name.text)
		return fail(err, "the control group '%s' has no other process", choice->cgroups.items[0]);
	return fail(err, "no process%s matches '%s'; try the pattern with pgrep -af",
		    choice->cgroups.count ? " in that control group" : "", choice->name.text);
}

static void *keep_looking(void *argument)
{
	struct selection *selection = argument;
	pthread_setname_np(pthread_self(), "pidprof finder");
	priority_leave_to_sampler();
	for (int64_t period_ns = LEAST_PERIOD_NS;;) {
		if (poll(&(struct pollfd){ selection->stop, POLLIN, 0 }, 1, (int)(period_ns / MILLISECOND)) >
		    0)
			return NULL;
		int64_t began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
		look(selection);
		period_ns = MIN(
			MAX(TIME_SHARE * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns), LEAST_PERIOD_NS),
			MOST_PERIOD_NS);
	}
}

bool selection_follow(struct selection *selection, struct error *err)
{
	if (!choice_follows(selection->choice))
		return true;
	selection->stop = eventfd(0, EFD_CLOEXEC);
	if (selection->stop < 0)
		return fail(err, "cannot look for new processes: %s; raise ulimit -n", strerror(errno));
	selection->following = worker_start(&selection->thread, keep_looking, selection, err);
	return selection->following;
}

bool selection_follows(const struct selection *selection)
{
	return selection->following;
}

uint64_t selection_additions(const struct selection *selection)
{
	return selection->additions;
}

void selection_list(struct selection *selection, pid_vec *pids)
{
	scoped_vec candidate_vec selected = { 0 };
	vec_each (given, &selection->given)
		vec_push(&selected, *given);
	pthread_mutex_lock(&selection->lock);
	vec_each (candidate, &selection->candidates)
		if (candidate->verdict == VERDICT_SELECTED)
			vec_push(&selected, *candidate);
	pthread_mutex_unlock(&selection->lock);
	vec_each (each, &selected)
		if (each->start_ticks >= 0 && process_start_ticks(each->pid) == each->start_ticks)
			vec_push(pids, each->pid);
}

void selection_list_families(struct selection *selection, bool subprocesses, pid_vec *pids)
{
	scoped_vec pid_vec all = { 0 };
	scoped_table seen = { 0 };
	selection_list(selection, &all);
	for (size_t i = 0, selected = all.count; subprocesses && i < selected; i++) {
		scoped(process_close) struct process process = { .tasks = -1 };
		scoped_vec pid_vec descendants = { 0 };
		if (process_open(&process, all.items[i]))
			process_list_descendants(&process, &descendants);
		vec_each (pid, &descendants)
			vec_push(&all, *pid);
	}
	vec_each (pid, &all) {
		bool is_first;
		table_put(&seen, pid, sizeof *pid, &is_first);
		if (is_first && *pid != getpid())
			vec_push(pids, *pid);
	}
}

void selection_list_if_grown(struct selection *selection, uint64_t *seen, pid_vec *pids)
{
	uint64_t before = *seen;
	*seen = selection->additions;
	if (*seen != before)
		selection_list(selection, pids);
}

void selection_describe_refusals(struct selection *selection, struct error *note)
{
	size_t count = 0;
	pthread_mutex_lock(&selection->lock);
	vec_each (candidate, &selection->candidates)
		count += candidate->verdict == VERDICT_REFUSED;
	*note->text = 0;
	if (count)
		error_set(note, "%zu matching process%s left out: %s", count, count == 1 ? " is" : "es are",
			  selection->refusal.text);
	pthread_mutex_unlock(&selection->lock);
}
