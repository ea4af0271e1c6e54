/* Whose code an executable mapping holds, and where that image is loaded. */
#pragma once

#include "space/backend.h"
#include "space/image.h"

struct placement {
	struct image image;
	uint64_t bias;
	const struct mapping *file; /* one that maps the image's file, or the vDSO */
	struct mapping segment;     /* how the loader mapped all of the code's segment; it has no path */
	/* The mapping only lies where the loader put the code, as a copy on huge pages does. */
	bool moved;
	bool unloading; /* it has a file, whose start can no longer be read */
};

/* `code` is one of `maps`. Deinitialise `placement` in any case. */
must_check bool placement_find(struct placement *placement, struct space_backend *backend,
			       const struct maps *maps, const struct mapping *code);

static inline void placement_deinit(struct placement *placement)
{
	image_deinit(&placement->image);
}
