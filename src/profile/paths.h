/* Comparing paths by their last components. Nothing here looks at a file system. */
#pragma once

#include <stddef.h>

/* Paths come from the target or from a file, so the work on each is bounded. */
enum { PATH_DEPTH_LIMIT = 32 };

/* The last `depth` components, or all of a shorter path. */
const char *path_tail(const char *path, int depth);

/* How many last components tell two paths apart. */
int path_telling_depth(const char *a, const char *b);

/* The length of the directory that the first `length` bytes name something in, with its last slash. */
size_t path_directory_length(const char *path, size_t length);

/* To be freed: with no "." and no repeated slash, and with ".." only at the start. */
char *path_normalized(const char *path);
