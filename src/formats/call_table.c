#include "formats/call_table.h"

#include "profile/columns.h"

void call_table_init(struct call_table *table, const struct view *view)
{
	*table = (struct call_table){ .root = (uint32_t)view->nodes.count };
	totals_init(&table->totals, view);
	totals_rank(&table->totals, ORDER_CUMULATIVE, &table->nodes);
	totals_drop_weightless(&table->totals, &table->nodes);
	edges_collect(&table->edges, view, NULL);

	int samples = profile_find_column(view->profile, COLUMN_SAMPLES);
	scoped_free struct edge *from_root = allocate(view->nodes.count, sizeof *from_root);
	for (uint32_t id = 0; id < view_row_count(view); id++) {
		struct row row = view_row(view, id);
		struct edge *edge = &from_root[row.nodes.items[0]];
		edge->weight += row.values[view->by];
		edge->self += row.nodes.count == 1 ? row.values[view->by] : 0;
		edge->samples += !row.values[view->by] ? 0 : samples == NO_COLUMN ? 1 : row.values[samples];
	}
	vec_each (node, &table->nodes) {
		struct edge edge = from_root[*node];
		edge.caller = table->root;
		edge.callee = *node;
		edge.entering = edge.weight;
		edge.entering_samples = edge.samples;
		table->root_samples += edge.samples;
		if (edge.weight)
			vec_push(&table->edges, edge);
	}
}

void call_table_deinit(struct call_table *table)
{
	totals_deinit(&table->totals);
	vec_deinit(&table->nodes);
	vec_deinit(&table->edges);
}
