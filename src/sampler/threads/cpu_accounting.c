#include "sampler/threads/cpu_accounting.h"

enum { POOL_LIMIT = 64 };

#define FLEETING_BURST_NS (100 * MICROSECOND)

static const char *name_of(const struct thread *thread)
{
	return *thread->python.name ? thread->python.name : thread->name;
}

static int64_t take_cpu(struct thread *thread)
{
	int64_t used = MAX(thread->schedstat.cpu_ns - thread->cpu_counted_ns, 0);
	thread->cpu_counted_ns += used;
	return used;
}

int64_t cpu_accounting_settle(struct thread *thread)
{
	int64_t cpu_ns = take_cpu(thread);
	accumulator_correct_queued(&thread->accumulator, cpu_ns,
				   thread->schedstat.queued_ns - thread->queued_counted_ns);
	thread->queued_counted_ns = thread->schedstat.queued_ns;
	thread->timeslices_counted = thread->schedstat.timeslices;
	return cpu_ns;
}

static void add_to_batch(struct thread *thread, const struct identity *identity, struct batch *batch,
			 bool ended)
{
	/* A tick may cost a runnable thread its CPU, by a stop or by preempting it, which adds a turn. */
	int64_t bursts = thread->schedstat.timeslices - thread->timeslices_counted -
			 accumulator_runnable_samples(&thread->accumulator);
	/* Within an interval, CPU time that no sample has seen waits for one that does. */
	bool waits = batch->early && !ended && !accumulator_running_samples(&thread->accumulator);
	int64_t cpu_ns = waits ? 0 : cpu_accounting_settle(thread);
	batch->cpu_ns += cpu_ns;
	batch->fleeting_cpu_ns += cpu_ns < bursts * FLEETING_BURST_NS ? cpu_ns : 0;
	batch_add(batch, identity, &thread->accumulator, cpu_ns);
}

static struct accumulator *pool_for(struct thread_table *table, const char *name)
{
	if (table_count(&table->pools) >= POOL_LIMIT &&
	    table_find(&table->pools, name, strlen(name)) == NO_ID)
		name = "others";
	bool added;
	struct accumulator *pool = table_put(&table->pools, name, strlen(name), &added);
	if (added)
		*pool = EMPTY_ACCUMULATOR;
	return pool;
}

void cpu_accounting_close(struct thread *thread, struct batch *batch, struct moment now)
{
	struct thread_table *table = thread->table;
	accumulator_close(&thread->accumulator, now);
	table->ended_cpu_ns += thread->schedstat.cpu_ns;
	bool brief = thread->first_tick && now.tick - thread->first_tick < SHORT_LIFE_TICKS;
	if (thread->files.tid != table->process.pid && (brief || batch_is_crowded(batch))) {
		if (table_count(&thread->accumulator.counts))
			accumulator_merge(pool_for(table, name_of(thread)), &thread->accumulator);
		table->pooled_cpu_ns += take_cpu(thread);
	} else {
		bool anonymous = batch_is_crowded(batch);
		struct identity identity = identity_of(anonymous ? 0 : table->process.pid, table->name,
						       anonymous ? 0 : thread->files.tid, name_of(thread));
		add_to_batch(thread, &identity, batch, true);
	}
}

static void flush_pools(struct thread_table *table, struct batch *batch, pid_t pid)
{
	int64_t running = 0, cpu_ns = table->pooled_cpu_ns;
	for (uint32_t id = 0; id < table_count(&table->pools); id++)
		running += accumulator_running_samples(table_value(&table->pools, id));
	for (uint32_t id = 0; id < table_count(&table->pools); id++) {
		struct accumulator *pool = table_value(&table->pools, id);
		int64_t own = accumulator_running_samples(pool),
			share = own ? (int64_t)((double)cpu_ns * (double)own / (double)running) : 0;
		struct identity identity = identity_of(pid, table->name, 0, table_key(&table->pools, id));
		batch_add(batch, &identity, pool, share);
		cpu_ns -= share;
		running -= own;
	}
	if (cpu_ns > CPU_NOISE_NS) {
		struct identity identity = identity_of(pid, table->name, 0, "unseen");
		batch_add(batch, &identity, &EMPTY_ACCUMULATOR, cpu_ns);
	}
	table_deinit(&table->pools);
	table->pooled_cpu_ns = 0;
}

void cpu_accounting_flush(struct thread_table *table, struct batch *batch, struct moment now, bool ended)
{
	bool anonymous = ended && batch_is_crowded(batch);
	pid_t pid = anonymous ? 0 : table->process.pid;
	vec_each (each, &table->threads) {
		struct thread *thread = *each;
		accumulator_advance(&thread->accumulator, now);
		python_thread_refresh_name(python_subject_of(thread));
		struct identity identity =
			identity_of(pid, table->name, anonymous ? 0 : thread->files.tid, name_of(thread));
		add_to_batch(thread, &identity, batch, ended);
	}
	flush_pools(table, batch, pid);
}
