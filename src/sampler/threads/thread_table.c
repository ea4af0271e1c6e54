#include "sampler/threads/thread_table.h"

#include "base/clock.h"
#include "space/live.h"

#define IDLE_AFTER_NS (20 * SECOND)
#define TRUST_CODE_NS (10 * MILLISECOND)
#define SETTLED_NS (100 * MILLISECOND)
#define WELL_MEASURED_NS (200 * MILLISECOND)

static void mark_gone(struct thread *thread)
{
	thread->gone = thread->table->stale = true;
}

bool thread_table_read_schedstat(struct thread *thread, int64_t now_ns)
{
	struct schedstat before = thread->schedstat;
	if (thread->gone || !thread_read_schedstat(&thread->files, &thread->schedstat)) {
		mark_gone(thread);
		return false;
	}
	thread->schedstat_read_ns = now_ns;
	if (!schedstat_equal(&before, &thread->schedstat))
		thread->active_ns = now_ns;
	/* The main thread's id now belongs to a thread that called exec. */
	int64_t fall = MAX(before.cpu_ns - thread->schedstat.cpu_ns, 0);
	thread->reported_cpu_ns -= fall;
	thread->table->ended_cpu_ns += fall;
	return true;
}

bool thread_table_read_stat(struct thread *thread, struct thread_stat *stat)
{
	if (!thread_read_stat(&thread->files, stat)) {
		mark_gone(thread);
		return false;
	}
	memcpy(thread->name, stat->name, sizeof thread->name);
	thread->table->counted = stat->threads == thread->table->threads.count;
	/* Neither exec nor dlopen gets by without a page fault. */
	if (stat->page_faults != thread->page_faults)
		space_doubt_regions(&thread->table->stack.space);
	thread->page_faults = stat->page_faults;
	thread->usage = (struct usage){ .user_ns = stat->user_ns, .system_ns = stat->system_ns };
	if (!thread->has_usage)
		thread->reported_usage = thread->usage;
	thread->has_usage = true;
	thread->blocked_signals = stat->blocked_signals;
	thread->real_time_priority = stat->real_time_priority;
	thread->last_cpu = stat->cpu;
	if (thread->files.tid == thread->table->process.pid)
		memcpy(thread->table->name, stat->name, sizeof thread->name);
	return true;
}

static void thread_destroy(struct thread *thread)
{
	thread_files_deinit(&thread->files);
	stack_thread_deinit(&thread->stack);
	wait_watch_deinit(&thread->wait);
	vec_deinit(&thread->blocked_in);
	timeline_deinit(&thread->timeline);
	free(thread);
}

static struct thread *thread_create(struct thread_table *table, pid_t tid, struct moment now)
{
	struct thread *thread = allocate(1, sizeof *thread);
	*thread = (struct thread){ .table = table,
				   .first_tick = now.tick,
				   .interrupted_call = NO_SYSCALL,
				   .stack = { .process = &table->stack, .tid = tid },
				   .timeline.sink = table->sink,
				   .wait.space = &table->stack.space };
	thread_files_init(&thread->files, &table->process, tid);
	/* It may be gone before its own name is read. */
	memcpy(thread->name, table->name, sizeof thread->name);
	thread_table_read_schedstat(thread, now.ns);
	return thread;
}

static void split_active_from_idle(struct thread_table *table, int64_t now_ns)
{
	table->active.count = 0;
	table->idle_cpu_ns = 0;
	vec_each (each, &table->threads) {
		struct thread *thread = *each;
		thread->idle = (table->threads.count > ALWAYS_ACTIVE_THREADS || table->is_one_of_many) &&
			       thread->blocked && !thread->gone &&
			       schedstat_equal(&thread->schedstat, &thread->when_blocked) &&
			       (!thread->active_ns || now_ns - thread->active_ns > IDLE_AFTER_NS);
		if (thread->idle)
			table->idle_cpu_ns += thread->schedstat.cpu_ns;
		else
			vec_push(&table->active, thread);
	}
}

static double system_share(struct usage usage)
{
	return usage_cpu_ns(usage) ? (double)usage.system_ns / (double)usage_cpu_ns(usage) : 0;
}

static double unseen_share_of_process(const struct thread_table *table)
{
	struct usage lately = usage_excess(table->usage.own, table->reported_usage);
	return table->user_only ? system_share(usage_cpu_ns(lately) ? lately : table->usage.own) : 0;
}

/* /proc gives hundredths of a second, so a thread that has run little takes its process's share. */
static double unseen_share_of(struct thread *thread, int64_t cpu_ns)
{
	if (thread->table->user_only && cpu_ns)
		thread_table_read_stat(thread, &(struct thread_stat){ 0 });
	struct usage lately = usage_excess(thread->usage, thread->reported_usage);
	thread->reported_usage = thread->usage;
	return thread->table->user_only && MIN(cpu_ns, usage_cpu_ns(lately)) >= WELL_MEASURED_NS
		       ? system_share(lately)
		       : unseen_share_of_process(thread->table);
}

static void report_thread(struct thread *thread, struct batch *batch, struct moment now,
			  enum thread_fate fate, int64_t window_ns)
{
	struct thread_table *table = thread->table;
	struct thread_report report = {
		.identity = identity_of(table->process.pid, table->name, thread->files.tid,
					stack_thread_name(&thread->stack, thread->name)),
		.fate = fate,
		.short_lived = thread->first_tick && now.tick - thread->first_tick < SHORT_LIFE_TICKS,
		.cpu_ns = MAX(thread->schedstat.cpu_ns - thread->reported_cpu_ns, 0),
		.window_ns = window_ns,
		.switches = switch_time_take(&thread->switch_time),
		.state = &thread->timeline.sink_state,
		.process_state = &table->sink_state,
	};
	if (!table->user_only || batch->facts.lost_records)
		thread->user_time = (struct user_time){ 0 };
	report.unseen_share =
		user_time_correct(&thread->user_time, &thread->files, unseen_share_of(thread, report.cpu_ns));
	report.brief_share =
		(double)MIN(thread->phase.brief_cpu_ns, report.cpu_ns) / (double)MAX(report.cpu_ns, 1);
	thread->phase.brief_cpu_ns = 0;
	if (fate != THREAD_LIVES && thread->first_tick &&
	    now.tick - thread->first_tick < batch->facts.rate_hz) {
		batch->doubtful.count += thread->doubtful.count;
		batch->doubtful.weight_ns += thread->doubtful.weight_ns;
	}
	thread->doubtful = (struct doubtful_samples){ 0 };
	thread->reported_cpu_ns += report.cpu_ns;
	timeline_advance(&thread->timeline, now);
	table->sink->report_thread(table->sink, batch, &report);
}

static int compare_with_tid(const void *tid, const void *thread)
{
	return COMPARE(*(const pid_t *)tid, (*(struct thread *const *)thread)->files.tid);
}

struct thread *thread_table_find(const struct thread_table *table, pid_t tid)
{
	struct thread **found = table->threads.count
					? bsearch(&tid, table->threads.items, table->threads.count,
						  sizeof(struct thread *), compare_with_tid)
					: NULL;
	return found ? *found : NULL;
}

/* A listing can skip a live thread while others exit, so only a failed read proves one gone. */
void thread_table_relist(struct thread_table *table, struct batch *batch, struct moment now)
{
	scoped_vec pid_vec tids = { 0 };
	process_list_threads(&table->process, &tids);
	scoped_vec thread_vec known = table->threads;
	table->threads = (thread_vec){ 0 };
	for (size_t listed = 0, at = 0; listed < tids.count || at < known.count;) {
		if (at == known.count ||
		    (listed < tids.count && tids.items[listed] < known.items[at]->files.tid)) {
			vec_push(&table->threads, thread_create(table, tids.items[listed++], now));
			continue;
		}
		struct thread *thread = known.items[at++];
		bool is_listed = listed < tids.count && tids.items[listed] == thread->files.tid;
		listed += is_listed;
		if (!batch || (is_listed ? !thread->gone : thread_table_read_schedstat(thread, now.ns)) ||
		    thread->stop.phase != STOP_NONE) {
			vec_push(&table->threads, thread);
			continue;
		}
		table->ended_cpu_ns += thread->schedstat.cpu_ns;
		report_thread(thread, batch, now, THREAD_ENDED, 0);
		thread_destroy(thread);
	}
	table->listed_ns = now.ns;
	/* A thread may have loaded code just before it ended. */
	space_doubt_regions(&table->stack.space);
	table->stale = false;
	vec_each (thread, &table->threads)
		table->stale |= (*thread)->gone;
	split_active_from_idle(table, now.ns);
}

/* Where threads share a CPU, the order in which they are stopped sways the scheduler's choice among them. */
static void rotate(thread_vec *threads)
{
	if (threads->count < 2)
		return;
	struct thread *first = threads->items[0];
	memmove(threads->items, threads->items + 1, (threads->count - 1) * sizeof(struct thread *));
	vec_last(threads) = first;
}

static bool has_other_count(const struct thread_table *table)
{
	return process_count_threads(&table->process) != table->threads.count;
}

void thread_table_update(struct thread_table *table, struct batch *batch, struct moment now)
{
	rotate(&table->active);
	table->count_deferred = table->counted && now.ns - table->listed_ns > SETTLED_NS;
	table->counted = false;
	if (table->stale || (!table->count_deferred && has_other_count(table)))
		thread_table_relist(table, batch, now);
	/* The page faults of an idle thread, or of one that lives between two ticks, are not seen. */
	if (now.ns >= table->doubt_due_ns) {
		space_doubt_regions(&table->stack.space);
		table->doubt_due_ns = now.ns + TRUST_CODE_NS;
	}
	if (now.ns >= table->split_due_ns) {
		split_active_from_idle(table, now.ns);
		/* The second tick already knows which threads are blocked. */
		table->split_due_ns = table->split_due_ns ? now.ns + SECOND : now.ns + 1;
	}
}

bool thread_table_find_new(struct thread_table *table, struct moment now)
{
	size_t before = table->threads.count;
	if (table->stale || (table->count_deferred && !table->counted && has_other_count(table)))
		thread_table_relist(table, NULL, now);
	return table->threads.count > before;
}

struct thread_table *thread_table_create(struct process process, struct stack_walker *walker,
					 struct sample_sink *sink)
{
	struct thread_table *table = allocate(1, sizeof *table);
	*table = (struct thread_table){ .process = process,
					.sink = sink,
					.unlisted_stack.process = &table->stack,
					.unlisted.sink = sink };
	memcpy(table->name, process.name, sizeof table->name);
	stack_process_init(&table->stack, walker, space_of_process(&table->process, walker->modules));
	return table;
}

static void forget_threads(struct thread_table *table)
{
	vec_each (thread, &table->threads)
		thread_destroy(*thread);
	table->threads.count = 0;
}

void thread_table_begin(struct thread_table *table, struct moment now)
{
	forget_threads(table);
	stack_process_refresh(&table->stack);
	table->split_due_ns = 0;
	table->dormant = false;
	thread_table_relist(table, NULL, now);
}

void thread_table_destroy(struct thread_table *table)
{
	forget_threads(table);
	timeline_deinit(&table->unlisted);
	if (table->sink_state)
		table->sink->forget_process(table->sink_state);
	vec_deinit(&table->threads);
	vec_deinit(&table->active);
	stack_process_deinit(&table->stack);
	process_close(&table->process);
	free(table);
}

bool thread_table_has_exited(const struct thread_table *table)
{
	vec_each (thread, &table->threads)
		if (!(*thread)->gone && ((*thread)->timeline.open || !(*thread)->blocked))
			return false;
	return process_has_exited(&table->process);
}

bool thread_table_awaits_stop(const struct thread_table *table)
{
	vec_each (thread, &table->threads)
		if ((*thread)->stop.phase != STOP_NONE)
			return true;
	return false;
}

static void report_unlisted(struct thread_table *table, struct batch *batch)
{
	struct thread_report report = { identity_of(table->process.pid, table->name, 0, table->name),
					THREAD_ENDED, .short_lived = true,
					.state = &table->unlisted.sink_state,
					.process_state = &table->sink_state };
	if (table->unlisted.sink_state)
		table->sink->report_thread(table->sink, batch, &report);
}

/* Returns the CPU time of children that no other report covers. */
static int64_t report_usage(struct thread_table *table, struct capture_facts *facts)
{
	struct usage own = usage_excess(table->usage.own, table->reported_usage), children = { 0 };
	int64_t children_cpu_ns = 0;
	if (table->with_children) {
		children = usage_excess(table->usage.children, table->reported_children);
		children_cpu_ns =
			MAX(usage_cpu_ns(table->usage.children) - table->reported_children_cpu_ns, 0);
	}
	table->reported_usage = usage_sum(table->reported_usage, own);
	table->reported_children = usage_sum(table->reported_children, children);
	table->reported_children_cpu_ns += children_cpu_ns;
	struct usage all = usage_sum(own, children);
	facts->user_ns += all.user_ns;
	facts->system_ns += all.system_ns;
	facts->minor_faults += all.minor_faults;
	facts->major_faults += all.major_faults;
	return children_cpu_ns;
}

void thread_table_report(struct thread_table *table, struct batch *batch, struct moment now, bool ended,
			 int64_t window_ns)
{
	vec_each (thread, &table->threads) {
		stack_thread_refresh_name(&(*thread)->stack);
		report_thread(*thread, batch, now, ended ? THREAD_ENDED_WITH_PROCESS : THREAD_LIVES,
			      window_ns);
	}
	report_unlisted(table, batch);
	struct process_report report = { table->process.pid,
					 table->name,
					 ended,
					 table->unclaimed_cpu_ns,
					 .unseen_share = unseen_share_of_process(table),
					 .state = &table->sink_state };
	report.children_cpu_ns = report_usage(table, &batch->facts);
	table->unclaimed_cpu_ns = 0;
	if (table->sink->report_process)
		table->sink->report_process(table->sink, batch, &report);
}
