#include "cli/options/options.h"

#include "base/clock.h"

void options_init(struct options *options)
{
	*options = (struct options){
		.timing.duration_ns = NEVER,
		.sampling = { .rate_hz = 100, .engine = ENGINE_AUTO },
		.range.to_ns = NEVER,
		.heap.interval = 512 << 10,
		.output.report.graph = GRAPH_DEFAULTS,
	};
}

void options_deinit(struct options *options)
{
	vec_deinit(&options->target.choice.pids);
	vec_deinit(&options->target.choice.cgroups);
	pattern_deinit(&options->target.choice.name);
	vec_deinit(&options->output.names);
	free(options->output.push.url);
	push_labels_deinit(&options->output.push.labels);
	vec_deinit(&options->inputs);
	vec_deinit(&options->debug_paths);
	filter_deinit(&options->output.view.filter);
}
