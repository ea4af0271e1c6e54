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

int64_t ledger_settle(struct thread *thread)
{
	int64_t cpu_ns = take_cpu(thread);
	tally_correct_queued(&thread->tally, cpu_ns, thread->schedstat.queued_ns - thread->queued_counted_ns);
	thread->queued_counted_ns = thread->schedstat.queued_ns;
	thread->turns_counted = thread->schedstat.turns;
	return cpu_ns;
}

static void add_to_batch(struct thread *thread, const struct identity *identity, struct batch *batch,
			 bool ended)
{
	/* A tick may cost a runnable thread its CPU, by a stop or by preempting it, which adds a turn. */
	int64_t bursts =
		thread->schedstat.turns - thread->turns_counted - tally_runnable_samples(&thread->tally);
	/* Within an interval, CPU time that no sample has seen waits for one that does. */
	bool waits = batch->early && !ended && !tally_running_samples(&thread->tally);
	int64_t cpu_ns = waits ? 0 : ledger_settle(thread);
	batch->cpu_ns += cpu_ns;
	batch->fleeting_cpu_ns += cpu_ns < bursts * FLEETING_BURST_NS ? cpu_ns : 0;
	batch_add(batch, identity, &thread->tally, cpu_ns);
}

static struct tally *pool_for(struct roster *roster, const char *name)
{
	if (table_count(&roster->pools) >= POOL_LIMIT &&
	    table_find(&roster->pools, name, strlen(name)) == NO_ID)
		name = "others";
	bool added;
	struct tally *pool = table_put(&roster->pools, name, strlen(name), &added);
	if (added)
		*pool = EMPTY_TALLY;
	return pool;
}

void ledger_close(struct thread *thread, struct batch *batch, struct moment now)
{
	struct roster *roster = thread->roster;
	tally_close(&thread->tally, now);
	roster->ended_cpu_ns += thread->schedstat.cpu_ns;
	bool brief = thread->first_tick && now.tick - thread->first_tick < SHORT_LIFE_TICKS;
	if (thread->files.tid != roster->process.pid && (brief || batch_is_crowded(batch))) {
		if (table_count(&thread->tally.counts))
			tally_merge(pool_for(roster, name_of(thread)), &thread->tally);
		roster->pooled_cpu_ns += take_cpu(thread);
	} else {
		bool anonymous = batch_is_crowded(batch);
		struct identity identity = identity_of(anonymous ? 0 : roster->process.pid, roster->name,
						       anonymous ? 0 : thread->files.tid, name_of(thread));
		add_to_batch(thread, &identity, batch, true);
	}
}

static void flush_pools(struct roster *roster, struct batch *batch, pid_t pid)
{
	int64_t running = 0, cpu_ns = roster->pooled_cpu_ns;
	for (uint32_t id = 0; id < table_count(&roster->pools); id++)
		running += tally_running_samples(table_value(&roster->pools, id));
	for (uint32_t id = 0; id < table_count(&roster->pools); id++) {
		struct tally *pool = table_value(&roster->pools, id);
		int64_t own = tally_running_samples(pool),
			share = own ? (int64_t)((double)cpu_ns * (double)own / (double)running) : 0;
		struct identity identity = identity_of(pid, roster->name, 0, table_key(&roster->pools, id));
		batch_add(batch, &identity, pool, share);
		cpu_ns -= share;
		running -= own;
	}
	if (cpu_ns > CPU_NOISE_NS) {
		struct identity identity = identity_of(pid, roster->name, 0, "unseen");
		batch_add(batch, &identity, &EMPTY_TALLY, cpu_ns);
	}
	table_deinit(&roster->pools);
	roster->pooled_cpu_ns = 0;
}

void ledger_flush(struct roster *roster, struct batch *batch, struct moment now, bool ended)
{
	bool anonymous = ended && batch_is_crowded(batch);
	pid_t pid = anonymous ? 0 : roster->process.pid;
	vec_each (each, &roster->threads) {
		struct thread *thread = *each;
		tally_advance(&thread->tally, now);
		python_thread_refresh_name(python_subject_of(thread));
		struct identity identity =
			identity_of(pid, roster->name, anonymous ? 0 : thread->files.tid, name_of(thread));
		add_to_batch(thread, &identity, batch, ended);
	}
	flush_pools(roster, batch, pid);
}
