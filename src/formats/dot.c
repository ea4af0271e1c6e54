/* The call graph, in Graphviz's language. Size shows self weight; colour and line width, cumulative. */
#include "base/text.h"
#include "formats/format.h"
#include "formats/summary.h"
#include "profile/columns.h"

#include <math.h>

enum { LABEL_LIMIT = 96, LABEL_LINE = 24, LEGEND_LIMIT = 80, TOOLTIP_LIMIT = 600 };

/* Graphviz refuses a string of over 16 KiB, and escaping can lengthen one. */
enum { FULL_LABEL_LIMIT = 2000 };

static void write_escaped(FILE *out, const char *text, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++) {
		if (text[i] == '&')
			fputs("&amp;", out);
		else
			fprintf(out, text[i] == '"' || text[i] == '\\' ? "\\%c" : "%c", text[i]);
	}
}

static void write_clipped(FILE *out, const char *text, size_t characters)
{
	size_t bytes = text_prefix_bytes(text, characters);
	write_escaped(out, text, bytes);
	if (text[bytes])
		fputs("...", out);
}

static void write_label_name(FILE *out, const char *brief, size_t limit)
{
	size_t length = text_prefix_bytes(brief, limit), line = 0;
	for (size_t i = 0; i < length; i++) {
		bool breaks = text_starts(brief + i, "::") || text_starts(brief + i, " (");
		if (breaks && i > line && length - line > LABEL_LINE) {
			fputs("\\n", out);
			line = i;
		}
		write_escaped(out, brief + i, 1);
	}
	fputs(brief[length] ? "...\\n" : "\\n", out);
}

/* From grey to red as the share grows, or to green for a fall. */
static struct short_text colour(double share, double saturation, double brightness)
{
	double size = fmin(fabs(share), 1);
	saturation *= fmin(size / 0.2, 1);
	int strong = (int)(255 * brightness), weak = (int)(strong * (1 - saturation * pow(size, 0.3)));
	struct short_text text;
	snprintf(text.text, sizeof text.text, "#%02x%02x%02x", share < 0 ? weak : strong,
		 share < 0 ? strong : weak, (int)(strong * (1 - saturation)));
	return text;
}

static double share_of(const struct view *view, int64_t value)
{
	return view->whole[view->by] ? (double)value / (double)llabs(view->whole[view->by]) : 0;
}

/* A note often ends in its warning or its remedy, so a long one goes on over a few lines. */
static void write_wrapped(FILE *out, const char *text)
{
	enum { MOST_LINES = 3, LINE_LIMIT = 3 * LEGEND_LIMIT / 2 };
	for (int line = 1; line < MOST_LINES; line++) {
		size_t bytes = text_prefix_bytes(text, LINE_LIMIT);
		const char *space = text[bytes] ? memrchr(text, ' ', bytes) : NULL;
		if (!space)
			break;
		write_escaped(out, text, (size_t)(space - text));
		fputs("\\l    ", out);
		text = space + 1;
	}
	write_clipped(out, text, LINE_LIMIT);
}

static void write_legend(FILE *out, const struct graph *graph, const struct graph_options *options)
{
	const struct view *view = graph->totals.view;
	scoped_summary lines = summary_of(view);
	fputs("\tlabel=\"", out);
	vec_each (line, &lines) {
		fprintf(out, "%s: ", line->title);
		if (text_equal(line->title, "Command"))
			write_clipped(out, line->text, LEGEND_LIMIT);
		else
			write_wrapped(out, line->text);
		fputs("\\l", out);
	}
	int64_t shown = 0;
	vec_each (node, &graph->nodes)
		shown += totals_self(&graph->totals, *node)[view->by];
	fprintf(out, "Showing %zu nodes, with %s of the ", graph->nodes.count,
		view_share(view, view->by, shown).text);
	write_clipped(out, column_title(view->profile, view->by), LEGEND_LIMIT);
	fputs(" as their own\\l", out);
	if (graph->small_nodes || graph->surplus_nodes || graph->small_edges)
		fprintf(out,
			"Left out: %zu nodes under %g%%, %zu past the limit of %d, %zu edges under "
			"%g%%\\l",
			graph->small_nodes, options->node_percent, graph->surplus_nodes, options->node_limit,
			graph->small_edges, options->edge_percent);
	fprintf(out, "Large text: much self. %s. Dotted: through nodes left out.\\l \\l\";\n",
		view->difference ? "Red: grew. Green: shrank" : "Red: much cumulative");
}

/* How many of the graph's nodes have each name, and each name without its template arguments. */
struct namesakes {
	struct table whole, brief;
};

static int *count_of(struct table *counts, const char *name)
{
	return table_put(counts, name, strlen(name), NULL);
}

/* A native function's place gets a line of its own, where no long name can push it out. */
static const char *title_of(const struct node *node)
{
	return node->kind == NODE_PYTHON || node->line ? node->name : node->function;
}

static struct namesakes namesakes_of(const struct graph *graph)
{
	struct namesakes namesakes = { TABLE_OF(int), TABLE_OF(int) };
	vec_each (id, &graph->nodes) {
		const char *name = title_of(&graph->totals.view->nodes.items[*id]);
		scoped_free char *brief = text_without_template_arguments(name);
		++*count_of(&namesakes.whole, name);
		++*count_of(&namesakes.brief, brief);
	}
	return namesakes;
}

static void namesakes_deinit(struct namesakes *namesakes)
{
	table_deinit(&namesakes->whole);
	table_deinit(&namesakes->brief);
}

/* Template arguments make boxes wide, so they and the source are shown only to tell boxes apart. */
static void write_identity(FILE *out, const struct node *node, struct namesakes *namesakes, bool in_full)
{
	enum { ARGUMENTS_LIMIT = 48 };
	const char *title = title_of(node);
	scoped_free char *brief = text_without_template_arguments(title);
	int same = *count_of(&namesakes->whole, title);
	bool differs = *count_of(&namesakes->brief, brief) > same;
	bool keeps_arguments = in_full || (differs && strlen(title) <= strlen(brief) + ARGUMENTS_LIMIT);
	write_label_name(out, keeps_arguments ? title : brief, in_full ? FULL_LABEL_LIMIT : LABEL_LIMIT);
	bool has_namesake = same > 1 || !text_equal(title, node->name);
	if (has_namesake && *node->file) {
		write_clipped(out, node->short_file, LABEL_LIMIT);
		fprintf(out, ":%u\\n", node->start_line);
	}
	scoped_free char *module_ending = text_format("%s)", node->module);
	if (node->kind == NODE_LIBRARY
		    ? !text_starts(title, node->module)
		    : has_namesake && *node->module && text_ends(node->name, module_ending)) {
		write_clipped(out, node->module, LABEL_LIMIT);
		fputs("\\n", out);
	}
}

static void write_node(FILE *out, const struct graph *graph, size_t rank, double largest_self,
		       struct namesakes *namesakes)
{
	const struct view *view = graph->totals.view;
	uint32_t id = graph->nodes.items[rank];
	const struct node *node = &view->nodes.items[id];
	int64_t self = totals_self(&graph->totals, id)[view->by],
		cumulative = totals_cumulative(&graph->totals, id)[view->by];
	fprintf(out, "\tn%zu [label=\"", rank);
	write_identity(out, node, namesakes, view->options->names == NAMES_FULL);
	fprintf(out, "%s%s (%s)", node->called ? "" : "(inlined)\\n",
		view_quantity(view, view->by, cumulative).text, view_share(view, view->by, cumulative).text);
	if (self)
		fprintf(out, "\\nself %s", view_share(view, view->by, self).text);
	fputs("\", tooltip=\"", out);
	write_clipped(out, node->name, TOOLTIP_LIMIT);
	fputc(' ', out);
	write_clipped(out, node->file, TOOLTIP_LIMIT);
	double share = share_of(view, cumulative);
	fprintf(out, "\", fontsize=%.0f, color=\"%s\", fillcolor=\"%s\"%s];\n",
		10 + 14 * sqrt((double)llabs(self) / largest_self), colour(share, 1, 0.7).text,
		colour(share, 0.16, 0.95).text,
		node->kind == NODE_MARKER ? ", style=\"filled,rounded\"" : "");
}

static void write_edge(FILE *out, const struct view *view, const struct edge *edge, const uint32_t *ranks)
{
	double share = share_of(view, edge->weight), size = fmin(fabs(share), 1);
	fprintf(out, "\tn%u -> n%u [label=\"  %s\", color=\"%s\", penwidth=%.1f, weight=%.0f%s];\n",
		ranks[edge->caller], ranks[edge->callee], view_share(view, view->by, edge->weight).text,
		colour(share, 1, 0.65).text, 1 + 5 * size, 1 + 100 * size,
		edge->indirect ? ", style=dotted" : "");
}

bool write_dot(const struct report *report, FILE *out, struct error *err)
{
	(void)err;
	const struct view *view = report->view;
	scoped(graph_deinit) struct graph graph;
	graph_init(&graph, view, &report->options->graph);
	fputs("digraph pidprof {\n"
	      "\tgraph [fontname=Helvetica, fontsize=14, labelloc=t, labeljust=l, ranksep=0.2, nodesep=0.2, "
	      "pad=0.2];\n"
	      "\tnode [shape=box, style=filled, fontname=Helvetica, margin=\"0.1,0.05\"];\n"
	      "\tedge [fontname=Helvetica, fontsize=10, arrowsize=0.7];\n",
	      out);
	write_legend(out, &graph, &report->options->graph);
	double largest_self = 1;
	vec_each (node, &graph.nodes)
		largest_self = fmax(largest_self, (double)llabs(totals_self(&graph.totals, *node)[view->by]));
	scoped(namesakes_deinit) struct namesakes namesakes = namesakes_of(&graph);
	scoped_free uint32_t *ranks = allocate(view->nodes.count, sizeof *ranks);
	for (uint32_t rank = 0; rank < graph.nodes.count; rank++) {
		ranks[graph.nodes.items[rank]] = rank;
		write_node(out, &graph, rank, largest_self, &namesakes);
	}
	vec_each (edge, &graph.edges)
		write_edge(out, view, edge, ranks);
	fputs("}\n", out);
	return true;
}
