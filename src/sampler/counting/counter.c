#include "sampler/counting/counter.h"

#include "sampler/counting/settle.h"

enum { POOL_LIMIT = 64, CROWDED_IDENTITIES = 1000 };

/* Threads with fewer CPU samples are pooled, if those with none have used over that part of all CPU time. */
enum { FEW_CPU_SAMPLES = 5, UNSAMPLED_PART = 20 };

/* If a pool's samples explain less of its CPU time, chance is not the cause, and the rest is [unsampled]. */
enum { STRETCH_LIMIT = 3 };

struct thread_counts {
	struct accumulator accumulator;
	int64_t cpu_ns;              /* reported, but left for a later batch */
	struct switch_cost switches; /* the part of that which is owed to its waits */
};

struct process_counts {
	struct table pools; /* a name -> the struct accumulator of the short-lived threads that had it */
	int64_t pooled_cpu_ns;
};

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

static void merge_into(struct table *accumulators, const void *key, size_t size, struct accumulator *from)
{
	bool added;
	struct accumulator *to = table_put(accumulators, key, size, &added);
	if (added)
		*to = EMPTY_ACCUMULATOR;
	accumulator_merge(to, from);
	accumulator_clear(from);
}

static void accumulators_deinit(struct table *accumulators)
{
	for (uint32_t id = 0; id < table_count(accumulators); id++)
		accumulator_clear(table_value(accumulators, id));
	table_deinit(accumulators);
}

static void forget_thread(sink_state state)
{
	accumulator_clear(&((struct thread_counts *)state)->accumulator);
	free(state);
}

static void forget_process(sink_state state)
{
	accumulators_deinit(&((struct process_counts *)state)->pools);
	free(state);
}

/* NULL unless time is kept. */
static struct track *track_of(struct counter *counter, struct accumulator *accumulator)
{
	if (!counter->keeps_time)
		return NULL;
	counter->tracked++;
	vec_extend(&accumulator->tracks, 1);
	return accumulator->tracks.items;
}

static void add_sample(struct sample_sink *sink, sink_state *thread, const struct timed_sample *sample)
{
	struct accumulator *accumulator = &thread_counts_of(thread)->accumulator;
	struct track *track = track_of((struct counter *)sink, accumulator);
	accumulator_add(accumulator, sample);
	if (track)
		track_add_sample(track, sample);
}

static void add_cpu_sample(struct sample_sink *sink, sink_state *thread, const struct cpu_sample *sample)
{
	struct accumulator *accumulator = &thread_counts_of(thread)->accumulator;
	struct track *track = track_of((struct counter *)sink, accumulator);
	accumulator_add_cpu_sample(accumulator, sample);
	if (track)
		track_add_cpu_sample(track, sample);
}

/* From then on, threads and processes that end lose their ids, so that churn cannot fill memory. */
static bool is_crowded(const struct counter *counter)
{
	return table_count(&counter->current.identities) >= CROWDED_IDENTITIES;
}

static void add_to_pool(struct process_counts *process, const char *name, struct thread_counts *thread)
{
	process->pooled_cpu_ns += thread->cpu_ns;
	thread->cpu_ns = 0;
	if (table_count(&process->pools) >= POOL_LIMIT &&
	    table_find(&process->pools, name, strlen(name)) == NO_ID)
		name = "others";
	if (table_count(&thread->accumulator.counts))
		merge_into(&process->pools, name, strlen(name), &thread->accumulator);
}

/* How much of the CPU time that has been reported for a thread can be this batch's. */
static int64_t cpu_ns_due(const struct thread_counts *thread, const struct batch *batch,
			  const struct thread_report *report)
{
	if (!report->window_ns)
		return thread->cpu_ns;
	/* Within an interval, CPU time that no sample has seen waits for one that does. */
	if (batch->early && !thread->accumulator.cpu_samples)
		return 0;
	/* The kernel's totals lag by up to one of its own ticks, which a short batch cannot absorb. */
	return MIN(thread->cpu_ns, report->window_ns < CPU_NOISE_NS
					   ? accumulator_running_ns(&thread->accumulator)
					   : report->window_ns);
}

/* With no CPU sample, this goes the way of the thread's other CPU time: to a later batch, or to a pool. */
static void settle_switches(struct thread_counts *thread, struct batch *batch,
			    const struct thread_report *report)
{
	thread->switches.ns += report->switches.ns;
	thread->switches.in_brief_phase_ns += report->switches.in_brief_phase_ns;
	if (thread->accumulator.cpu_samples)
		accumulator_settle_switches(&thread->accumulator, batch, thread->switches);
	if (thread->accumulator.cpu_samples || !batch->early)
		thread->switches = (struct switch_cost){ 0 };
}

static void report_thread(struct sample_sink *sink, struct batch *batch, const struct thread_report *report)
{
	struct counter *counter = (struct counter *)sink;
	struct thread_counts *thread = thread_counts_of(report->state);
	struct identity identity = report->identity;
	thread->cpu_ns += report->cpu_ns;
	settle_switches(thread, batch, report);
	if (report->fate == THREAD_ENDED && identity.tid != identity.pid &&
	    (report->short_lived || is_crowded(counter))) {
		add_to_pool(process_counts_of(report->process_state), identity.thread, thread);
		return;
	}
	if (report->fate != THREAD_LIVES && is_crowded(counter))
		identity.pid = identity.tid = 0;
	int64_t cpu_ns = cpu_ns_due(thread, batch, report);
	thread->cpu_ns -= cpu_ns;
	counter->cpu_ns += cpu_ns;
	accumulator_add_cpu_time(&thread->accumulator, cpu_ns, report->unseen_share);
	thread->accumulator.brief.cpu_ns += (int64_t)((double)cpu_ns * report->brief_share);
	if (cpu_ns && thread->accumulator.cpu_samples < FEW_CPU_SAMPLES) {
		table_intern(&counter->current.identities, &identity, sizeof identity);
		merge_into(&counter->seldom_sampled, &identity, sizeof identity, &thread->accumulator);
	} else {
		counts_add(&counter->current, batch, &identity, &thread->accumulator);
	}
}

static void report_process(struct sample_sink *sink, struct batch *batch, const struct process_report *report)
{
	struct counter *counter = (struct counter *)sink;
	struct process_counts *process = process_counts_of(report->state);
	pid_t pid = report->ended && is_crowded(counter) ? 0 : report->pid;
	int64_t sampled_ns = 0, cpu_ns = process->pooled_cpu_ns + report->unclaimed_cpu_ns;
	counter->cpu_ns += cpu_ns;
	for (uint32_t id = 0; id < table_count(&process->pools); id++)
		sampled_ns += ((const struct accumulator *)table_value(&process->pools, id))->sampled_ns;
	for (uint32_t id = 0; id < table_count(&process->pools); id++) {
		struct accumulator *pool = table_value(&process->pools, id);
		int64_t share =
			pool->sampled_ns
				? (int64_t)((double)cpu_ns * (double)pool->sampled_ns / (double)sampled_ns)
				: 0;
		cpu_ns -= share;
		sampled_ns -= pool->sampled_ns;
		accumulator_add_cpu_time(pool, share, report->unseen_share);
		struct identity identity = identity_of(pid, report->name, 0, table_key(&process->pools, id));
		counts_add(&counter->current, batch, &identity, pool);
	}
	struct identity unseen = identity_of(pid, report->name, 0, "unseen"),
			children = identity_of(pid, report->name, 0, "children");
	if (cpu_ns > CPU_NOISE_NS)
		counts_add_marker(&counter->current, batch, &unseen, MARKER_UNSAMPLED, cpu_ns);
	counts_add_marker(&counter->current, batch, &children, MARKER_ENDED_CHILDREN,
			  report->children_cpu_ns);
	table_deinit(&process->pools);
	process->pooled_cpu_ns = 0;
}

/* The seldom sampled threads of the processes that have one name. */
struct program_pool {
	int64_t cpu_ns, sampled_ns, unsampled_ns;
	int64_t explained_ns, rest_ns;
	bool is_shared_out;
};

static struct program_pool *program_pool_of(struct table *pools, const struct identity *identity)
{
	return table_put(pools, identity->process, strlen(identity->process), NULL);
}

/* A thread's measured CPU time stays with it. */
static int64_t estimated_ns(const struct accumulator *thread)
{
	return thread->sampled_ns - thread->measured_ns;
}

static int64_t unmeasured_cpu_ns(const struct accumulator *thread)
{
	return MAX(thread->cpu_ns - thread->measured_ns, 0);
}

/*
 * Moves CPU time among a program's threads so that each sample counts for its weight, whichever thread it
 * fell on. Another program's samples say nothing of what this one did.
 */
static void pool_seldom_sampled(struct counter *counter)
{
	struct table *threads = &counter->seldom_sampled;
	scoped_table pools = TABLE_OF(struct program_pool);
	for (uint32_t id = 0; id < table_count(threads); id++) {
		const struct accumulator *thread = table_value(threads, id);
		struct program_pool *pool = program_pool_of(&pools, table_key(threads, id));
		pool->cpu_ns += unmeasured_cpu_ns(thread);
		pool->sampled_ns += estimated_ns(thread);
		pool->unsampled_ns += estimated_ns(thread) ? 0 : unmeasured_cpu_ns(thread);
		pool->explained_ns = MIN(pool->cpu_ns, STRETCH_LIMIT * pool->sampled_ns);
		pool->rest_ns = pool->cpu_ns - pool->explained_ns;
		pool->is_shared_out = pool->unsampled_ns > counter->cpu_ns / UNSAMPLED_PART &&
				      pool->rest_ns < pool->unsampled_ns;
	}
	for (uint32_t id = 0; id < table_count(threads); id++) {
		struct accumulator *thread = table_value(threads, id);
		struct program_pool *pool = program_pool_of(&pools, table_key(threads, id));
		if (!pool->is_shared_out)
			continue;
		bool is_sampled = estimated_ns(thread);
		int64_t *amount = is_sampled ? &pool->explained_ns : &pool->rest_ns,
			*whole = is_sampled ? &pool->sampled_ns : &pool->unsampled_ns,
			claim = is_sampled ? estimated_ns(thread) : unmeasured_cpu_ns(thread),
			share = claim == *whole ? *amount
						: (int64_t)((double)*amount * (double)claim / (double)*whole);
		thread->cpu_ns += share - unmeasured_cpu_ns(thread);
		*amount -= share;
		*whole -= claim;
	}
}

static void end_batch(struct sample_sink *sink, struct batch *batch)
{
	struct counter *counter = (struct counter *)sink;
	struct counts *next = &counter->current, *last = &counter->finished;
	pool_seldom_sampled(counter);
	for (uint32_t id = 0; id < table_count(&counter->seldom_sampled); id++)
		counts_add(next, batch, table_key(&counter->seldom_sampled, id),
			   table_value(&counter->seldom_sampled, id));
	table_deinit(&counter->seldom_sampled);
	counter->cpu_ns = 0;
	counter->tracked = 0;
	counts_deinit(last);
	*last = *next;
	*next = EMPTY_COUNTS;
	/* Batches that go into one profile would otherwise never count as crowded. */
	if (batch->early || counter->cumulative)
		for (uint32_t id = 0; id < MIN(table_count(&last->identities), CROWDED_IDENTITIES); id++)
			table_intern(&next->identities, table_key(&last->identities, id),
				     sizeof(struct identity));
}

void counter_init(struct counter *counter)
{
	*counter = (struct counter){
		.sink = { add_sample, add_cpu_sample, report_thread, forget_thread,
			  .report_process = report_process, .forget_process = forget_process,
			  .end_batch = end_batch },
		.current = EMPTY_COUNTS,
		.finished = EMPTY_COUNTS,
		.seldom_sampled = TABLE_OF(struct accumulator),
	};
}

void counter_deinit(struct counter *counter)
{
	counts_deinit(&counter->current);
	counts_deinit(&counter->finished);
	accumulators_deinit(&counter->seldom_sampled);
}

struct counts counter_take(struct counter *counter)
{
	struct counts counts = counter->finished;
	counter->finished = EMPTY_COUNTS;
	return counts;
}
