/* From observations to timed samples, and from those to counts. */
#include "unit.h"

#include "base/random.h"
#include "sampler/counting/counter.h"
#include "sampler/threads/switch_time.h"
#include "sampler/threads/timeline.h"
#include "sampler/threads/wakeup_time.h"

#include <math.h>

enum { PID = 100, OTHER_TID = 101, STACKS = 10 };

static void observe(struct timeline *timeline, uint32_t stack, enum state state, int64_t tick, int64_t ns)
{
	timeline_observe(
		timeline,
		(struct observation){ .stack = stack, .syscall = NO_SYSCALL, .state = (uint8_t)state },
		(struct moment){ tick, ns });
}

static void sample_cpu(struct timeline *timeline, uint32_t stack, bool timed, int64_t weight_ns)
{
	timeline_add_cpu_sample(timeline,
				(struct cpu_sample){ stack, .timed = timed, .weight_ns = weight_ns });
}

static void report(struct timeline *timeline, struct batch *batch, struct thread_report details)
{
	details.state = &timeline->sink_state;
	if (!details.identity.pid)
		details.identity = identity_of(PID, "server", PID, "main");
	timeline->sink->report_thread(timeline->sink, batch, &details);
}

static struct counts end_batch(struct counter *counter, struct batch *batch)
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

/* A batch whose first stacks are taken, so that a marker cannot get one of the ids that the tests use. */
static struct batch new_batch(void)
{
	struct batch batch = { 0 };
	for (uint64_t frame = 0; frame < STACKS; frame++)
		table_intern(&batch.stacks, &frame, sizeof frame);
	return batch;
}

static struct weights weights_in(const struct counts *counts, uint32_t stack, enum state state)
{
	struct weights total = { 0 };
	for (uint32_t id = 0; id < table_count(&counts->rows); id++) {
		const struct counts_row *row = table_key(&counts->rows, id);
		if (row->observation.stack == stack && row->observation.state == state)
			weights_add(&total, table_value(&counts->rows, id));
	}
	return total;
}

static void assert_weights(const struct counts *counts, uint32_t stack, enum state state,
			   struct weights expected)
{
	struct weights found = weights_in(counts, stack, state);
	assert_int_equal(found.samples, expected.samples);
	assert_int_equal(found.wall_ns, expected.wall_ns);
	assert_int_equal(found.cpu_ns, expected.cpu_ns);
}

TEST(cpu_time_is_shared_by_the_weights_of_cpu_samples)
{
	scoped(batch_deinit) struct batch batch = new_batch();
	scoped(counter_deinit) struct counter counter;
	counter_init(&counter);
	scoped(timeline_deinit) struct timeline timeline = { .sink = &counter.sink };
	observe(&timeline, 0, STATE_RUNNING, 0, 0);
	sample_cpu(&timeline, 0, true, 1);
	observe(&timeline, 9, STATE_RUNNING, 1, 10);
	observe(&timeline, 1, STATE_QUEUED, 1, 10);
	observe(&timeline, 2, STATE_RUNNING, 5, 50);
	sample_cpu(&timeline, 2, true, 2);
	timeline_close(&timeline, (struct moment){ 7, 75 });
	report(&timeline, &batch, (struct thread_report){ .cpu_ns = 100 });
	scoped(counts_deinit) struct counts counts = end_batch(&counter, &batch);
	assert_int_equal(table_count(&counts.rows), 3);
	assert_weights(&counts, 0, STATE_RUNNING, (struct weights){ 1, 10, 33 });
	assert_weights(&counts, 1, STATE_QUEUED, (struct weights){ 4, 40, 0 });
	assert_weights(&counts, 2, STATE_RUNNING, (struct weights){ 2, 25, 67 });
}

TEST(measured_cpu_time_is_kept_and_only_the_rest_is_shared)
{
	static const struct {
		int64_t weight_ns, cpu_ns, of_call, of_work;
	} cases[] = { { 1000, 100, 70, 30 }, { 1, 100, 70, 30 }, { 1, 50, 50, 0 }, { 0, 100, 60, 0 } };
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		scoped(batch_deinit) struct batch batch = new_batch();
		scoped(counter_deinit) struct counter counter;
		counter_init(&counter);
		scoped(timeline_deinit) struct timeline timeline = { .sink = &counter.sink };
		timeline_add_cpu_sample(&timeline, (struct cpu_sample){ 0, .weight_ns = cases[i].weight_ns,
									.measured_ns = 60 });
		sample_cpu(&timeline, 1, false, 3 * cases[i].weight_ns);
		report(&timeline, &batch, (struct thread_report){ .cpu_ns = cases[i].cpu_ns });
		scoped(counts_deinit) struct counts counts = end_batch(&counter, &batch);
		assert_int_equal(weights_in(&counts, 0, STATE_RUNNING).cpu_ns, cases[i].of_call);
		assert_int_equal(weights_in(&counts, 1, STATE_RUNNING).cpu_ns, cases[i].of_work);
		assert_int_equal(total_of(&counts).cpu_ns, cases[i].cpu_ns);
	}
}

TEST(each_kind_of_phase_shares_its_own_cpu_time)
{
	static const struct {
		int brief_samples;
		int64_t of_brief, of_steady;
	} cases[] = { { 10, 600, 400 }, { 20, 600, 400 }, { 2, 167, 833 } };
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		scoped(batch_deinit) struct batch batch = new_batch();
		scoped(counter_deinit) struct counter counter;
		counter_init(&counter);
		scoped(timeline_deinit) struct timeline timeline = { .sink = &counter.sink };
		for (int sample = 0; sample < 10 + cases[i].brief_samples; sample++)
			timeline_add_cpu_sample(&timeline,
						(struct cpu_sample){ sample < 10, .weight_ns = 40,
								     .in_brief_phase = sample >= 10 });
		report(&timeline, &batch, (struct thread_report){ .cpu_ns = 1000, .brief_share = 0.6 });
		scoped(counts_deinit) struct counts counts = end_batch(&counter, &batch);
		assert_int_equal(weights_in(&counts, 0, STATE_RUNNING).cpu_ns, cases[i].of_brief);
		assert_int_equal(weights_in(&counts, 1, STATE_RUNNING).cpu_ns, cases[i].of_steady);
	}
}

TEST(wall_time_without_a_stack_goes_to_the_stacks_that_it_stands_for)
{
	scoped(batch_deinit) struct batch batch = new_batch();
	scoped(counter_deinit) struct counter counter;
	counter_init(&counter);
	scoped(timeline_deinit) struct timeline timeline = { .sink = &counter.sink };
	observe(&timeline, STACK_OF_CPU_SAMPLES, STATE_RUNNING, 0, 0);
	sample_cpu(&timeline, 1, false, 30);
	observe(&timeline, STACK_OF_CPU_SAMPLES, STATE_QUEUED, 8, 80);
	observe(&timeline, 3, STATE_SLEEPING, 13, 130);
	sample_cpu(&timeline, 2, false, 10);
	observe(&timeline, STACK_OF_WAITS, STATE_QUEUED, 20, 200);
	timeline_close(&timeline, (struct moment){ 22, 220 });
	report(&timeline, &batch, (struct thread_report){ .cpu_ns = 80, .unseen_share = 0.5 });
	scoped(counts_deinit) struct counts counts = end_batch(&counter, &batch);
	assert_weights(&counts, 1, STATE_RUNNING, (struct weights){ 3, 30, 30 });
	assert_weights(&counts, 2, STATE_RUNNING, (struct weights){ 1, 10, 10 });
	assert_weights(&counts, batch_marker_stack(&batch, MARKER_SYSTEM_TIME), STATE_RUNNING,
		       (struct weights){ 4, 40, 40 });
	assert_weights(&counts, 2, STATE_QUEUED, (struct weights){ 5, 50, 0 });
	assert_weights(&counts, 3, STATE_QUEUED, (struct weights){ 2, 20, 0 });
}

TEST(the_samples_of_seldom_running_threads_stand_for_all_of_them_within_reason)
{
	/* A sample's weight, and the parts of 100 ms that then go to its stack and to no stack. */
	const int64_t cases[][3] = { { 10, 100, 0 }, { 2, 60, 40 } };
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		scoped(batch_deinit) struct batch batch = new_batch();
		scoped(counter_deinit) struct counter counter;
		counter_init(&counter);
		for (pid_t tid = 1; tid <= 100; tid++) {
			scoped(timeline_deinit) struct timeline timeline = { .sink = &counter.sink };
			if (tid % 10 == 0)
				sample_cpu(&timeline, 1, false, cases[i][0] * MILLISECOND);
			report(&timeline, &batch,
			       (struct thread_report){ identity_of(PID, "server", tid, "worker"),
						       .cpu_ns = MILLISECOND });
		}
		scoped(counts_deinit) struct counts counts = end_batch(&counter, &batch);
		assert_int_equal(weights_in(&counts, 1, STATE_RUNNING).cpu_ns, cases[i][1] * MILLISECOND);
		assert_int_equal(
			weights_in(&counts, batch_marker_stack(&batch, MARKER_UNSAMPLED), STATE_RUNNING)
				.cpu_ns,
			cases[i][2] * MILLISECOND);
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
		enum state seen = (enum state)random_below(&seed, 5);
		uint32_t stack = (uint32_t)random_below(&seed, 5);
		if (seen <= STATE_QUEUED && random_below(&seed, 2))
			stack = seen == STATE_QUEUED && random_below(&seed, 2) ? STACK_OF_WAITS
									       : STACK_OF_CPU_SAMPLES;
		observe(&timeline, stack, seen, at, at * PERIOD_NS);
		if (!random_below(&seed, 3))
			sample_cpu(&timeline, (uint32_t)random_below(&seed, 5), random_below(&seed, 2),
				   1 + (int64_t)random_below(&seed, PERIOD_NS));
		if (tick < TICKS && random_next(&seed) % 4)
			continue;
		scoped(batch_deinit) struct batch batch = new_batch();
		batch.early = tick < TICKS && random_next(&seed) % 2;
		struct thread_report details = { .cpu_ns = (int64_t)random_below(&seed, PERIOD_NS),
						 .window_ns = SECOND,
						 .unseen_share = (double)random_below(&seed, 3) / 3 };
		cpu_ns += details.cpu_ns;
		timeline_advance(&timeline, (struct moment){ tick, tick * PERIOD_NS });
		report(&timeline, &batch, details);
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
	sample_cpu(&timeline, 3, true, 10);
	timeline_close(&timeline, (struct moment){ 2, 20 });
	report(&timeline, &batch,
	       (struct thread_report){ identity_of(PID, "server", OTHER_TID, "worker"), THREAD_ENDED,
				       .short_lived = true, .cpu_ns = 4, .process_state = &process });
	counter.sink.report_process(&counter.sink, &batch,
				    &(struct process_report){ PID, "server", false, 96, .state = &process });
	counter.sink.forget_process(process);
	scoped(counts_deinit) struct counts counts = end_batch(&counter, &batch);
	struct identity pool = identity_of(PID, "server", 0, "worker");
	assert_int_equal(table_count(&counts.rows), 1);
	assert_memory_equal(table_key(&counts.identities, 0), &pool, sizeof pool);
	assert_int_equal(total_of(&counts).cpu_ns, 100);
}

TEST(one_programs_cpu_time_never_goes_to_anothers_samples)
{
	scoped(batch_deinit) struct batch batch = new_batch();
	scoped(counter_deinit) struct counter counter;
	counter_init(&counter);
	for (int sampled = 0; sampled < 2; sampled++) {
		scoped(timeline_deinit) struct timeline timeline = { .sink = &counter.sink };
		observe(&timeline, 1, STATE_SLEEPING, 1, 0);
		if (sampled)
			sample_cpu(&timeline, 3, false, 100);
		timeline_close(&timeline, (struct moment){ 2, 1000 });
		report(&timeline, &batch,
		       (struct thread_report){
			       identity_of(PID + sampled, sampled ? "quiet" : "busy", PID + sampled, "main"),
			       THREAD_LIVES, .cpu_ns = sampled ? 50 : 200 });
	}
	scoped(counts_deinit) struct counts counts = end_batch(&counter, &batch);
	assert_int_equal(weights_in(&counts, 3, STATE_RUNNING).cpu_ns, 50);
	assert_int_equal(total_of(&counts).cpu_ns, 250);
}

TEST(a_thread_that_is_slow_to_stop_keeps_its_time_in_each_state)
{
	uint64_t random = 1;
	for (int64_t ticks = 1; ticks < 40; ticks++) {
		scoped(batch_deinit) struct batch batch = new_batch();
		scoped(counter_deinit) struct counter counter;
		counter_init(&counter);
		scoped(timeline_deinit) struct timeline timeline = { .sink = &counter.sink };
		struct later_states later = { 0 };
		struct weights running = { 0 };
		struct moment at = { 1, 0 };
		for (; at.tick <= ticks; at.tick++) {
			bool is_running = random_below(&random, 2);
			int64_t span_ns = 1 + (int64_t)random_below(&random, 1000);
			later_states_add(&later, is_running, at);
			running.samples += is_running;
			running.wall_ns += is_running * span_ns;
			at.ns += span_ns;
		}
		timeline_observe_later(&timeline, &later, 3, 0);
		timeline_close(&timeline, at);
		report(&timeline, &batch, (struct thread_report){ .fate = THREAD_LIVES });
		scoped(counts_deinit) struct counts counts = end_batch(&counter, &batch);
		assert_int_equal(weights_in(&counts, 3, STATE_RUNNING).samples, running.samples);
		assert_int_equal(weights_in(&counts, 3, STATE_RUNNING).wall_ns, running.wall_ns);
		assert_int_equal(weights_in(&counts, 3, STATE_QUEUED).wall_ns, at.ns - running.wall_ns);
	}
}

/* Probes fall evenly on bursts of that length, and miss the start of each. Returns the share made up for. */
static double share_of_wakeups(int64_t burst_ns, int64_t unseen_ns, uint64_t *random)
{
	enum { PROBES = 40000, WEIGHT_NS = 1000000 };
	struct wakeup_time time = { 0 };
	int64_t taken_ns = 0;
	for (int i = 0; i < PROBES; i++) {
		int64_t age_ns = (int64_t)random_below(random, (uint64_t)burst_ns);
		if (age_ns < unseen_ns)
			continue;
		wakeup_time_add_sample(
			&time, WEIGHT_NS,
			(struct timeslice){ random_below(random, 2) ? age_ns : AGE_UNKNOWN, burst_ns, 0 });
		taken_ns += random_below(random, 10) ? 0 : wakeup_time_adjust(&time, WEIGHT_NS) - WEIGHT_NS;
	}
	return (double)taken_ns / PROBES / WEIGHT_NS;
}

TEST(the_start_of_a_timeslice_that_probes_miss_is_made_up_for)
{
	uint64_t random = 1;
	for (int64_t burst_ns = 40 * MICROSECOND; burst_ns < MILLISECOND; burst_ns *= 3)
		for (int64_t unseen_ns = 0; unseen_ns <= 15 * MICROSECOND; unseen_ns += 5 * MICROSECOND)
			assert_true(fabs(share_of_wakeups(burst_ns, unseen_ns, &random) -
					 (double)unseen_ns / (double)burst_ns) < 0.025);
}

TEST(a_timeslice_shorter_than_two_whole_spans_has_its_start_made_up_for)
{
	uint64_t random = 1;
	for (int64_t burst_ns = 18 * MICROSECOND; burst_ns < 30 * MICROSECOND; burst_ns += 3 * MICROSECOND)
		assert_true(fabs(share_of_wakeups(burst_ns, 5 * MICROSECOND, &random) -
				 5. * MICROSECOND / (double)burst_ns) < 0.025);
}

enum { PROBE_WEIGHT_NS = 1000000 };

static void add_visit(struct switch_time *time, int64_t cpu_ns, int64_t timeslices)
{
	switch_time_add_visit(time, (struct switch_visit){ time->span_start_ns + 10 * MILLISECOND, cpu_ns,
							   timeslices, PROBE_WEIGHT_NS, false });
}

/* What the waits get for each timeslice, when probes miss `unseen_ns` of each. */
static double owed_ns_per_timeslice(int64_t timeslice_ns, int64_t unseen_ns, uint64_t *random)
{
	enum { VISITS = 1000000, TIMESLICES = 4 };
	struct switch_time time = { 0 };
	for (int i = 0; i < VISITS; i++) {
		bool is_sampled = (int64_t)random_below(random, PROBE_WEIGHT_NS) <
				  TIMESLICES * (timeslice_ns - unseen_ns);
		if (is_sampled)
			switch_time_add_sample(&time, PROBE_WEIGHT_NS, 0);
		add_visit(&time, TIMESLICES * timeslice_ns, TIMESLICES + (is_sampled ? 2 : 0));
	}
	return (double)switch_time_take(&time).ns / VISITS / TIMESLICES;
}

TEST(the_waits_get_most_of_what_probes_miss_of_brief_timeslices_and_no_more)
{
	enum { LENGTH_NS = 15000 };
	uint64_t random = 1;
	for (int64_t seen_percent = 10; seen_percent <= 100; seen_percent += 10) {
		double seen = (double)seen_percent / 100,
		       share = owed_ns_per_timeslice(LENGTH_NS, LENGTH_NS * (100 - seen_percent) / 100,
						     &random) /
			       LENGTH_NS;
		assert_true(share >= 0 && share <= 1 - seen + 0.01 && share >= 1 - 1.6 * seen);
	}
}

TEST(the_waits_get_what_probes_miss_of_timeslices_of_any_brief_length)
{
	enum { UNSEEN_NS = 13000 };
	uint64_t random = 1;
	for (int64_t length_ns = 15000; length_ns <= 95000; length_ns += 5000) {
		double missing_ns = UNSEEN_NS - owed_ns_per_timeslice(length_ns, UNSEEN_NS, &random);
		assert_true(missing_ns > -0.02 * (double)length_ns && missing_ns < 0.08 * (double)length_ns);
		assert_true(owed_ns_per_timeslice(length_ns, 0, &random) == 0);
	}
}

TEST(steady_work_after_brief_timeslices_owes_the_waits_nothing)
{
	struct switch_time time = { 0 };
	/* Samples of no weight leave nothing to chance. */
	switch_time_add_visit(&time, (struct switch_visit){ SECOND, 10 * MILLISECOND, 1000, 0, false });
	assert_int_equal(switch_time_take(&time).ns, 10 * MILLISECOND);
	for (int i = 0; i < 1000; i++)
		add_visit(&time, MILLISECOND, 3);
	assert_int_equal(switch_time_take(&time).ns, 0);
}

TEST(what_is_owed_is_taken_once)
{
	struct switch_time time = { 0 };
	assert_int_equal(switch_time_take(&time).ns, 0);
	add_visit(&time, 100 * MILLISECOND, 10000);
	assert_in_range(switch_time_take(&time).ns, 99 * MILLISECOND, 100 * MILLISECOND);
	assert_int_equal(switch_time_take(&time).ns, 0);
}

TEST(the_waits_are_not_owed_what_chance_or_their_ages_explain)
{
	struct switch_time time = { 0 };
	add_visit(&time, MILLISECOND, 100);
	assert_int_equal(switch_time_take(&time).ns, 0);
	add_visit(&time, 99 * MILLISECOND, 9900);
	switch_time_add_inferred(&time, 99 * MILLISECOND);
	assert_int_equal(switch_time_take(&time).ns, 0);
}

TEST(the_waits_are_owed_only_what_their_ages_leave)
{
	struct switch_time time = { 0 };
	switch_time_add_visit(
		&time, (struct switch_visit){ SECOND, 100 * MILLISECOND, 10000, PROBE_WEIGHT_NS, true });
	add_visit(&time, 300 * MILLISECOND, 30000);
	switch_time_add_inferred(&time, 200 * MILLISECOND);
	struct switch_cost cost = switch_time_take(&time);
	assert_in_range(cost.ns, 199 * MILLISECOND, 200 * MILLISECOND);
	assert_in_range(cost.in_brief_phase_ns, 49 * MILLISECOND, 50 * MILLISECOND);
}

static void add_samples(struct switch_time *time, int count, double blind_share)
{
	while (count--)
		switch_time_add_sample(time, PROBE_WEIGHT_NS, blind_share);
}

TEST(switches_that_have_become_cheap_take_no_time_from_work)
{
	struct switch_time time = { 0 };
	add_visit(&time, 3 * SECOND, 100000);
	assert_true(switch_time_take(&time).ns > 2 * SECOND);
	int64_t owed_ns = 0;
	for (int batch = 0; batch < 100; batch++) {
		add_samples(&time, 100, 0);
		add_visit(&time, 100 * MILLISECOND, 10000);
		owed_ns = switch_time_take(&time).ns;
		assert_true(owed_ns < 20 * MILLISECOND);
	}
	assert_int_equal(owed_ns, 0);
}

TEST(probes_that_are_often_blind_must_miss_more_before_the_waits_are_owed_it)
{
	for (int is_blind = 0; is_blind < 2; is_blind++) {
		struct switch_time time = { 0 };
		add_samples(&time, 1000, is_blind * 0.5);
		add_visit(&time, 1250 * MILLISECOND, 50000);
		assert_int_equal(switch_time_take(&time).ns == 0, is_blind);
	}
}

TEST(the_time_of_switches_waits_for_a_batch_with_a_sample_and_is_on_its_track)
{
	enum { WORK, READ };
	scoped(counter_deinit) struct counter counter;
	counter_init(&counter);
	counter.keeps_time = true;
	scoped(batch_deinit) struct batch batch = new_batch();
	scoped(timeline_deinit) struct timeline timeline = { .sink = &counter.sink };
	batch.early = true;
	report(&timeline, &batch,
	       (struct thread_report){ .cpu_ns = 500, .window_ns = SECOND, .switches.ns = 400 });
	scoped(counts_deinit) struct counts first = end_batch(&counter, &batch);
	sample_cpu(&timeline, WORK, false, 500);
	timeline_add_cpu_sample(&timeline, (struct cpu_sample){ READ, .weight_ns = 100, .at_wait = true });
	report(&timeline, &batch, (struct thread_report){ .cpu_ns = 500, .window_ns = SECOND });
	scoped(counts_deinit) struct counts second = end_batch(&counter, &batch);
	assert_int_equal(total_of(&first).cpu_ns, 0);
	assert_int_equal(weights_in(&second, READ, STATE_RUNNING).cpu_ns, 500);
	assert_int_equal(second.tracks.items[0].points.items[READ].weight_ns, 500);
}

TEST(the_time_of_switches_goes_to_the_samples_at_waits_or_is_unsampled)
{
	enum { WORK, READ, POLL };
	for (int64_t waits = 0; waits < 2; waits++) {
		scoped(counter_deinit) struct counter counter;
		counter_init(&counter);
		scoped(batch_deinit) struct batch batch = new_batch();
		scoped(timeline_deinit) struct timeline timeline = { .sink = &counter.sink };
		for (int i = 0; i < 8; i++)
			sample_cpu(&timeline, WORK, false, waits ? 70 : 75);
		for (int i = 0; i < 4 * waits; i++)
			timeline_add_cpu_sample(
				&timeline,
				(struct cpu_sample){ i ? READ : POLL, .weight_ns = 10, .at_wait = true });
		report(&timeline, &batch, (struct thread_report){ .cpu_ns = 1000, .switches.ns = 400 });
		scoped(counts_deinit) struct counts counts = end_batch(&counter, &batch);
		assert_int_equal(weights_in(&counts, WORK, STATE_RUNNING).cpu_ns, waits ? 560 : 600);
		assert_int_equal(weights_in(&counts, READ, STATE_RUNNING).cpu_ns, waits * 330);
		assert_int_equal(weights_in(&counts, POLL, STATE_RUNNING).cpu_ns, waits * 110);
		assert_int_equal(
			weights_in(&counts, batch_marker_stack(&batch, MARKER_UNSAMPLED), STATE_RUNNING)
				.cpu_ns,
			waits ? 0 : 400);
	}
}

static uint32_t sample_of_stack(const struct track_target *target, uint32_t identity,
				struct observation observation)
{
	(void)target;
	(void)identity;
	return observation.stack;
}

TEST(switches_with_no_sample_go_to_the_only_wait_and_lie_where_the_thread_ran)
{
	enum { WORK, READ, POLL };
	for (uint32_t other_wait = READ; other_wait <= POLL; other_wait++) {
		scoped(counter_deinit) struct counter counter;
		counter_init(&counter);
		counter.keeps_time = true;
		scoped(batch_deinit) struct batch batch = new_batch();
		scoped(timeline_deinit) struct timeline timeline = { .sink = &counter.sink };
		timeline_observe(&timeline, (struct observation){ READ, .state = STATE_SLEEPING },
				 (struct moment){ 0, SECOND });
		timeline_observe(&timeline, (struct observation){ other_wait, .state = STATE_SLEEPING },
				 (struct moment){ 1, 2 * SECOND });
		timeline_advance(&timeline, (struct moment){ 2, 3 * SECOND });
		timeline_add_cpu_sample(&timeline, (struct cpu_sample){ WORK, .weight_ns = 6 * MILLISECOND,
									.ns = MILLISECOND });
		report(&timeline, &batch,
		       (struct thread_report){ .cpu_ns = 10 * MILLISECOND, .switches.ns = 4 * MILLISECOND });
		scoped(counts_deinit) struct counts counts = end_batch(&counter, &batch);
		uint32_t stack = other_wait == READ ? READ : batch_marker_stack(&batch, MARKER_UNSAMPLED);
		assert_int_equal(weights_in(&counts, stack, STATE_RUNNING).cpu_ns, 4 * MILLISECOND);

		scoped_profile profile;
		time_profile_init(&profile);
		track_add_to_axis(counts.tracks.items,
				  &(struct track_target){ &profile, 0, sample_of_stack });
		const struct time_span *span = &profile.axis.spans.items[1];
		assert_true(span->sample == stack && span->start_us == 1000 && span->cpu_us == 4000);
	}
}

TEST(timeslices_that_end_early_take_nothing_from_the_waits)
{
	enum { WEIGHT_NS = 1000000 };
	struct wakeup_time time = { 0 };
	for (int i = 0; i < 1000; i++) {
		wakeup_time_add_sample(&time, WEIGHT_NS, (struct timeslice){ MICROSECOND, MILLISECOND, 0 });
		assert_int_equal(wakeup_time_adjust(&time, WEIGHT_NS), WEIGHT_NS);
	}
}

TEST(the_end_of_a_timeslice_and_the_setting_of_a_timer_are_made_up_for)
{
	enum { PROBES = 100000, WEIGHT_NS = 1000000, BURST_NS = 100000, END_NS = 4000, TIMER_NS = 6000 };
	uint64_t random = 1;
	struct wakeup_time time = { 0 };
	int64_t taken_ns = 0;
	for (int i = 0; i < PROBES; i++) {
		int64_t age_ns = (int64_t)random_below(&random, BURST_NS);
		if (age_ns >= BURST_NS - END_NS)
			wakeup_time_add_missed(&time, WEIGHT_NS);
		else
			wakeup_time_add_sample(&time, WEIGHT_NS,
					       (struct timeslice){ age_ns, BURST_NS, TIMER_NS });
		taken_ns += random_below(&random, 10) ? 0 : wakeup_time_adjust(&time, WEIGHT_NS) - WEIGHT_NS;
	}
	assert_true(fabs((double)taken_ns / PROBES / WEIGHT_NS - (double)(END_NS + TIMER_NS) / BURST_NS) <
		    0.01);
}
