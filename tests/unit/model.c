#include "unit.h"

#include "base/clock.h"
#include "profile/graph.h"
#include "random_profile.h"
#include "sampler/batch.h"
#include "sampler/scheduling/schedule.h"

enum { SEEDS = 200 };

TEST(self_adds_up_and_nothing_passes_the_total)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		scoped_profile profile;
		random_profile(&profile, seed);
		scoped_view view;
		assert_true(view_init(&view, &profile,
				      &(struct view_options){ .lines = seed % 2, .threads = seed % 3 },
				      &(struct error){ 0 }));
		scoped_totals totals;
		totals_init(&totals, &view);
		int64_t sum = 0;
		for (uint32_t node = 0; node < view.nodes.count; node++) {
			sum += totals_self(&totals, node)[view.by];
			assert_in_range(totals_cumulative(&totals, node)[view.by],
					totals_self(&totals, node)[view.by], view.totals[view.by]);
		}
		assert_int_equal(sum, view.totals[view.by]);
		scoped_vec edge_vec edges = { 0 };
		edges_collect(&edges, &view, NULL);
		vec_each (edge, &edges)
			assert_in_range(edge->weight, edge->self,
					MIN(totals_cumulative(&totals, edge->caller)[view.by],
					    totals_cumulative(&totals, edge->callee)[view.by]));
	}
}

TEST(a_pruned_graph_joins_only_the_nodes_it_keeps)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		scoped_profile profile;
		random_profile(&profile, seed);
		scoped_view view;
		assert_true(view_init(&view, &profile, &(struct view_options){ 0 }, &(struct error){ 0 }));
		struct graph_options options = { 5, 2, 1 + (int)seed % 20 };
		scoped(graph_deinit) struct graph graph;
		graph_init(&graph, &view, &options);
		assert_in_range(graph.nodes.count, 1, options.node_limit);
		assert_int_equal(graph.nodes.count + graph.small_nodes + graph.surplus_nodes,
				 view.nodes.count);
		vec_each (edge, &graph.edges) {
			int ends = 0;
			vec_each (node, &graph.nodes)
				ends += *node == edge->caller || *node == edge->callee;
			assert_int_equal(ends, 2);
		}
	}
}

TEST(cpu_time_goes_only_to_running_samples_and_adds_up)
{
	scoped(batch_deinit) struct batch batch = EMPTY_BATCH;
	struct accumulator accumulator = EMPTY_ACCUMULATOR;
	accumulator_observe(&accumulator, (struct observation){ .stack = 0, .state = STATE_RUNNING },
			    (struct moment){ 0, 0 });
	accumulator_observe(&accumulator, (struct observation){ .stack = 1, .state = STATE_QUEUED },
			    (struct moment){ 1, 10 });
	accumulator_observe(&accumulator, (struct observation){ .stack = 2, .state = STATE_RUNNING },
			    (struct moment){ 5, 50 });
	accumulator_close(&accumulator, (struct moment){ 7, 75 });
	batch_add(&batch, &(struct identity){ 0 }, &accumulator, 100);
	const struct weights expected[] = { { 1, 10, 33 }, { 4, 40, 0 }, { 2, 25, 67 } };
	assert_int_equal(table_count(&batch.rows), COUNT_OF(expected));
	for (uint32_t id = 0; id < COUNT_OF(expected); id++)
		assert_memory_equal(table_value(&batch.rows, id), &expected[id], sizeof *expected);
}

TEST(waits_too_short_to_sample_are_taken_from_the_kernels_total)
{
	/* Of 1,000 ns seen running: the kernel's CPU and waiting times, and what is then left running. */
	const int64_t cases[][3] = {
		{ 600, 400, 600 }, { 600, 900, 600 }, { 300, 400, 600 }, { 900, 50, 1000 }
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct accumulator accumulator = EMPTY_ACCUMULATOR;
		accumulator_observe(&accumulator, (struct observation){ .stack = 7, .state = STATE_RUNNING },
				    (struct moment){ 0, 0 });
		accumulator_close(&accumulator, (struct moment){ 100, 1000 });
		accumulator_correct_queued(&accumulator, cases[i][0], cases[i][1]);
		const struct weights *running = table_value(&accumulator.counts, 0),
				     *queued = table_put(
					     &accumulator.counts,
					     &(struct observation){ .stack = 7, .state = STATE_QUEUED },
					     sizeof(struct observation), NULL);
		assert_int_equal(running->wall_ns, cases[i][2]);
		assert_int_equal(queued->wall_ns, 1000 - cases[i][2]);
		assert_int_equal(running->samples, 100);
		table_deinit(&accumulator.counts);
	}
}

TEST(ticks_fill_their_slots_evenly_and_a_stall_is_counted)
{
	struct schedule schedule;
	schedule_init(&schedule, 0, 100);
	int64_t missed = 0, early = 0;
	for (int64_t tick = 0; tick < 4000; tick++) {
		int64_t due_ns = schedule.due_ns;
		assert_int_equal(schedule_take(&schedule, due_ns, &missed), tick * 10 * MILLISECOND);
		early += due_ns % (10 * MILLISECOND) < 5 * MILLISECOND;
	}
	assert_in_range(early, 1850, 2150);
	assert_int_equal(missed, 0);
	schedule_take(&schedule, 41 * SECOND, &missed);
	assert_in_range(missed, 90, 100);
}
