/* Which frames of a profile are the same node of a view. */
#pragma once

#include "profile/view.h"

struct node_index {
	struct view *view;
	uint32_t *by_frame; /* node id + 1 */
	struct table identities;
};

void node_index_init(struct node_index *index, struct view *view);
void node_index_deinit(struct node_index *index);

uint32_t node_index_frame(struct node_index *index, uint32_t frame);
uint32_t node_index_marker(struct node_index *index, const char *name);
