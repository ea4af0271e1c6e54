#include "sampler/threads/thread_table.h"

#include "base/clock.h"
#include "sampler/threads/cpu_accounting.h"

enum { ALWAYS_ACTIVE_THREADS = 32 }; /* so few are cheaper to read than to reason about */

#define IDLE_AFTER_NS (20 * SECOND)
#define CHECK_IDLE_NS (15 * MILLISECOND)
#define CHECK_ENDED_NS (100 * MILLISECOND)
#define TRUST_CODE_NS (10 * MILLISECOND)
#define SETTLED_NS (100 * MILLISECOND)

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
	if (!schedstat_equal(&before, &thread->schedstat))
		thread->active_ns = now_ns;
	/* The main thread's id now belongs to a thread that called exec. */
	int64_t fall = MAX(before.cpu_ns - thread->schedstat.cpu_ns, 0);
	thread->cpu_counted_ns -= fall;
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
		code_map_doubt(&thread->table->code);
	thread->page_faults = stat->page_faults;
	thread->blocked_signals = stat->blocked_signals;
	thread->cpu = stat->real_time ? NO_CPU : stat->cpu;
	if (thread->files.tid == thread->table->process.pid)
		memcpy(thread->table->name, stat->name, sizeof thread->name);
	return true;
}

static void thread_destroy(struct thread *thread)
{
	thread_files_deinit(&thread->files);
	python_thread_deinit(&thread->python);
	wait_watch_deinit(&thread->wait);
	table_deinit(&thread->accumulator.counts);
	free(thread);
}

static struct thread *thread_create(struct thread_table *table, pid_t tid, struct moment now)
{
	struct thread *thread = allocate(1, sizeof *thread);
	*thread = (struct thread){ .table = table,
				   .first_tick = now.tick,
				   .broken_call = NO_SYSCALL,
				   .accumulator = EMPTY_ACCUMULATOR };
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
		thread->idle = table->threads.count > ALWAYS_ACTIVE_THREADS && thread->blocked &&
			       !thread->gone && schedstat_equal(&thread->schedstat, &thread->when_blocked) &&
			       (!thread->active_ns || now_ns - thread->active_ns > IDLE_AFTER_NS);
		if (thread->idle)
			table->idle_cpu_ns += thread->schedstat.cpu_ns;
		else
			vec_push(&table->active, thread);
	}
}

/*
 * A listing can skip a live thread while others exit, so only a failed read proves one gone.
 * With no batch, none is retired.
 */
static void relist(struct thread_table *table, struct batch *batch, struct moment now)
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
		cpu_accounting_close(thread, batch, now);
		thread_destroy(thread);
	}
	table->listed_ns = now.ns;
	/* A thread may have loaded code just before it ended. */
	code_map_doubt(&table->code);
	table->stale = false;
	vec_each (thread, &table->threads)
		table->stale |= (*thread)->gone;
	split_active_from_idle(table, now.ns);
}

static int64_t explained_cpu(const struct thread_table *table)
{
	int64_t total = table->ended_cpu_ns + table->idle_cpu_ns;
	vec_each (thread, &table->active)
		total += (*thread)->schedstat.cpu_ns;
	return total;
}

static void read_all(const thread_vec *threads, int64_t now_ns)
{
	vec_each (thread, threads)
		thread_table_read_schedstat(*thread, now_ns);
}

/* The clock was read before the threads, so what they leave unexplained is from ended ones. */
static void reconcile(struct thread_table *table, struct batch *batch, struct moment now, int64_t clock_ns)
{
	read_all(&table->threads, now.ns);
	relist(table, batch, now);
	int64_t unexplained = clock_ns - explained_cpu(table);
	if (unexplained > 0) {
		table->ended_cpu_ns += unexplained;
		table->pooled_cpu_ns += unexplained;
	}
}

/* After an exec, the main thread carries the CPU time of the thread that called it, counted once already. */
static void discount_exec(struct thread_table *table)
{
	int64_t clock_ns = clock_read(table->process.cpu_clock), excess = explained_cpu(table) - clock_ns;
	if (clock_ns < 0 || excess <= 0)
		return;
	table->ended_cpu_ns -= excess;
	vec_each (thread, &table->threads)
		if ((*thread)->files.tid == table->process.pid)
			(*thread)->cpu_counted_ns += excess;
}

/* If the warm threads explain the process's CPU clock, no cold thread has run. */
static void check_clock(struct thread_table *table, struct batch *batch, struct moment now)
{
	enum { TIME_SHARE = 20 };
	int64_t began = clock_now(), clock_ns = clock_read(table->process.cpu_clock);
	if (clock_ns > explained_cpu(table))
		read_all(&table->active, now.ns);
	if (clock_ns > explained_cpu(table))
		reconcile(table, batch, now, clock_ns);
	else if (clock_ns < explained_cpu(table) - CPU_NOISE_NS)
		discount_exec(table);
	int64_t spent = clock_now() - began,
		usual = table->active.count < table->threads.count ? CHECK_IDLE_NS : CHECK_ENDED_NS;
	table->check_due_ns = now.ns + MAX(usual, MIN(TIME_SHARE * spent, CHECK_ENDED_NS));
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
		relist(table, batch, now);
	/* The page faults of a cold thread, or of one that lives between two ticks, are not seen. */
	if (now.ns >= table->doubt_due_ns) {
		code_map_doubt(&table->code);
		table->doubt_due_ns = now.ns + TRUST_CODE_NS;
	}
	if (now.ns >= table->check_due_ns)
		check_clock(table, batch, now);
	if (now.ns >= table->split_due_ns) {
		split_active_from_idle(table, now.ns);
		/* The second tick already knows which threads are at rest. */
		table->split_due_ns = table->split_due_ns ? now.ns + SECOND : now.ns + 1;
	}
}

bool thread_table_find_new(struct thread_table *table, struct moment now)
{
	size_t before = table->threads.count;
	if (table->stale || (table->count_deferred && !table->counted && has_other_count(table)))
		relist(table, NULL, now);
	return table->threads.count > before;
}

struct thread_table *thread_table_create(struct process process, struct modules *modules,
					 struct pythons *pythons)
{
	struct thread_table *table = allocate(1, sizeof *table);
	*table = (struct thread_table){ .process = process,
					.code.modules = modules,
					.pythons = pythons,
					.pools = TABLE_OF(struct accumulator) };
	memcpy(table->name, process.name, sizeof table->name);
	python_process_init(&table->python);
	return table;
}

static void forget_threads(struct thread_table *table)
{
	vec_each (thread, &table->threads)
		thread_destroy(*thread);
	table->threads.count = 0;
}

void thread_table_begin(struct thread_table *table, bool is_new, struct moment now)
{
	forget_threads(table);
	code_map_refresh(&table->code, process_live_thread(&table->process));
	python_process_update(table->pythons, &table->python, &table->code);
	int64_t clock_ns = clock_read(table->process.cpu_clock);
	table->ended_cpu_ns = table->split_due_ns = 0;
	table->check_due_ns = now.ns + CHECK_IDLE_NS;
	relist(table, NULL, now);
	if (is_new)
		return;
	table->ended_cpu_ns = MAX(clock_ns - explained_cpu(table), 0);
	vec_each (thread, &table->threads) {
		cpu_accounting_settle(*thread);
		(*thread)->active_ns = (*thread)->first_tick = 0;
	}
}

void thread_table_destroy(struct thread_table *table)
{
	forget_threads(table);
	for (uint32_t id = 0; id < table_count(&table->pools); id++)
		table_deinit(&((struct accumulator *)table_value(&table->pools, id))->counts);
	table_deinit(&table->pools);
	vec_deinit(&table->threads);
	vec_deinit(&table->active);
	code_map_deinit(&table->code);
	python_process_deinit(&table->python);
	process_close(&table->process);
	free(table);
}

bool thread_table_has_exited(const struct thread_table *table)
{
	vec_each (thread, &table->threads)
		if (!(*thread)->gone && ((*thread)->accumulator.open || !(*thread)->blocked))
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

void thread_table_flush(struct thread_table *table, struct batch *batch, struct moment now, bool ended)
{
	/* An ended process's PID, and so its clock, may be another's by now. */
	bool present = process_count_threads(&table->process);
	reconcile(table, batch, now, present ? clock_read(table->process.cpu_clock) : -1);
	if (present)
		discount_exec(table);
	cpu_accounting_flush(table, batch, now, ended);
}
