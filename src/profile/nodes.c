#include "profile/nodes.h"

#include "base/text.h"
#include "profile/mixed.h"

void node_index_init(struct node_index *index, const struct profile *profile,
		     const struct function_names *names, node_vec *nodes, bool by_line)
{
	*index = (struct node_index){ profile, names, nodes, by_line,
				      .by_frame = allocate(table_count(&profile->frames), sizeof(uint32_t)) };
}

void node_index_deinit(struct node_index *index)
{
	free(index->by_frame);
	table_deinit(&index->identities);
}

/* `function` is NULL for a marker. */
static uint32_t intern(struct node_index *index, struct node node, const struct named_function *function)
{
	scoped_free char *identity =
		function ? text_format("%td:%u", function - index->names->functions.items, node.line)
			 : text_format(":%s", node.function);
	uint32_t id = table_intern(&index->identities, identity, strlen(identity));
	if (id == index->nodes->count) {
		node.name = !function   ? text_copy(node.function)
			    : node.line ? function_name_at_line(function, node.line)
					: text_copy(function->name);
		if (!function)
			node.function = node.name;
		node.full_function = node.function;
		vec_push(index->nodes, node);
	}
	index->nodes->items[id].called |= node.called;
	return id;
}

static enum node_kind kind_of(const struct profile *profile, const struct frame *frame, const char *path)
{
	if (frame->mapping == NO_MAPPING)
		return profile_text(profile, profile_function(profile, frame->function)->name)[0] == '['
			       ? NODE_MARKER
			       : NODE_PROGRAM;
	if (frame_is_python(profile, frame))
		return NODE_PYTHON;
	if (text_equal(path, MAPPING_MEMORY) || text_equal(path, MAPPING_TYPES))
		return NODE_PROGRAM;
	return strstr(path_base(path), ".so") || path[0] == '[' ? NODE_LIBRARY : NODE_PROGRAM;
}

uint32_t node_index_frame(struct node_index *index, uint32_t id)
{
	if (index->by_frame[id])
		return index->by_frame[id] - 1;
	const struct profile *profile = index->profile;
	const struct frame *frame = profile_frame(profile, id);
	const struct named_function *function = &index->names->functions.items[index->names->by_frame[id]];
	const char *path = profile_text(profile, profile_mapping(profile, frame->mapping)->path);
	struct node node = {
		.function = function->plain,
		.module = function->module,
		.file = function->file,
		.short_file = function->short_file,
		.start_line = function->start_line,
		.line = index->by_line ? frame->line : 0,
		.kind = kind_of(profile, frame, path),
		.called = !frame->inlined,
	};
	bool is_marker = node.kind == NODE_MARKER && !*node.file && !node.line;
	index->by_frame[id] = intern(index, node, is_marker ? NULL : function) + 1;
	return index->by_frame[id] - 1;
}

uint32_t node_index_marker(struct node_index *index, const char *name)
{
	struct node node = { .function = name,
			     .module = "",
			     .file = "",
			     .short_file = "",
			     .kind = NODE_MARKER,
			     .called = true };
	return intern(index, node, NULL);
}

int node_compare(const struct node *a, const struct node *b)
{
	int order = strcmp(a->name, b->name);
	if (!order)
		order = strcmp(a->module, b->module);
	if (!order)
		order = strcmp(a->file, b->file);
	return order ? order : COMPARE(a->start_line, b->start_line);
}

size_t node_bare_length(const struct node *node)
{
	return node->kind == NODE_PYTHON ? python_bare_length(node->function, node->file)
					 : strlen(node->function);
}
