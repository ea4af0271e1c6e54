#include "profile/terminal_view.h"

#include "profile/short_names.h"

void terminal_view_init(struct terminal_view *terminal, const struct view *view)
{
	*terminal = (struct terminal_view){ .view = *view };
	node_vec *nodes = &terminal->view.nodes;
	*nodes = (node_vec){ 0 };
	vec_each (node, &view->nodes) {
		vec_push(nodes, *node);
		vec_last(nodes).name = text_copy(node->name);
	}
	/* A type's arguments are often all that it says, as with the blocks of make_shared. */
	if (view->options->names == NAMES_BY_OUTPUT && !profile_lists_types(view->profile))
		nodes_shorten(nodes, &view->names, &terminal->texts);
}

void terminal_view_deinit(struct terminal_view *terminal)
{
	vec_each (node, &terminal->view.nodes)
		free(node->name);
	vec_deinit(&terminal->view.nodes);
	table_deinit(&terminal->texts);
}
