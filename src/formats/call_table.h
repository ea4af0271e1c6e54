/* Functions and calls under one root, for the formats of profilers that count calls. */
#pragma once

#include "profile/totals.h"

/* These formats have no threads, and their readers lose a function that nothing calls. */
#define ROOT_NAME "all threads"

struct call_table {
	struct totals totals;
	id_vec nodes;   /* those with weight, largest first */
	uint32_t root;  /* an id past the view's nodes */
	edge_vec edges; /* the root's too */
	int64_t root_samples;
};

void call_table_init(struct call_table *table, const struct view *view);
void call_table_deinit(struct call_table *table);
