/* From observations to timed samples, and from those to counts. */
#include "unit.h"

#include "base/random.h"
#include "sampler/counting/counter.h"
#include "sampler/threads/timeline.h"

enum { PID = 100, OTHER_TID = 101 };

static void observe(struct timeline *timeline, uint32_t stack, enum state state, int64_t tick, int64_t ns)
{
	timeline_observe(timeline, (struct observation){ .stack = stack, .state = (uint8_t)state },
			 (struct moment){ tick, ns });
}

static void report(struct timeline *timeline, struct batch *batch, struct thread_report details)
{
	details.state = &timeline->sink_state;
	if (!details.identity.pid)
		details.identity = identity_of(PID, "server", PID, "main");
	timeline->sink->report_thread(timeline->sink, batch, &details);
}

static struct counts end_batch(struct counter *counter, const struct batch *batch)
{
	counter->sink.end_batch(&counter->sink, batch);
	return counter_take(counter);
}

static struct weights total_of(const struct counts *counts)
{
	struct weights total = { 0 };
	for (uint32_t id = 0; id < table_count(&counts->rows); id++)
		weights_add(&total, table_value(&counts->rows, id));
	return total;
}

TEST(cpu_time_goes_only_to_running_samples_and_adds_up)
{
	scoped(batch_deinit) struct batch batch = { 0 };
	scoped(counter_deinit) struct counter counter;
	counter_init(&counter);
	scoped(timeline_deinit) struct timeline timeline = { .sink = &counter.sink };
	observe(&timeline, 0, STATE_RUNNING, 0, 0);
	observe(&timeline, 9, STATE_RUNNING, 1, 10);
	observe(&timeline, 1, STATE_QUEUED, 1, 10);
	observe(&timeline, 2, STATE_RUNNING, 5, 50);
	timeline_close(&timeline, (struct moment){ 7, 75 });
	report(&timeline, &batch, (struct thread_report){ .used.cpu_ns = 100 });
	scoped(counts_deinit) struct counts counts = end_batch(&counter, &batch);
	const struct weights expected[] = { { 1, 10, 33 }, { 4, 40, 0 }, { 2, 25, 67 } };
	assert_int_equal(table_count(&counts.rows), COUNT_OF(expected));
	for (uint32_t id = 0; id < COUNT_OF(expected); id++)
		assert_memory_equal(table_value(&counts.rows, id), &expected[id], sizeof *expected);
}

TEST(waits_too_short_to_sample_are_taken_from_the_kernels_total)
{
	/* Of 1,000 ns seen running: the kernel's CPU and waiting times, and what is then left running. */
	const int64_t cases[][3] = {
		{ 600, 400, 600 }, { 600, 900, 600 }, { 300, 400, 600 }, { 900, 50, 1000 }
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct accumulator accumulator = EMPTY_ACCUMULATOR;
		accumulator_add(&accumulator, &(struct timed_sample){ { .stack = 7, .state = STATE_RUNNING },
								      { 0, 0 },
								      { 100, 1000 } });
		accumulator_correct_queued(&accumulator, cases[i][0], cases[i][1]);
		const struct weights *queued = table_put(
			&accumulator.counts, &(struct observation){ .stack = 7, .state = STATE_QUEUED },
			sizeof(struct observation), NULL);
		const struct weights *running = table_value(&accumulator.counts, 0);
		assert_int_equal(running->wall_ns, cases[i][2]);
		assert_int_equal(queued->wall_ns, 1000 - cases[i][2]);
		assert_int_equal(running->samples, 100);
		table_deinit(&accumulator.counts);
	}
}

TEST(no_tick_and_no_cpu_time_is_lost_however_batches_are_cut)
{
	enum { TICKS = 2000, PERIOD_NS = 1000 };
	uint64_t seed = 1;
	scoped(counter_deinit) struct counter counter;
	counter_init(&counter);
	scoped(timeline_deinit) struct timeline timeline = { .sink = &counter.sink };
	struct weights counted = { 0 };
	int64_t cpu_ns = 0;
	observe(&timeline, 0, STATE_SLEEPING, 0, 0);
	for (int64_t tick = 1; tick <= TICKS; tick++) {
		/* A late stop is observed at the tick that asked for it, which may be in an earlier batch. */
		int64_t at = tick - (int64_t)(random_next(&seed) % 3);
		observe(&timeline, (uint32_t)(random_next(&seed) % 5), (enum state)(random_next(&seed) % 5),
			at, at * PERIOD_NS);
		if (tick < TICKS && random_next(&seed) % 4)
			continue;
		scoped(batch_deinit) struct batch batch = { .early = tick < TICKS && random_next(&seed) % 2 };
		struct schedstat used = { .cpu_ns = (int64_t)(random_next(&seed) % PERIOD_NS) };
		cpu_ns += used.cpu_ns;
		timeline_advance(&timeline, (struct moment){ tick, tick * PERIOD_NS });
		report(&timeline, &batch, (struct thread_report){ .used = used });
		scoped(counts_deinit) struct counts counts = end_batch(&counter, &batch);
		struct weights more = total_of(&counts);
		weights_add(&counted, &more);
	}
	assert_int_equal(counted.samples, TICKS);
	assert_int_equal(counted.wall_ns, TICKS * PERIOD_NS);
	assert_int_equal(counted.cpu_ns, cpu_ns);
}

TEST(a_short_lived_thread_gets_the_cpu_time_of_those_that_no_tick_saw)
{
	scoped(batch_deinit) struct batch batch = { 0 };
	scoped(counter_deinit) struct counter counter;
	counter_init(&counter);
	sink_state process = NULL;
	scoped(timeline_deinit) struct timeline timeline = { .sink = &counter.sink };
	observe(&timeline, 3, STATE_RUNNING, 1, 10);
	timeline_close(&timeline, (struct moment){ 2, 20 });
	report(&timeline, &batch,
	       (struct thread_report){ identity_of(PID, "server", OTHER_TID, "worker"), THREAD_ENDED,
				       .short_lived = true, .used.cpu_ns = 4, .process_state = &process });
	counter.sink.report_process(&counter.sink, &batch,
				    &(struct process_report){ PID, "server", false, 96, &process });
	counter.sink.forget_process(process);
	scoped(counts_deinit) struct counts counts = end_batch(&counter, &batch);
	struct identity pool = identity_of(PID, "server", 0, "worker");
	assert_int_equal(table_count(&counts.rows), 1);
	assert_memory_equal(table_key(&counts.identities, 0), &pool, sizeof pool);
	assert_int_equal(total_of(&counts).cpu_ns, 100);
}
