/* Names with as few template arguments as tell them apart. */
#pragma once

#include "profile/nodes.h"

/* Renames a view's nodes. The names depend on the whole profile, so no filter changes them. */
void nodes_shorten(node_vec *nodes, const struct function_names *names, struct table *storage);
