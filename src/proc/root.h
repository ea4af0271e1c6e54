/* A target's root directory, which outlives the target. Modules under the same root share one descriptor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct root {
	int fd; /* -1 if it could not be opened */
	uint64_t mount, inode;
	_Atomic uint32_t references;
};

struct root *root_open(pid_t tid);
struct root *root_open_path(const char *path);
bool root_equal(const struct root *a, const struct root *b);
struct root *root_share(struct root *root);

/* `root` may be NULL. */
void root_release(struct root *root);
