#include "unit.h"

#include "base/clock.h"
#include "profile/graph.h"
#include "profile/mixed.h"
#include "random_profile.h"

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

TEST(a_cpp_namespace_named_py_is_not_taken_for_a_trampoline)
{
	scoped(profile_deinit) struct profile profile;
	profile_init(&profile);
	const uint32_t frames[] = { profile_add_item(&profile, MAPPING_PYTHON, "outer (a.py)", 0),
				    profile_add_item(&profile, "/lib/fast.so", "py::Table::sort", 0),
				    profile_add_item(&profile, "[generated]", "py::key:/a.py", 0),
				    profile_add_item(&profile, MAPPING_PYTHON, "key (a.py)", 0) };
	scoped(frame_roles_deinit) struct frame_roles roles;
	frame_roles_init(&roles, &profile);
	scoped_vec id_vec storage = { 0 };
	struct id_list shown =
		frames_shown(&roles, FRAMES_MIXED, (struct id_list){ frames, COUNT_OF(frames) }, &storage);
	assert_int_equal(shown.count, 3);
	assert_int_equal(shown.items[1], frames[1]);
}
