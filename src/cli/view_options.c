/* Options that say how a profile is shown, and where it is written. */
#include "cli/options.h"
#include "cli/say.h"

#include <errno.h>

enum {
	KEY_OUTPUT_DIR = LONG_ONLY,
	KEY_BY,
	KEY_THREADS,
	KEY_LINES,
	KEY_NODE_THRESHOLD,
	KEY_EDGE_THRESHOLD,
	KEY_NODES,
};

static double percent_of(const char *text)
{
	double percent;
	if (!number_parse(text, "%", 0, 100, &percent))
		say_misuse("'%s' is not a threshold; give a percentage from 0 to 100, such as 0.5", text);
	return percent;
}

static error_t parse_output(int key, char *argument, struct argp_state *state)
{
	enum { NODE_LIMIT = 10000 };
	struct output_options *output = &((struct options *)state->input)->output;
	struct graph_options *graph = &output->report.graph;
	switch (key) {
	case 'o':
		vec_push(&output->names, argument);
		break;
	case 'f':
		output->format = argument;
		break;
	case KEY_OUTPUT_DIR:
		if (!*argument)
			say_misuse("--output-dir is empty; name a directory");
		output->directory = argument;
		break;
	case KEY_NODE_THRESHOLD:
		graph->node_percent = percent_of(argument);
		break;
	case KEY_EDGE_THRESHOLD:
		graph->edge_percent = percent_of(argument);
		break;
	case KEY_NODES:
		if (!integer_parse(argument, "", 1, NODE_LIMIT, &graph->node_limit))
			say_misuse("'%s' is not a node count; give a whole number from 1 to %d", argument,
				   NODE_LIMIT);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp output_argp = {
	.options =
		(const struct argp_option[]){
			{ .doc = "Output:", .group = GROUP_OUTPUT },
			{ .name = "output",
			  .key = 'o',
			  .arg = "FILE",
			  .doc = "Write FILE, in the format that its name implies; - is standard output. "
				 "Repeatable" },
			{ .name = "format",
			  .key = 'f',
			  .arg = "NAME",
			  .doc = "stats, dot, svg, png, pdf or folded" },
			{ .name = "output-dir",
			  .key = KEY_OUTPUT_DIR,
			  .arg = "DIR",
			  .doc = "Where files go; created if missing" },
			{ .doc = "Call graph:", .group = GROUP_GRAPH },
			{ .name = "node-threshold",
			  .key = KEY_NODE_THRESHOLD,
			  .arg = "PERCENT",
			  .doc = "Leave out smaller functions (default 0.5)" },
			{ .name = "edge-threshold",
			  .key = KEY_EDGE_THRESHOLD,
			  .arg = "PERCENT",
			  .doc = "Leave out smaller calls (default 0.1)" },
			{ .name = "node-count",
			  .key = KEY_NODES,
			  .arg = "N",
			  .doc = "Draw at most N functions (default 80)" },
			{ 0 },
		},
	.parser = parse_output,
};

static error_t parse_view(int key, char *argument, struct argp_state *state)
{
	struct view_options *view = &((struct options *)state->input)->output.view;
	switch (key) {
	case KEY_BY:
		view->by = argument;
		break;
	case KEY_THREADS:
		view->threads = true;
		break;
	case KEY_LINES:
		view->lines = true;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp view_argp = {
	.options =
		(const struct argp_option[]){
			{ .doc = "View:", .group = GROUP_VIEW },
			{ .name = "by",
			  .key = KEY_BY,
			  .arg = "VALUE",
			  .doc = "What ranks, draws and weighs: cpu (the default) or wall" },
			{ .name = "threads",
			  .key = KEY_THREADS,
			  .doc = "Root each stack at its process and thread" },
			{ .name = "lines", .key = KEY_LINES, .doc = "Tell source lines apart" },
			{ 0 },
		},
	.parser = parse_view,
};
