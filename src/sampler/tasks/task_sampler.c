#include "sampler/tasks/task_sampler.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/rlimits.h"
#include "proc/access.h"
#include "runtimes/python/tasks/event_loops.h"
#include "sampler/tasks/task_counts.h"
#include "space/live.h"
#include "stack/python_tasks.h"
#include "stack/tasks.h"

/* Rounds and searches take at most a tenth of a core, and looking for new processes and modules a fiftieth.
 */
enum { ROUND_TIME_SHARE = 10, REFRESH_TIME_SHARE = 50 };

#define SEARCH_PERIOD_NS (50 * MILLISECOND)

struct task_process {
	struct process process;
	struct stack_process stack;
};

/*
 * A round reads the tasks that are listed or lie in the heap's known blocks, and a search those in the rest
 * of the heap. Each task is in one of the two, and each has its own rate, so a large heap does not slow
 * rounds.
 */
struct series {
	int64_t due_ns, cpu_ns; /* of the next, and of the last */
	struct task_counts counts;
};

struct task_sampler {
	struct modules modules;
	struct stack_walker walker;
	struct stack_symbolizer symbolizer;
	VEC(struct task_process *) processes;
	struct selection *selection;
	uint64_t additions; /* of that, when it was last listed */
	bool subprocesses;
	int64_t period_ns, refresh_due_ns, learn_due_ns;
	uint64_t random;
	struct series rounds, searches;
	bool has_searched;
};

static void adopt(struct task_sampler *sampler, pid_t pid)
{
	vec_each (known, &sampler->processes)
		if ((*known)->process.pid == pid)
			return;
	struct process process;
	/* The sampler meets the same refusal, and reports it. */
	if (pid == getpid() || !access_open(&process, pid, &(struct error){ 0 }))
		return;
	if (process.tasks >= fd_ceiling(FD_NEEDED)) {
		shortage_report(SHORTAGE_PROCESSES);
		process_close(&process);
		return;
	}
	struct task_process *added = allocate(1, sizeof *added);
	added->process = process;
	stack_process_init(&added->stack, &sampler->walker,
			   space_of_process(&added->process, &sampler->modules));
	vec_push(&sampler->processes, added);
}

static void adopt_selected(struct task_sampler *sampler)
{
	scoped_vec pid_vec pids = { 0 };
	selection_list_if_grown(sampler->selection, &sampler->additions, &pids);
	vec_each (pid, &pids)
		adopt(sampler, *pid);
}

static void drop(struct task_process *process)
{
	stack_process_deinit(&process->stack);
	process_close(&process->process);
	free(process);
}

struct task_sampler *task_sampler_create(struct selection *selection, bool subprocesses, int rate_hz,
					 bool use_debuginfod)
{
	struct task_sampler *sampler = allocate(1, sizeof *sampler);
	modules_init(&sampler->modules);
	stack_walker_init(&sampler->walker, &sampler->modules);
	sampler->walker.reads_awaiters = true;
	sampler->symbolizer = (struct stack_symbolizer){ .modules = &sampler->modules,
							 .native.use_debuginfod = use_debuginfod };
	sampler->subprocesses = subprocesses;
	sampler->period_ns = SECOND / rate_hz;
	sampler->random = (uint64_t)clock_now();
	task_counts_init(&sampler->rounds.counts);
	task_counts_init(&sampler->searches.counts);
	sampler->selection = selection;
	adopt_selected(sampler);
	return sampler;
}

void task_sampler_destroy(struct task_sampler *sampler)
{
	if (!sampler)
		return;
	vec_each (process, &sampler->processes)
		drop(*process);
	vec_deinit(&sampler->processes);
	task_counts_deinit(&sampler->rounds.counts);
	task_counts_deinit(&sampler->searches.counts);
	stack_walker_deinit(&sampler->walker);
	stack_symbolizer_deinit(&sampler->symbolizer);
	modules_deinit(&sampler->modules);
	free(sampler);
}

static int64_t cpu_now(void)
{
	return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

static void refresh(struct task_sampler *sampler)
{
	int64_t began_ns = cpu_now();
	size_t kept = 0;
	vec_each (process, &sampler->processes) {
		if (process_has_exited(&(*process)->process))
			drop(*process);
		else
			sampler->processes.items[kept++] = *process;
	}
	sampler->processes.count = kept;
	adopt_selected(sampler);
	modules_find_deleted(&sampler->modules);
	for (size_t i = 0; i < sampler->processes.count; i++) {
		struct task_process *process = sampler->processes.items[i];
		stack_process_refresh(&process->stack);
		scoped_vec pid_vec children = { 0 };
		if (sampler->subprocesses)
			process_list_all_children(&process->process, &children);
		vec_each (child, &children)
			adopt(sampler, *child);
	}
	sampler->refresh_due_ns = clock_now() + MIN(REFRESH_TIME_SHARE * (cpu_now() - began_ns), SECOND);
}

static void learn_blocks(struct task_sampler *sampler)
{
	vec_each (process, &sampler->processes)
		heap_blocks_learn(&event_loops_get(&(*process)->stack.event_loops)->blocks);
	sampler->learn_due_ns = NEVER;
}

static void read_part(struct task_sampler *sampler, struct series *series, enum search_area part)
{
	int64_t began_ns = cpu_now();
	vec_each (process, &sampler->processes) {
		scoped(task_list_deinit) struct task_list list = { 0 };
		event_loops_get(&(*process)->stack.event_loops)->part = part;
		(part == HEAP_REST ? python_tasks_read : tasks_read)(&(*process)->stack, &list);
		/* What the first search finds, rounds count from the start. */
		struct task_list notes = { .notes = list.notes };
		task_counts_add(&series->counts, (*process)->process.pid, (*process)->process.name,
				sampler->has_searched ? &list : &notes);
	}
	series->cpu_ns = cpu_now() - began_ns;
}

/* Rounds are fewer while there are many tasks, so each weighs as much as the time until the next. */
static int64_t schedule(struct task_sampler *sampler, struct series *series, int64_t began_ns, int64_t share,
			int64_t least_ns)
{
	int64_t span_ns = MAX(least_ns, share * series->cpu_ns);
	series->due_ns =
		began_ns + span_ns / 2 + (int64_t)random_below(&sampler->random, (uint64_t)MAX(span_ns, 1));
	return span_ns;
}

static void take_search(struct task_sampler *sampler)
{
	int64_t began_ns = clock_now();
	learn_blocks(sampler);
	read_part(sampler, &sampler->searches, HEAP_REST);
	int64_t span_ns = schedule(sampler, &sampler->searches, began_ns, 2 * ROUND_TIME_SHARE,
				   MAX(sampler->period_ns, SEARCH_PERIOD_NS));
	/* A search stands for half its span on either side, so what it finds passes to rounds only after
	 * that. */
	sampler->learn_due_ns = began_ns + (sampler->has_searched ? span_ns / 2 : 0);
	if (sampler->processes.count)
		task_counts_end_round(&sampler->searches.counts,
				      sampler->has_searched ? span_ns : span_ns / 2);
	sampler->has_searched = true;
}

static void take_round(struct task_sampler *sampler)
{
	int64_t began_ns = clock_now();
	if (began_ns >= sampler->learn_due_ns)
		learn_blocks(sampler);
	read_part(sampler, &sampler->rounds, HEAP_KNOWN_BLOCKS);
	/* Searches that take a hundredth of a core have a heap to read, and get half the time. */
	bool is_shared = 100 * sampler->searches.cpu_ns > SEARCH_PERIOD_NS;
	int64_t span_ns = schedule(sampler, &sampler->rounds, began_ns, (1 + is_shared) * ROUND_TIME_SHARE,
				   sampler->period_ns);
	if (sampler->processes.count)
		task_counts_end_round(&sampler->rounds.counts, span_ns);
}

static void take(struct task_sampler *sampler, bool search, bool round)
{
	if ((search || round) && clock_now() >= sampler->refresh_due_ns)
		refresh(sampler);
	if (search)
		take_search(sampler);
	if (round)
		take_round(sampler);
}

int64_t task_sampler_run(struct task_sampler *sampler)
{
	int64_t now_ns = clock_now();
	take(sampler, now_ns >= sampler->searches.due_ns, now_ns >= sampler->rounds.due_ns);
	return MIN(sampler->searches.due_ns, sampler->rounds.due_ns);
}

bool task_sampler_has_garbage(const struct task_sampler *sampler)
{
	return modules_any_expired(&sampler->modules) || code_store_is_large(&sampler->walker.pythons.store);
}

static void free_garbage(struct task_sampler *sampler)
{
	module_vec retired = modules_retire(&sampler->modules, false);
	stack_walker_forget(&sampler->walker, &retired);
	stack_symbolizer_release(&sampler->symbolizer, &retired);
	vec_deinit(&retired);
	if (!code_store_is_large(&sampler->walker.pythons.store))
		return;
	code_store_deinit(&sampler->walker.pythons.store);
	vec_each (process, &sampler->processes)
		python_process_forget_code(&(*process)->stack.python);
}

void task_sampler_collect(struct task_sampler *sampler, int64_t duration_ns, struct profile *profile)
{
	struct task_counts *rounds = &sampler->rounds.counts, *searches = &sampler->searches.counts;
	if (duration_ns)
		take(sampler, !searches->rounds, !rounds->rounds);
	task_counts_symbolize(rounds, duration_ns, &sampler->symbolizer, profile);
	task_counts_symbolize(searches, duration_ns, &sampler->symbolizer, profile);
	profile->facts.task_rounds += rounds->rounds;
	if (searches->weight_ns > searches->rounds * SECOND)
		profile_add_note(profile, "a burst of new greenlets or Tornado coroutines may be miscounted: "
					  "the whole heap was searched less than once a second");
	task_counts_deinit(rounds);
	task_counts_deinit(searches);
	free_garbage(sampler);
}
