#include "profile/nodes.h"

#include "base/text.h"
#include "profile/mixed.h"

void node_index_init(struct node_index *index, const struct profile *profile, node_vec *nodes, bool by_line,
		     bool difference)
{
	*index = (struct node_index){ profile, nodes, by_line, difference,
				      .by_frame = allocate(table_count(&profile->frames), sizeof(uint32_t)) };
}

void node_index_deinit(struct node_index *index)
{
	free(index->by_frame);
	table_deinit(&index->identities);
}

static char *name_with_line(const struct node *node)
{
	if (!node->line)
		return text_copy(node->function);
	return text_format("%.*s (%s:%u)", (int)node_bare_length(node), node->function, path_base(node->file),
			   node->line);
}

/* Directories are left out: a header reached by two paths is one file, and hosts differ.
 * Between two builds that are compared, a function may have moved in its file too. */
static uint32_t intern(struct node_index *index, struct node node)
{
	scoped_free char *identity =
		text_format("%s\n%s\n%s\n%u\n%u", node.function, node.module, path_base(node.file),
			    index->difference ? 0 : node.start_line, node.line);
	uint32_t id = table_intern(&index->identities, identity, strlen(identity));
	if (id == index->nodes->count) {
		node.name = name_with_line(&node);
		if (node.kind == NODE_MARKER && !node.line)
			node.function = node.name;
		vec_push(index->nodes, node);
	}
	struct node *known = &index->nodes->items[id];
	known->called |= node.called;
	if (strcmp(node.file, known->file) < 0)
		known->file = node.file;
	return id;
}

static enum node_kind kind_of(const struct profile *profile, const struct frame *frame, const char *path)
{
	if (frame->mapping == NO_MAPPING)
		return profile_text(profile, profile_function(profile, frame->function)->name)[0] == '['
			       ? NODE_MARKER
			       : NODE_PROGRAM;
	if (frame_is_python(profile, frame) || text_equal(path, MAPPING_TYPES))
		return NODE_PYTHON;
	if (text_equal(path, MAPPING_MEMORY))
		return NODE_PROGRAM;
	return strstr(path_base(path), ".so") || path[0] == '[' ? NODE_LIBRARY : NODE_PROGRAM;
}

uint32_t node_index_frame(struct node_index *index, uint32_t id)
{
	if (index->by_frame[id])
		return index->by_frame[id] - 1;
	const struct profile *profile = index->profile;
	const struct frame *frame = profile_frame(profile, id);
	const struct function *function = profile_function(profile, frame->function);
	const char *path = profile_text(profile, profile_mapping(profile, frame->mapping)->path);
	struct node node = {
		.function = profile_text(profile, function->name),
		.module = frame_is_python(profile, frame) || text_equal(path, MAPPING_TYPES) ||
					  text_equal(path, MAPPING_MEMORY)
				  ? ""
				  : path_base(path),
		.file = profile_text(profile, function->file),
		.start_line = function->start_line,
		.line = index->by_line ? frame->line : 0,
		.kind = kind_of(profile, frame, path),
		.called = !frame->inlined,
	};
	index->by_frame[id] = intern(index, node) + 1;
	return index->by_frame[id] - 1;
}

uint32_t node_index_marker(struct node_index *index, const char *name)
{
	return intern(
		index,
		(struct node){
			.function = name, .module = "", .file = "", .kind = NODE_MARKER, .called = true });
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
	size_t length = strlen(node->function);
	scoped_free char *suffix = text_format(" (%s)", path_base(node->file));
	return node->kind == NODE_PYTHON && text_ends(node->function, suffix) ? length - strlen(suffix)
									      : length;
}
