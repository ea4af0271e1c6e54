#include "sampler/counting/counter.h"

enum { POOL_LIMIT = 64, CROWDED_IDENTITIES = 1000 };

#define FLEETING_BURST_NS (100 * MICROSECOND)

struct thread_counts {
	struct accumulator accumulator;
	struct schedstat used; /* reported, but not yet shared among samples */
};

struct process_counts {
	struct table pools; /* a name -> the struct accumulator of the short-lived threads that had it */
	int64_t pooled_cpu_ns;
};

static struct counts *counts_of(struct sample_sink *sink)
{
	return &((struct counter *)sink)->current;
}

static struct thread_counts *thread_counts_of(sink_state *state)
{
	if (!*state) {
		struct thread_counts *thread = *state = allocate(1, sizeof *thread);
		thread->accumulator = EMPTY_ACCUMULATOR;
	}
	return *state;
}

static struct process_counts *process_counts_of(sink_state *state)
{
	if (!*state) {
		struct process_counts *process = *state = allocate(1, sizeof *process);
		process->pools = TABLE_OF(struct accumulator);
	}
	return *state;
}

static void forget_thread(sink_state state)
{
	struct thread_counts *thread = state;
	table_deinit(&thread->accumulator.counts);
	free(thread);
}

static void forget_process(sink_state state)
{
	struct process_counts *process = state;
	for (uint32_t id = 0; id < table_count(&process->pools); id++)
		table_deinit(&((struct accumulator *)table_value(&process->pools, id))->counts);
	table_deinit(&process->pools);
	free(process);
}

static void add_sample(struct sample_sink *sink, sink_state *thread, const struct timed_sample *sample)
{
	(void)sink;
	accumulator_add(&thread_counts_of(thread)->accumulator, sample);
}

/* From then on, threads and processes that end lose their ids, so that churn cannot fill memory. */
static bool is_crowded(const struct counts *counts)
{
	return table_count(&counts->identities) >= CROWDED_IDENTITIES;
}

static void add_to_pool(struct process_counts *process, const char *name, const struct thread_counts *thread)
{
	process->pooled_cpu_ns += thread->used.cpu_ns;
	if (!table_count(&thread->accumulator.counts))
		return;
	if (table_count(&process->pools) >= POOL_LIMIT &&
	    table_find(&process->pools, name, strlen(name)) == NO_ID)
		name = "others";
	bool added;
	struct accumulator *pool = table_put(&process->pools, name, strlen(name), &added);
	if (added)
		*pool = EMPTY_ACCUMULATOR;
	accumulator_merge(pool, &thread->accumulator);
}

/* Returns the CPU time to share among the thread's samples. */
static int64_t settle(struct counts *counts, struct thread_counts *thread)
{
	struct schedstat used = thread->used;
	thread->used = (struct schedstat){ 0 };
	/* A tick may cost a runnable thread its CPU, by a stop or by preempting it, which adds a timeslice.
	 */
	int64_t bursts = used.timeslices - accumulator_runnable_samples(&thread->accumulator);
	accumulator_correct_queued(&thread->accumulator, used.cpu_ns, used.queued_ns);
	counts->cpu_ns += used.cpu_ns;
	counts->fleeting_cpu_ns += used.cpu_ns < bursts * FLEETING_BURST_NS ? used.cpu_ns : 0;
	return used.cpu_ns;
}

static void report_thread(struct sample_sink *sink, struct batch *batch, const struct thread_report *report)
{
	struct counts *counts = counts_of(sink);
	struct thread_counts *thread = thread_counts_of(report->state);
	struct identity identity = report->identity;
	thread->used.cpu_ns += report->used.cpu_ns;
	thread->used.queued_ns += report->used.queued_ns;
	thread->used.timeslices += report->used.timeslices;
	if (report->fate == THREAD_ENDED && identity.tid != identity.pid &&
	    (report->short_lived || is_crowded(counts))) {
		add_to_pool(process_counts_of(report->process_state), identity.thread, thread);
		return;
	}
	if (report->fate != THREAD_LIVES && is_crowded(counts))
		identity.pid = identity.tid = 0;
	/* Within an interval, CPU time that no sample has seen waits for one that does. */
	bool waits = batch->early && report->fate == THREAD_LIVES &&
		     !accumulator_running_samples(&thread->accumulator);
	int64_t cpu_ns = waits ? 0 : settle(counts, thread);
	counts_add(counts, batch, &identity, &thread->accumulator, cpu_ns);
}

static void report_process(struct sample_sink *sink, struct batch *batch, const struct process_report *report)
{
	struct counts *counts = counts_of(sink);
	struct process_counts *process = process_counts_of(report->state);
	pid_t pid = report->ended && is_crowded(counts) ? 0 : report->pid;
	int64_t running = 0, cpu_ns = process->pooled_cpu_ns + report->unclaimed_cpu_ns;
	for (uint32_t id = 0; id < table_count(&process->pools); id++)
		running += accumulator_running_samples(table_value(&process->pools, id));
	for (uint32_t id = 0; id < table_count(&process->pools); id++) {
		struct accumulator *pool = table_value(&process->pools, id);
		int64_t own = accumulator_running_samples(pool),
			share = own ? (int64_t)((double)cpu_ns * (double)own / (double)running) : 0;
		struct identity identity = identity_of(pid, report->name, 0, table_key(&process->pools, id));
		counts_add(counts, batch, &identity, pool, share);
		cpu_ns -= share;
		running -= own;
	}
	if (cpu_ns > CPU_NOISE_NS) {
		struct identity identity = identity_of(pid, report->name, 0, "unseen");
		counts_add(counts, batch, &identity, &EMPTY_ACCUMULATOR, cpu_ns);
	}
	table_deinit(&process->pools);
	process->pooled_cpu_ns = 0;
}

static void end_batch(struct sample_sink *sink, const struct batch *batch)
{
	struct counter *counter = (struct counter *)sink;
	struct counts *next = &counter->current, *last = &counter->finished;
	counts_deinit(last);
	*last = *next;
	*next = EMPTY_COUNTS;
	if (batch->early) {
		next->cpu_ns = last->cpu_ns;
		next->fleeting_cpu_ns = last->fleeting_cpu_ns;
	}
	/* Batches that go into one profile would otherwise never count as crowded. */
	if (batch->early || counter->cumulative)
		for (uint32_t id = 0; id < MIN(table_count(&last->identities), CROWDED_IDENTITIES); id++)
			table_intern(&next->identities, table_key(&last->identities, id),
				     sizeof(struct identity));
}

void counter_init(struct counter *counter)
{
	*counter = (struct counter){
		.sink = { add_sample, report_thread, forget_thread, report_process, forget_process,
			  end_batch },
		.current = EMPTY_COUNTS,
		.finished = EMPTY_COUNTS,
	};
}

void counter_deinit(struct counter *counter)
{
	counts_deinit(&counter->current);
	counts_deinit(&counter->finished);
}

struct counts counter_take(struct counter *counter)
{
	struct counts counts = counter->finished;
	counter->finished = EMPTY_COUNTS;
	return counts;
}
