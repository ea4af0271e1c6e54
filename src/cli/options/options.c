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
	vec_deinit(&options->output.names);
	vec_deinit(&options->inputs);
	vec_deinit(&options->debug_paths);
	filter_deinit(&options->output.view.filter);
}
