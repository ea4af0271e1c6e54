#include "sampler/threads/process_tree.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/rlimits.h"
#include "proc/access.h"
#include "sampler/threads/cpu_accounting.h"

static struct thread_table *add_process(struct process_tree *tree, struct process process)
{
	if (tree->processes.count && process.tasks >= fd_ceiling(FD_NEEDED)) {
		shortage_report(SHORTAGE_PROCESSES);
		process_close(&process);
		return NULL;
	}
	struct thread_table *table = thread_table_create(process, &tree->walker, tree->sink);
	table->with_children = tree->subprocesses;
	vec_push(&tree->processes, table);
	return table;
}

void process_tree_init(struct process_tree *tree, struct selection *selection, struct modules *modules,
		       struct sample_sink *sink, bool subprocesses, bool is_new)
{
	*tree = (struct process_tree){ .sink = sink,
				       .selection = selection,
				       .additions = selection_additions(selection),
				       .subprocesses = subprocesses,
				       .follows = selection_follows(selection),
				       .is_new = is_new };
	tree->is_several = tree->follows || tree->additions > 1;
	stack_walker_init(&tree->walker, modules);
	scoped_vec pid_vec pids = { 0 };
	selection_list(selection, &pids);
	struct process process;
	vec_each (pid, &pids)
		if (process_open(&process, *pid))
			add_process(tree, process);
}

void process_tree_deinit(struct process_tree *tree)
{
	vec_each (table, &tree->processes)
		thread_table_destroy(*table);
	vec_deinit(&tree->processes);
	vec_deinit(&tree->awake);
	stack_walker_deinit(&tree->walker);
	table_deinit(&tree->refused);
	table_deinit(&tree->refused_before);
	vec_deinit(&tree->arrivals);
}

struct thread_table *process_tree_find(const struct process_tree *tree, pid_t pid)
{
	vec_each (table, &tree->processes)
		if ((*table)->process.pid == pid)
			return *table;
	return NULL;
}

static bool is_known(const struct process_tree *tree, pid_t pid)
{
	return process_tree_find(tree, pid) || pid == getpid() ||
	       table_find(&tree->refused, &pid, sizeof pid) != NO_ID;
}

/* `parent` is 0 for a selected process. All the CPU time of one that `is_new` counts. */
static bool adopt(struct process_tree *tree, pid_t pid, pid_t parent, bool is_new, struct moment now)
{
	struct process process;
	struct error why;
	struct status status;
	bool is_retry = table_find(&tree->refused_before, &pid, sizeof pid) != NO_ID,
	     is_traced = is_retry && status_read(pid, &status) && status.tracer,
	     opened = !is_traced && access_open(&process, pid, &why);
	if (opened && parent && access_is_pidprof(process.name)) {
		process_close(&process);
		opened = fail(&why, "process %d is another pidprof", pid);
	}
	if (!opened && !is_traced && parent && !*tree->refusal.text && status_read(pid, &status) &&
	    status.has_memory)
		tree->refusal = why;
	struct thread_table *table = opened ? add_process(tree, process) : NULL;
	if (!table) {
		table_intern(&tree->refused, &pid, sizeof pid);
		return false;
	}
	table->usage.parent = parent;
	thread_table_begin(table, now);
	cpu_accounting_begin(table, is_new && !is_retry, now);
	return true;
}

static void find_selected(struct process_tree *tree, struct moment now)
{
	scoped_vec pid_vec pids = { 0 };
	tree->additions = selection_additions(tree->selection);
	selection_list(tree->selection, &pids);
	vec_each (pid, &pids)
		if (!is_known(tree, *pid) && adopt(tree, *pid, 0, false, now))
			vec_push(&tree->arrivals, *pid);
}

/* Only a thread that has run can have forked; a thorough search also finds adopted orphans. The children of a
 * process that has only now been selected may be old. */
static void find_children(struct process_tree *tree, bool thorough, struct moment now)
{
	scoped_vec pid_vec children = { 0 };
	for (size_t i = 0; i < tree->processes.count; i++) {
		const struct thread_table *table = tree->processes.items[i];
		if (table->dormant && !thorough)
			continue;
		children.count = 0;
		vec_each (each, thorough ? &table->threads : &table->active) {
			struct thread *thread = *each;
			if (thorough || !thread->blocked ||
			    !schedstat_equal(&thread->schedstat, &thread->at_search))
				process_list_children(&table->process, thread->files.tid, &children);
			thread->at_search = thread->schedstat;
		}
		vec_each (child, &children)
			if (!is_known(tree, *child) &&
			    adopt(tree, *child, table->process.pid, !tree->arrivals.count, now) &&
			    tree->arrivals.count)
				vec_push(&tree->arrivals, *child);
	}
}

void process_tree_search(struct process_tree *tree, struct moment now)
{
	if (tree->subprocesses)
		find_children(tree, true, now);
	tree->searched_ns = now.ns;
}

void process_tree_begin(struct process_tree *tree, struct moment now)
{
	vec_each (table, &tree->processes)
		thread_table_begin(*table, now);
	process_tree_search(tree, now);
}

/* A child that is not sampled, such as a zombie, brings its whole past to its parent's figures when it is
 * reaped. */
static void discount_refused(struct process_tree *tree)
{
	for (uint32_t id = 0; id < table_count(&tree->refused); id++) {
		struct process child;
		struct process_usage usage;
		if (!process_open(&child, *(const pid_t *)table_key(&tree->refused, id)))
			continue;
		struct thread_table *parent =
			process_read_usage(&child, &usage) ? process_tree_find(tree, usage.parent) : NULL;
		process_close(&child);
		if (!parent)
			continue;
		struct usage past = usage_sum(usage.own, usage.children);
		parent->reported_children = usage_sum(parent->reported_children, past);
		parent->reported_children_cpu_ns += usage_cpu_ns(past);
	}
}

void process_tree_start_counting(struct process_tree *tree, struct moment now)
{
	vec_each (table, &tree->processes)
		cpu_accounting_begin(*table, tree->is_new, now);
	if (!tree->is_new)
		discount_refused(tree);
	tree->is_new = false;
}

void process_tree_update(struct process_tree *tree, struct batch *batch, struct moment now)
{
	bool are_many = tree->processes.count > 1 && process_tree_count_threads(tree) > ALWAYS_ACTIVE_THREADS;
	tree->awake.count = 0;
	vec_each (table, &tree->processes) {
		(*table)->is_one_of_many = are_many && !tree->reads_every_process;
		if (cpu_accounting_check_dormant(*table))
			continue;
		vec_push(&tree->awake, *table);
		thread_table_update(*table, batch, now);
		cpu_accounting_check(*table, batch, now);
	}
}

size_t process_tree_count_threads(const struct process_tree *tree)
{
	size_t threads = 0;
	vec_each (table, &tree->processes)
		threads += (*table)->threads.count;
	return threads;
}

bool process_tree_find_new(struct process_tree *tree, struct moment now)
{
	size_t before = tree->processes.count;
	bool found = false;
	vec_each (table, &tree->processes)
		found |= !(*table)->dormant && thread_table_find_new(*table, now);
	bool thorough = now.ns - tree->searched_ns >= SECOND;
	if (thorough) {
		tree->searched_ns = now.ns;
		table_deinit(&tree->refused_before);
		tree->refused_before = tree->refused;
		tree->refused = (struct table){ 0 };
	}
	tree->arrivals.count = 0;
	if (tree->follows && (tree->additions != selection_additions(tree->selection) ||
			      (thorough && table_count(&tree->refused_before))))
		find_selected(tree, now);
	if (tree->subprocesses)
		find_children(tree, thorough || tree->arrivals.count, now);
	return found || tree->processes.count > before;
}

static void sweep_one(struct process_tree *tree, size_t i, struct batch *batch, struct moment now)
{
	struct thread_table *table = tree->processes.items[i];
	if (!(table->abandoned || thread_table_has_exited(table)) || thread_table_awaits_stop(table))
		return;
	if (table->abandoned)
		table_intern(&tree->refused, &table->process.pid, sizeof(pid_t));
	cpu_accounting_settle(table, batch, now);
	thread_table_report(table, batch, now, true, 0);
	struct thread_table *parent = process_tree_find(tree, table->usage.parent);
	if (parent && parent->usage.ignores_children)
		batch->met_ignored_children = true;
	else if (parent)
		cpu_accounting_pass_on(table, parent);
	thread_table_destroy(table);
	/* In order, so that a child that ends along with its parent is dealt with first. */
	memmove(tree->processes.items + i, tree->processes.items + i + 1,
		(--tree->processes.count - i) * sizeof(struct thread_table *));
}

void process_tree_sweep(struct process_tree *tree, struct batch *batch, struct moment now)
{
	for (size_t i = tree->processes.count; i--;)
		if (!tree->processes.items[i]->dormant)
			sweep_one(tree, i, batch, now);
}

bool process_tree_is_alive(const struct process_tree *tree)
{
	vec_each (table, &tree->processes)
		if (!(*table)->abandoned)
			return true;
	return tree->follows;
}

void process_tree_report(struct process_tree *tree, struct batch *batch, struct moment now, int64_t window_ns)
{
	vec_each (table, &tree->processes)
		cpu_accounting_settle(*table, batch, now);
	/* A child that is in its parent's figures by now would otherwise count twice. */
	for (size_t i = tree->processes.count; i-- > 1;)
		if (!process_count_threads(&tree->processes.items[i]->process))
			sweep_one(tree, i, batch, now);
	vec_each (table, &tree->processes)
		thread_table_report(*table, batch, now, false, window_ns);
}

bool process_tree_has_garbage(struct process_tree *tree)
{
	modules_find_deleted(tree->walker.modules);
	vec_each (table, &tree->processes)
		space_drop_unloaded(&(*table)->stack.space);
	return modules_any_expired(tree->walker.modules) || code_store_is_large(&tree->walker.pythons.store);
}

/* A thread's last stack goes on into the next batch, though its library may have been unloaded since. */
static void each_carried_module(struct process_tree *tree, const struct batch *batch,
				void (*act)(struct modules *, const struct module *))
{
	scoped_free bool *done = allocate(table_count(&batch->stacks), sizeof *done);
	vec_each (table, &tree->processes) {
		vec_each (thread, &(*table)->threads) {
			uint32_t stack = (*thread)->timeline.current.stack;
			if (!(*thread)->timeline.open || !stack_is_known(stack) || done[stack])
				continue;
			done[stack] = true;
			const code_address *raw = table_key(&batch->stacks, stack);
			for (size_t i = 0; i < table_key_size(&batch->stacks, stack) / sizeof *raw; i++)
				if (code_module(raw[i]) < MODULE_LIMIT)
					act(tree->walker.modules,
					    tree->walker.modules->items[code_module(raw[i])]);
		}
	}
}

void process_tree_retire(struct process_tree *tree, struct batch *batch, bool sampling)
{
	if (sampling)
		each_carried_module(tree, batch, module_hold);
	batch->retired = modules_retire(tree->walker.modules, !sampling);
	if (sampling)
		each_carried_module(tree, batch, module_drop);
	vec_each (table, &tree->processes)
		stack_process_find_runtimes(&(*table)->stack);
	stack_walker_forget(&tree->walker, &batch->retired);
	if (!code_store_is_large(&tree->walker.pythons.store))
		return;
	batch->retired_code = tree->walker.pythons.store;
	tree->walker.pythons.store = EMPTY_CODE_STORE;
	vec_each (table, &tree->processes)
		python_process_forget_code(&(*table)->stack.python);
}

void process_tree_carry_over(struct process_tree *tree, const struct batch *from, struct batch *to)
{
	bool new_store = table_count(&from->retired_code.codes);
	vec_each (table, &tree->processes) {
		vec_each (thread, &(*table)->threads) {
			uint32_t *stack = &(*thread)->timeline.current.stack;
			if (!(*thread)->timeline.open || !stack_is_known(*stack))
				continue;
			const code_address *raw = table_key(&from->stacks, *stack);
			size_t bytes = table_key_size(&from->stacks, *stack);
			*stack = new_store ? raw_stack_copy(&to->stacks, &tree->walker.pythons.store, raw,
							    bytes)
					   : table_intern(&to->stacks, raw, bytes);
		}
	}
}
