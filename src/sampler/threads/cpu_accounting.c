#include "sampler/threads/cpu_accounting.h"

/* How often the clock is read: with idle threads, whose waking only it reveals, and without. */
#define CHECK_IDLE_NS (15 * MILLISECOND)
#define CHECK_ENDED_NS (100 * MILLISECOND)

/* /proc counts user and system time in steps of this. */
#define USAGE_STEP_NS (10 * MILLISECOND)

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
	thread_table_relist(table, batch, now);
	int64_t unexplained = clock_ns - explained_cpu(table);
	if (unexplained > 0) {
		table->ended_cpu_ns += unexplained;
		table->unclaimed_cpu_ns += unexplained;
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
			(*thread)->reported_cpu_ns += excess;
}

static bool is_still_blocked(const struct thread *thread)
{
	return thread->blocked && !thread->gone && thread->stop.phase == STOP_NONE && thread->timeline.open &&
	       thread->timeline.current.state > STATE_QUEUED &&
	       schedstat_equal(&thread->schedstat, &thread->when_blocked);
}

bool cpu_accounting_check_dormant(struct thread_table *table)
{
	if (!table->is_one_of_many || table->stale || table->abandoned)
		return table->dormant = false;
	if (!table->dormant) {
		vec_each (thread, &table->active)
			if (!is_still_blocked(*thread))
				return false;
		table->dormant_clock_ns = explained_cpu(table);
	}
	table->dormant = clock_read(table->process.cpu_clock) == table->dormant_clock_ns;
	return table->dormant;
}

void cpu_accounting_check(struct thread_table *table, struct batch *batch, struct moment now)
{
	enum { TIME_SHARE = 20, MANY_ACTIVE_THREADS = 100 };
	if (now.ns < table->clock_check_due_ns)
		return;
	int64_t began = clock_now(), clock_ns = clock_read(table->process.cpu_clock);
	if (clock_ns > explained_cpu(table))
		read_all(&table->active, now.ns);
	if (clock_ns > explained_cpu(table))
		reconcile(table, batch, now, clock_ns);
	else if (clock_ns < explained_cpu(table) - CPU_NOISE_NS)
		discount_exec(table);
	/* A process that ends may be reaped before it can be read again. */
	if (now.ns >= table->usage_due_ns && (!table->is_one_of_many || table->with_children ||
					      clock_ns - table->usage_clock_ns >= USAGE_STEP_NS)) {
		process_read_usage(&table->process, &table->usage);
		table->usage_clock_ns = clock_ns;
		table->usage_due_ns = now.ns + CHECK_ENDED_NS;
	}
	int64_t spent = clock_now() - began,
		usual = table->active.count < table->threads.count ? CHECK_IDLE_NS : CHECK_ENDED_NS,
		longest = CHECK_ENDED_NS * (int64_t)(1 + table->active.count / MANY_ACTIVE_THREADS);
	table->clock_check_due_ns = now.ns + MAX(usual, MIN(TIME_SHARE * spent, longest));
}

void cpu_accounting_begin(struct thread_table *table, bool is_new, struct moment now)
{
	table->ended_cpu_ns = 0;
	table->clock_check_due_ns = now.ns + CHECK_IDLE_NS;
	if (is_new)
		return;
	process_read_usage(&table->process, &table->usage);
	table->reported_usage = table->usage.own;
	table->reported_children = table->usage.children;
	table->reported_children_cpu_ns = usage_cpu_ns(table->usage.children);
	int64_t clock_ns = clock_read(table->process.cpu_clock);
	read_all(&table->threads, now.ns);
	table->ended_cpu_ns = MAX(clock_ns - explained_cpu(table), 0);
	vec_each (each, &table->threads) {
		struct thread *thread = *each;
		thread->at_visit = thread->schedstat;
		thread->reported_cpu_ns = thread->schedstat.cpu_ns;
		thread->active_ns = thread->first_tick = 0;
	}
}

void cpu_accounting_settle(struct thread_table *table, struct batch *batch, struct moment now)
{
	/* An ended process's PID, and so its clock, may be another's by now. */
	bool present = process_count_threads(&table->process);
	reconcile(table, batch, now, present ? clock_read(table->process.cpu_clock) : -1);
	if (present)
		discount_exec(table);
	process_read_usage(&table->process, &table->usage);
}

void cpu_accounting_pass_on(const struct thread_table *child, struct thread_table *parent)
{
	parent->reported_children = usage_sum(parent->reported_children,
					      usage_sum(child->reported_usage, child->reported_children));
	parent->reported_children_cpu_ns += explained_cpu(child) + child->reported_children_cpu_ns;
}
