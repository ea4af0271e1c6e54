#include "census/graph/answer.h"

#include "census/graph/dominators.h"
#include "census/graph/paths.h"

struct finding {
	uint32_t path, type;
};

struct answer {
	struct graph *graph;
	const struct reach *reach;
	struct paths paths;
	uint32_t *holders; /* with --retained, each node's dominator */
	uint32_t *path_to;
	struct table shared; /* a root's name -> the path of what it holds together with others */
};

static uint32_t path_of_shared(struct answer *answer, uint32_t root)
{
	struct table *texts = &answer->graph->texts;
	bool added;
	uint32_t *path = table_put(&answer->shared, &root, sizeof root, &added);
	if (added) {
		scoped_free char *name = text_format("%s and others", (const char *)table_key(texts, root));
		uint32_t several = paths_extend(&answer->paths, NO_ID, text_id(texts, "[several holders]"));
		*path = paths_extend(&answer->paths, several, text_id(texts, name));
	}
	return *path;
}

/* A node's dominator is on its shortest path, and so has had its turn. */
static uint32_t path_of(struct answer *answer, uint32_t node)
{
	const struct reached *reached = &answer->reach->nodes[node];
	uint32_t holder = answer->holders ? answer->holders[node] : reached->parent;
	if (holder == HELD_BY_SEVERAL_ROOTS)
		return path_of_shared(answer, reached->root);
	if (holder == HELD_BY_ROOT || holder == NO_ID)
		return paths_extend(&answer->paths, NO_ID, reached->root);
	return paths_extend(&answer->paths, answer->path_to[holder],
			    holder == reached->parent ? reached->step
						      : answer->graph->nodes.items[holder].type);
}

static void add_findings(struct answer *answer, const struct table *findings, struct census_job *job)
{
	scoped_vec id_vec frames = { 0 };
	for (uint32_t id = 0; id < table_count(findings); id++) {
		const struct finding *finding = table_key(findings, id);
		const int64_t *values = table_value(findings, id);
		const char *type = table_key(&answer->graph->texts, finding->type);
		if (job->options->retainers && !census_job_seeks(job, type))
			continue;
		frames.count = 0;
		if (finding->path != NO_ID)
			paths_spell(&answer->paths, finding->path, job->profile, &frames);
		census_job_add(job, &frames, type, values[0], values[1]);
	}
}

void graph_answer(struct graph *graph, const struct reach *reach, struct census_job *job)
{
	const struct census_options *options = job->options;
	struct answer answer = { graph, reach, .shared = TABLE_OF(uint32_t) };
	paths_init(&answer.paths, &graph->texts);
	answer.holders = options->retained ? find_dominators(graph, reach) : NULL;
	answer.path_to = allocate_large(graph->nodes.count, sizeof *answer.path_to);
	scoped_table findings = TABLE_OF(int64_t[2]);
	vec_each (node, &reach->order) {
		if (options->unreachable && reach->nodes[*node].rank != RANK_LOST)
			continue;
		answer.path_to[*node] =
			options->retained || options->retainers ? path_of(&answer, *node) : NO_ID;
		struct finding finding = { answer.path_to[*node], graph->nodes.items[*node].type };
		values_add(table_put(&findings, &finding, sizeof finding, NULL),
			   (int64_t[]){ 1, (int64_t)graph->nodes.items[*node].bytes }, 2);
	}
	add_findings(&answer, &findings, job);
	paths_deinit(&answer.paths);
	table_deinit(&answer.shared);
	free(answer.holders);
	free(answer.path_to);
}
