/*
 * A core file's mappings, joined from its segments and its list of files. The kernel writes a segment for
 * each mapping. gcore writes none for those that it leaves out, and so loses their permissions.
 */
#pragma once

#include "space/core_process.h"
#include "space/image.h"

enum { CORE_IMAGE_LIMIT = 4096, NO_IMAGE = -1 };

/* A program or library whose first page the core has. */
struct core_image {
	struct image image;
	const char *path;
	uint64_t start;
	bool has_code; /* it was loaded, and not just mapped to be read */
};

struct core_mapping {
	struct mapping mapping; /* '?' is a permission that is not known; the inode only tells files apart */
	uint64_t dumped;        /* bytes that were written to the core */
	int image;              /* that it is part of, or NO_IMAGE */
	bool is_constant;       /* a part of that which neither the loader nor the program writes to */
};

struct core_maps {
	VEC(struct core_mapping) mappings; /* in order of address, with no overlap */
	VEC(struct core_image) images;
	bool over_limit; /* some programs or libraries were left out */
};

/* Its paths point into `process`. */
void core_maps_init(struct core_maps *maps, const struct core_file *file, const struct core_process *process);
void core_maps_deinit(struct core_maps *maps);
