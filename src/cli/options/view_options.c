/* Options that say how a profile is shown, and where it is written. */
#include "cli/log.h"
#include "cli/options/help.h"
#include "cli/options/options.h"

enum {
	KEY_OUTPUT_DIR = LONG_ONLY,
	KEY_BY,
	KEY_THREADS,
	KEY_LINES,
	KEY_NODE_THRESHOLD,
	KEY_EDGE_THRESHOLD,
	KEY_NODES,
	KEY_THREAD,
	KEY_FOCUS,
	KEY_IGNORE,
	KEY_BASE,
	KEY_SORT,
	KEY_POLICY,
	KEY_COMPONENT,
	KEY_FRAMES,
	KEY_LIMIT,
	KEY_HIDE,
	KEY_SHOW,
	KEY_NAMES,
};

static double percent_of(const char *text)
{
	double percent;
	if (!number_parse(text, "%", 0, 100, &percent))
		log_usage_error("'%s' is not a threshold; give a percentage from 0 to 100, such as 0.5",
				text);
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
			log_usage_error("--output-dir is empty; name a directory");
		output->directory = argument;
		break;
	case KEY_BASE:
		if (output->base)
			log_usage_error(
				"--base was given twice; merge the bases first, with pidprof report -o");
		output->base = argument;
		break;
	case KEY_POLICY:
		output->policy = argument;
		break;
	case KEY_COMPONENT:
		output->view.filter.component = argument;
		break;
	case KEY_LIMIT:
		if (!integer_parse(argument, "", 1, INT32_MAX, &output->report.limit))
			log_usage_error("'%s' is not a limit; give a whole number of rows from 1", argument);
		break;
	case KEY_NODE_THRESHOLD:
		graph->node_percent = percent_of(argument);
		break;
	case KEY_EDGE_THRESHOLD:
		graph->edge_percent = percent_of(argument);
		break;
	case KEY_NODES:
		if (!integer_parse(argument, "", 1, NODE_LIMIT, &graph->node_limit))
			log_usage_error("'%s' is not a node count; give a whole number from 1 to %d",
					argument, NODE_LIMIT);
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
			  .doc = COMMON_FORMATS ", csv, trace or heap" },
			{ .name = "output-dir",
			  .key = KEY_OUTPUT_DIR,
			  .arg = "DIR",
			  .doc = "Where files go; created if missing" },
			{ .name = "base",
			  .key = KEY_BASE,
			  .arg = "PROFILE",
			  .doc = "Show the difference from an earlier profile" },
			{ .name = "policy",
			  .key = KEY_POLICY,
			  .arg = "FILE",
			  .doc = "Group memory into components, by a dmprof policy" },
			{ .name = "component",
			  .key = KEY_COMPONENT,
			  .arg = "NAME",
			  .doc = "Keep one of a policy's components" },
			{ .name = "limit",
			  .key = KEY_LIMIT,
			  .arg = "N",
			  .doc = "At most N rows in the main table or tree" },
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

static error_t parse_frames(int key, char *argument, struct argp_state *state)
{
	static const char *const modes[] = {
		[FRAMES_MIXED] = "mixed", [FRAMES_PYTHON] = "python", [FRAMES_NATIVE] = "native"
	};
	if (key != KEY_FRAMES)
		return ARGP_ERR_UNKNOWN;
	enum frame_mode *mode = &((struct options *)state->input)->output.view.frames;
	for (*mode = 0; *mode < COUNT_OF(modes); ++*mode)
		if (strcasecmp(argument, modes[*mode]) == 0)
			return 0;
	log_usage_error("'%s' is no choice of frames; give mixed, python or native", argument);
}

const struct argp frames_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "frames",
			  .key = KEY_FRAMES,
			  .arg = "KIND",
			  .doc = "For Python: mixed (the default), python or native",
			  .group = GROUP_VIEW },
			{ 0 },
		},
	.parser = parse_frames,
};

static error_t parse_view(int key, char *argument, struct argp_state *state)
{
	struct output_options *output = &((struct options *)state->input)->output;
	struct view_options *view = &output->view;
	struct filter *filter = &view->filter;
	struct error err;
	switch (key) {
	case KEY_THREAD:
	case KEY_FOCUS:
	case KEY_IGNORE:
		if (!pattern_add(key == KEY_THREAD  ? &filter->thread
				 : key == KEY_FOCUS ? &filter->focus
						    : &filter->ignore,
				 argument, PATTERN_OPTION, &err))
			log_usage_error("%s", err.text);
		break;
	case KEY_HIDE:
	case KEY_SHOW:
		if (!pattern_add(key == KEY_HIDE ? &filter->hide : &filter->show, argument, PATTERN_OPTION,
				 &err))
			log_usage_error("%s", err.text);
		break;
	case KEY_NAMES:
		if (strcasecmp(argument, "short") != 0 && strcasecmp(argument, "full") != 0)
			log_usage_error("'%s' is no choice of names; give short or full", argument);
		view->names = strcasecmp(argument, "short") ? NAMES_FULL : NAMES_SHORT;
		break;
	case KEY_SORT:
		if (strcasecmp(argument, "self") != 0 && strcasecmp(argument, "cumulative") != 0 &&
		    strcasecmp(argument, "cum") != 0)
			log_usage_error("cannot sort by '%s'; give self or cumulative", argument);
		output->order_given = true;
		output->report.order = strcasecmp(argument, "self") ? ORDER_CUMULATIVE : ORDER_SELF;
		break;
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->input;
		break;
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
			  .doc = "The value to rank and draw by: any of the profile's, such as cpu, wall or "
				 "bytes" },
			{ .name = "threads",
			  .key = KEY_THREADS,
			  .doc = "Root each stack at its process and thread" },
			{ .name = "lines", .key = KEY_LINES, .doc = "Tell source lines apart" },
			{ .name = "thread",
			  .key = KEY_THREAD,
			  .arg = "REGEX",
			  .doc = "Keep the threads with a matching name, or this id" },
			{ .name = "focus",
			  .key = KEY_FOCUS,
			  .arg = "REGEX",
			  .doc = "Keep the stacks through a matching function. A REGEX is as for grep -E, "
				 "and may use PCRE2's \\d and (?i)" },
			{ .name = "ignore",
			  .key = KEY_IGNORE,
			  .arg = "REGEX",
			  .doc = "Drop the stacks through a matching function" },
			{ .name = "hide",
			  .key = KEY_HIDE,
			  .arg = "REGEX",
			  .doc = "Hide the frames whose function, source path or module matches; their "
				 "callers get their share" },
			{ .name = "show",
			  .key = KEY_SHOW,
			  .arg = "REGEX",
			  .doc = "Show only the frames whose function, source path or module matches" },
			{ .name = "names",
			  .key = KEY_NAMES,
			  .arg = "LENGTH",
			  .doc = "short, with few template arguments (the default on a terminal and in call "
				 "graphs), or full" },
			{ .name = "sort",
			  .key = KEY_SORT,
			  .arg = "ORDER",
			  .doc = "cumulative (the default) or self" },
			{ 0 },
		},
	.parser = parse_view,
	.children = (const struct argp_child[]){ { .argp = &frames_argp }, { 0 } },
};
