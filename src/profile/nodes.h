/* Which frames of a profile are the same node of a view. */
#pragma once

#include "profile/function_names.h"

enum node_kind { NODE_PROGRAM, NODE_LIBRARY, NODE_PYTHON, NODE_MARKER };

struct node {
	char *name;           /* with its line if lines are told apart, and its place if it has namesakes */
	const char *function; /* without either */
	const char *full_function; /* the same, but never shortened */
	const char *module, *file; /* "" if unknown */
	const char *short_file;    /* without the directories that it shares with its namesakes */
	uint32_t start_line, line;
	enum node_kind kind;
	bool called; /* somewhere it is a real call, not inlined */
};

typedef VEC(struct node) node_vec;

/* A total order that does not depend on the order of samples. */
int node_compare(const struct node *a, const struct node *b);

/* How much of node->function is its name alone, without the file that a Python frame shows. */
size_t node_bare_length(const struct node *node);

struct node_index {
	const struct profile *profile;
	const struct function_names *names;
	node_vec *nodes;
	bool by_line;       /* each source line is a node */
	uint32_t *by_frame; /* node id + 1 */
	struct table identities;
};

void node_index_init(struct node_index *index, const struct profile *profile,
		     const struct function_names *names, node_vec *nodes, bool by_line);
void node_index_deinit(struct node_index *index);

uint32_t node_index_frame(struct node_index *index, uint32_t frame);
uint32_t node_index_marker(struct node_index *index, const char *name);
