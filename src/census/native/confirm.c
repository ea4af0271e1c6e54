#include "census/native/confirm.h"

#include "allocators/heaps.h"
#include "census/graph/paths.h"
#include "census/native/roots.h"

struct checker {
	struct heap_visitor visitor;
	const struct pointer_finder *finder;
	const struct reach *reach;
	struct census_job *job;
	struct error *err;
	struct bulk live;
	bool *is_unchanged; /* by node */
};

static void visit(struct heap_visitor *visitor, const struct heap_part *part)
{
	enum { COMPARED_BYTES = 256 };
	struct checker *checker = (struct checker *)visitor;
	uint32_t id = pointer_target(checker->finder, part->block.start);
	if (id == NO_ID || checker->reach->nodes[id].rank != RANK_LOST)
		return;
	const struct graph_node *node = &checker->finder->graph->nodes.items[id];
	size_t size = MIN(node->bytes, COMPARED_BYTES);
	struct bytes then = bulk_view(checker->finder->bulk, node->address, size),
		     now = bulk_view(&checker->live, node->address, size);
	checker->is_unchanged[id] = node->address == part->block.start &&
				    node->bytes == span_size(part->block) &&
				    memcmp(then.at, now.at, MIN(size, MIN(then.size, now.size))) == 0;
}

static bool may_go_on(struct heap_visitor *visitor, double done)
{
	struct checker *checker = (struct checker *)visitor;
	return census_job_may_go_on(checker->job, "checking what is lost", done, 0, checker->err);
}

static bool check(struct checker *checker)
{
	scoped(heap_walk_deinit) struct heap_walk walk = { 0 };
	bool is_readable = bulk_read_maps(&checker->live) && bulk_reserve(&checker->live, BULK_WINDOW_BYTES);
	if (is_readable && !heaps_walk(&walk, &checker->live, 0, &checker->visitor))
		return false;
	return (is_readable && process_live_thread(checker->job->process)) ||
	       fail(checker->err, "process %d exited during the census", checker->job->process->pid);
}

bool confirm_lost(const struct pointer_finder *finder, const struct reach *reach, struct census_job *job,
		  struct error *err)
{
	struct graph *graph = finder->graph;
	if (!reach->order.count || reach->nodes[vec_last(&reach->order)].rank != RANK_LOST)
		return true;
	struct checker checker = { { visit, may_go_on, NULL }, finder, reach, job, .err = err };
	checker.is_unchanged = allocate(graph->nodes.count, sizeof *checker.is_unchanged);
	bulk_init(&checker.live, job->space, mapping_may_hold_data);
	bool checked = check(&checker);
	uint32_t name = text_id(&graph->texts, "[changed since the copy]");
	for (uint32_t node = 0; checked && node < graph->nodes.count; node++)
		if (reach->nodes[node].rank == RANK_LOST && !checker.is_unchanged[node])
			vec_push(&graph->roots, (struct graph_root){ name, node, RANK_DOUBTFUL });
	bulk_deinit(&checker.live);
	free(checker.is_unchanged);
	return checked;
}
