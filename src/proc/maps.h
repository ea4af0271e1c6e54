/* /proc/PID/maps. */
#pragma once

#include "base/vec.h"

#include <sys/types.h>

/* The memory that pidprof heap adds to a process, which outlasts the capture. */
#define STUB_FILE_PATH "/memfd:pidprof (deleted)"

struct mapping {
	uint64_t start, end, offset, device, inode;
	char permissions[5];
	const char *path; /* "" if anonymous; may end in " (deleted)" */
};

/* In order of address. */
struct maps {
	VEC(struct mapping) mappings;
	char *text;
};

/* Fails for a thread that is gone, or has no memory any more. */
must_check bool maps_read(struct maps *maps, pid_t tid);
void maps_deinit(struct maps *maps);
#define scoped_maps scoped(maps_deinit) struct maps

/* The mapping's path points into `line`, which has no newline. */
must_check bool mapping_parse(struct mapping *mapping, char *line);

static inline bool mapping_executable(const struct mapping *mapping)
{
	return mapping->permissions[2] == 'x';
}
