#include "sampler/threads/thread_table.h"

#include "base/clock.h"
#include "sampler/threads/cpu_accounting.h"

enum { ALWAYS_WARM_THREADS = 32 }; /* so few are cheaper to read than to reason about */

#define WARM_NS (20 * SECOND)
#define CHECK_COLD_NS (15 * MILLISECOND)
#define CHECK_ENDED_NS (100 * MILLISECOND)
#define TRUST_CODE_NS (10 * MILLISECOND)
#define SETTLED_NS (100 * MILLISECOND)

static void mark_gone(struct thread *thread)
{
	thread->gone = thread->roster->stale = true;
}

bool roster_read_schedstat(struct thread *thread, int64_t now_ns)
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
	thread->roster->ended_cpu_ns += fall;
	return true;
}

bool roster_read_stat(struct thread *thread, struct thread_stat *stat)
{
	if (!thread_read_stat(&thread->files, stat)) {
		mark_gone(thread);
		return false;
	}
	memcpy(thread->name, stat->name, sizeof thread->name);
	thread->roster->counted = stat->threads == thread->roster->threads.count;
	/* Neither exec nor dlopen gets by without a page fault. */
	if (stat->page_faults != thread->page_faults)
		code_map_doubt(&thread->roster->code);
	thread->page_faults = stat->page_faults;
	thread->blocked_signals = stat->blocked_signals;
	thread->cpu = stat->real_time ? NO_CPU : stat->cpu;
	if (thread->files.tid == thread->roster->process.pid)
		memcpy(thread->roster->name, stat->name, sizeof thread->name);
	return true;
}

static void thread_destroy(struct thread *thread)
{
	thread_files_deinit(&thread->files);
	python_thread_deinit(&thread->python);
	wait_watch_deinit(&thread->wait);
	table_deinit(&thread->tally.counts);
	free(thread);
}

static struct thread *thread_create(struct roster *roster, pid_t tid, struct moment now)
{
	struct thread *thread = allocate(1, sizeof *thread);
	*thread = (struct thread){
		.roster = roster, .first_tick = now.tick, .broken_call = NO_SYSCALL, .tally = EMPTY_TALLY
	};
	thread_files_init(&thread->files, &roster->process, tid);
	/* It may be gone before its own name is read. */
	memcpy(thread->name, roster->name, sizeof thread->name);
	roster_read_schedstat(thread, now.ns);
	return thread;
}

static void sort_by_warmth(struct roster *roster, int64_t now_ns)
{
	roster->warm.count = 0;
	roster->cold_cpu_ns = 0;
	vec_each (each, &roster->threads) {
		struct thread *thread = *each;
		thread->cold = roster->threads.count > ALWAYS_WARM_THREADS && thread->resting &&
			       !thread->gone && schedstat_equal(&thread->schedstat, &thread->rested) &&
			       (!thread->active_ns || now_ns - thread->active_ns > WARM_NS);
		if (thread->cold)
			roster->cold_cpu_ns += thread->schedstat.cpu_ns;
		else
			vec_push(&roster->warm, thread);
	}
}

/*
 * A listing can skip a live thread while others exit, so only a failed read proves one gone.
 * With no batch, none is retired.
 */
static void relist(struct roster *roster, struct batch *batch, struct moment now)
{
	scoped_vec pid_vec tids = { 0 };
	process_list_threads(&roster->process, &tids);
	scoped_vec thread_vec known = roster->threads;
	roster->threads = (thread_vec){ 0 };
	for (size_t listed = 0, at = 0; listed < tids.count || at < known.count;) {
		if (at == known.count ||
		    (listed < tids.count && tids.items[listed] < known.items[at]->files.tid)) {
			vec_push(&roster->threads, thread_create(roster, tids.items[listed++], now));
			continue;
		}
		struct thread *thread = known.items[at++];
		bool is_listed = listed < tids.count && tids.items[listed] == thread->files.tid;
		listed += is_listed;
		if (!batch || (is_listed ? !thread->gone : roster_read_schedstat(thread, now.ns)) ||
		    thread->stop.phase != STOP_NONE) {
			vec_push(&roster->threads, thread);
			continue;
		}
		ledger_close(thread, batch, now);
		thread_destroy(thread);
	}
	roster->listed_ns = now.ns;
	/* A thread may have loaded code just before it ended. */
	code_map_doubt(&roster->code);
	roster->stale = false;
	vec_each (thread, &roster->threads)
		roster->stale |= (*thread)->gone;
	sort_by_warmth(roster, now.ns);
}

static int64_t explained_cpu(const struct roster *roster)
{
	int64_t total = roster->ended_cpu_ns + roster->cold_cpu_ns;
	vec_each (thread, &roster->warm)
		total += (*thread)->schedstat.cpu_ns;
	return total;
}

static void read_all(const thread_vec *threads, int64_t now_ns)
{
	vec_each (thread, threads)
		roster_read_schedstat(*thread, now_ns);
}

/* The clock was read before the threads, so what they leave unexplained is from ended ones. */
static void reconcile(struct roster *roster, struct batch *batch, struct moment now, int64_t clock_ns)
{
	read_all(&roster->threads, now.ns);
	relist(roster, batch, now);
	int64_t unexplained = clock_ns - explained_cpu(roster);
	if (unexplained > 0) {
		roster->ended_cpu_ns += unexplained;
		roster->pooled_cpu_ns += unexplained;
	}
}

/* After an exec, the main thread carries the CPU time of the thread that called it, counted once already. */
static void discount_exec(struct roster *roster)
{
	int64_t clock_ns = clock_read(roster->process.cpu_clock), excess = explained_cpu(roster) - clock_ns;
	if (clock_ns < 0 || excess <= 0)
		return;
	roster->ended_cpu_ns -= excess;
	vec_each (thread, &roster->threads)
		if ((*thread)->files.tid == roster->process.pid)
			(*thread)->cpu_counted_ns += excess;
}

/* If the warm threads explain the process's CPU clock, no cold thread has run. */
static void check_clock(struct roster *roster, struct batch *batch, struct moment now)
{
	enum { TIME_SHARE = 20 };
	int64_t began = clock_now(), clock_ns = clock_read(roster->process.cpu_clock);
	if (clock_ns > explained_cpu(roster))
		read_all(&roster->warm, now.ns);
	if (clock_ns > explained_cpu(roster))
		reconcile(roster, batch, now, clock_ns);
	else if (clock_ns < explained_cpu(roster) - CPU_NOISE_NS)
		discount_exec(roster);
	int64_t spent = clock_now() - began,
		usual = roster->warm.count < roster->threads.count ? CHECK_COLD_NS : CHECK_ENDED_NS;
	roster->check_due_ns = now.ns + MAX(usual, MIN(TIME_SHARE * spent, CHECK_ENDED_NS));
}

/* Where threads share a CPU, the order in which they are stopped sways the scheduler's choice among them. */
static void take_turns(thread_vec *threads)
{
	if (threads->count < 2)
		return;
	struct thread *first = threads->items[0];
	memmove(threads->items, threads->items + 1, (threads->count - 1) * sizeof(struct thread *));
	vec_last(threads) = first;
}

static bool has_other_count(const struct roster *roster)
{
	return process_count_threads(&roster->process) != roster->threads.count;
}

void roster_update(struct roster *roster, struct batch *batch, struct moment now)
{
	take_turns(&roster->warm);
	roster->count_deferred = roster->counted && now.ns - roster->listed_ns > SETTLED_NS;
	roster->counted = false;
	if (roster->stale || (!roster->count_deferred && has_other_count(roster)))
		relist(roster, batch, now);
	/* The page faults of a cold thread, or of one that lives between two ticks, are not seen. */
	if (now.ns >= roster->doubt_due_ns) {
		code_map_doubt(&roster->code);
		roster->doubt_due_ns = now.ns + TRUST_CODE_NS;
	}
	if (now.ns >= roster->check_due_ns)
		check_clock(roster, batch, now);
	if (now.ns >= roster->cooling_due_ns) {
		sort_by_warmth(roster, now.ns);
		/* The second tick already knows which threads are at rest. */
		roster->cooling_due_ns = roster->cooling_due_ns ? now.ns + SECOND : now.ns + 1;
	}
}

bool roster_find_newcomers(struct roster *roster, struct moment now)
{
	size_t before = roster->threads.count;
	if (roster->stale || (roster->count_deferred && !roster->counted && has_other_count(roster)))
		relist(roster, NULL, now);
	return roster->threads.count > before;
}

struct roster *roster_create(struct process process, struct modules *modules, struct pythons *pythons)
{
	struct roster *roster = allocate(1, sizeof *roster);
	*roster = (struct roster){ .process = process,
				   .code.modules = modules,
				   .pythons = pythons,
				   .pools = TABLE_OF(struct tally) };
	memcpy(roster->name, process.name, sizeof roster->name);
	python_process_init(&roster->python);
	return roster;
}

static void forget_threads(struct roster *roster)
{
	vec_each (thread, &roster->threads)
		thread_destroy(*thread);
	roster->threads.count = 0;
}

void roster_begin(struct roster *roster, bool newborn, struct moment now)
{
	forget_threads(roster);
	code_map_refresh(&roster->code, process_live_thread(&roster->process));
	python_process_update(roster->pythons, &roster->python, &roster->code);
	int64_t clock_ns = clock_read(roster->process.cpu_clock);
	roster->ended_cpu_ns = roster->cooling_due_ns = 0;
	roster->check_due_ns = now.ns + CHECK_COLD_NS;
	relist(roster, NULL, now);
	if (newborn)
		return;
	roster->ended_cpu_ns = MAX(clock_ns - explained_cpu(roster), 0);
	vec_each (thread, &roster->threads) {
		ledger_settle(*thread);
		(*thread)->active_ns = (*thread)->first_tick = 0;
	}
}

void roster_destroy(struct roster *roster)
{
	forget_threads(roster);
	for (uint32_t id = 0; id < table_count(&roster->pools); id++)
		table_deinit(&((struct tally *)table_value(&roster->pools, id))->counts);
	table_deinit(&roster->pools);
	vec_deinit(&roster->threads);
	vec_deinit(&roster->warm);
	code_map_deinit(&roster->code);
	python_process_deinit(&roster->python);
	process_close(&roster->process);
	free(roster);
}

bool roster_has_exited(const struct roster *roster)
{
	vec_each (thread, &roster->threads)
		if (!(*thread)->gone && ((*thread)->tally.open || !(*thread)->resting))
			return false;
	return process_has_exited(&roster->process);
}

bool roster_awaits_stop(const struct roster *roster)
{
	vec_each (thread, &roster->threads)
		if ((*thread)->stop.phase != STOP_NONE)
			return true;
	return false;
}

void roster_flush(struct roster *roster, struct batch *batch, struct moment now, bool ended)
{
	/* An ended process's PID, and so its clock, may be another's by now. */
	bool present = process_count_threads(&roster->process);
	reconcile(roster, batch, now, present ? clock_read(roster->process.cpu_clock) : -1);
	if (present)
		discount_exec(roster);
	ledger_flush(roster, batch, now, ended);
}
