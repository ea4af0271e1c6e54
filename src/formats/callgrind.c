/* The callgrind format, for KCachegrind and callgrind_annotate. */
#include "formats/call_table.h"
#include "formats/format.h"
#include "profile/columns.h"

#include <ctype.h>
#include <inttypes.h>

struct writer {
	FILE *out;
	struct table objects, files, names;
};

/* With an id, a name that itself begins with a parenthesis cannot be taken for one. */
static void put_name(FILE *out, const char *key, struct table *known, const char *name)
{
	name = *name ? name : "???";
	uint32_t next = table_count(known), id = table_intern(known, name, strlen(name));
	fprintf(out, "%s=(%u)%s%s\n", key, id + 1, id == next ? " " : "", id == next ? name : "");
}

static void put_function(struct writer *writer, const struct node *node, bool called)
{
	put_name(writer->out, called ? "cob" : "ob", &writer->objects, node->module);
	put_name(writer->out, called ? "cfl" : "fl", &writer->files, node->file);
	put_name(writer->out, called ? "cfn" : "fn", &writer->names, node->name);
}

static void put_header(const struct view *view, FILE *out)
{
	const struct profile *profile = view->profile;
	bool is_time = profile_unit(profile, view->by) == UNIT_NANOSECONDS;
	scoped_free char *event = text_format("%s%s", column_word(profile, view->by), is_time ? "_us" : "");
	for (char *c = event; *c; c++)
		*c = isalnum((unsigned char)*c) ? *c : '_';
	fprintf(out,
		"# callgrind format\nversion: 1\ncreator: pidprof\ncmd: %s\ndesc: Calls: the counts are "
		"samples, not calls\n",
		profile_text(profile, profile->command));
	fprintf(out, "positions: line\nevents: %s\nsummary: %" PRId64 "\n", *event ? event : "value",
		whole_units(view, view->totals[view->by]));
}

bool write_callgrind(const struct report *report, FILE *out, struct error *err)
{
	(void)err;
	const struct view *view = report->view;
	scoped(call_table_deinit) struct call_table table;
	call_table_init(&table, view);
	scoped_edge_index callees = edge_index_of(&table.edges, table.root + 1, CALLEES);
	struct writer writer = { .out = out };
	const struct node root = { .name = (char[]){ ROOT_NAME }, .module = "", .file = "" };
	put_header(view, out);
	vec_push(&table.nodes, table.root);
	vec_each (id, &table.nodes) {
		const struct node *node = *id == table.root ? &root : &view->nodes.items[*id];
		fputc('\n', out);
		put_function(&writer, node, false);
		fprintf(out, "%u %" PRId64 "\n", node_line(node),
			node == &root ? 0 : whole_units(view, totals_self(&table.totals, *id)[view->by]));
		for (uint32_t i = callees.first[*id]; i < callees.first[*id + 1]; i++) {
			const struct edge *edge = &table.edges.items[callees.ids[i]];
			const struct node *callee = &view->nodes.items[edge->callee];
			put_function(&writer, callee, true);
			/* Readers add up the calls into a function, so a recursive call must cost nothing
			 * more. */
			fprintf(out, "calls=%" PRId64 " %u\n%u %" PRId64 "\n", MAX(edge->samples, 1),
				node_line(callee), node_line(node), whole_units(view, edge->entering));
		}
	}
	table_deinit(&writer.objects);
	table_deinit(&writer.files);
	table_deinit(&writer.names);
	return true;
}
