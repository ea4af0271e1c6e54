#include "sampler/tasks/task_sampler.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/rlimits.h"
#include "proc/access.h"
#include "sampler/tasks/task_counts.h"
#include "space/live.h"
#include "stack/tasks.h"

/* Rounds take at most a tenth of a core, and looking for new processes and modules a fiftieth. */
enum { ROUND_TIME_SHARE = 10, REFRESH_TIME_SHARE = 50 };

struct task_process {
	struct process process;
	struct stack_process stack;
};

struct task_sampler {
	struct modules modules;
	struct stack_walker walker;
	struct stack_symbolizer symbolizer;
	VEC(struct task_process *) processes;
	bool subprocesses;
	int64_t period_ns, due_ns, refresh_due_ns;
	uint64_t random;
	struct task_counts counts;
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

static void drop(struct task_process *process)
{
	stack_process_deinit(&process->stack);
	process_close(&process->process);
	free(process);
}

struct task_sampler *task_sampler_create(pid_t pid, bool subprocesses, int rate_hz, bool use_debuginfod)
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
	task_counts_init(&sampler->counts);
	adopt(sampler, pid);
	return sampler;
}

void task_sampler_destroy(struct task_sampler *sampler)
{
	if (!sampler)
		return;
	vec_each (process, &sampler->processes)
		drop(*process);
	vec_deinit(&sampler->processes);
	task_counts_deinit(&sampler->counts);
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

static void take_round(struct task_sampler *sampler)
{
	if (clock_now() >= sampler->refresh_due_ns)
		refresh(sampler);
	int64_t began_ns = clock_now(), began_cpu_ns = cpu_now();
	vec_each (process, &sampler->processes) {
		scoped(task_list_deinit) struct task_list list = { 0 };
		tasks_read(&(*process)->stack, &list);
		task_counts_add(&sampler->counts, (*process)->process.pid, (*process)->process.name, &list);
	}
	/* Rounds are fewer while there are many tasks, so each weighs as much as the time until the next. */
	int64_t span_ns = MAX(sampler->period_ns, ROUND_TIME_SHARE * (cpu_now() - began_cpu_ns));
	if (sampler->processes.count)
		task_counts_end_round(&sampler->counts, span_ns);
	sampler->due_ns =
		began_ns + span_ns / 2 + (int64_t)random_below(&sampler->random, (uint64_t)MAX(span_ns, 1));
}

int64_t task_sampler_run(struct task_sampler *sampler)
{
	if (clock_now() >= sampler->due_ns)
		take_round(sampler);
	return sampler->due_ns;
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
	if (!sampler->counts.rounds && duration_ns)
		take_round(sampler);
	task_counts_symbolize(&sampler->counts, duration_ns, &sampler->symbolizer, profile);
	task_counts_deinit(&sampler->counts);
	free_garbage(sampler);
}
