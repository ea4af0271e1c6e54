/* What `pidprof top` has sampled: all since the last reset, and the last interval alone. */
#pragma once

#include "cli/capture.h"

struct top_figures {
	struct profile all, recent;
	struct profile open;  /* the part of `all` that is newer than `recent` */
	struct profile fresh; /* named, but not yet in the others */
};

void top_figures_init(struct top_figures *figures);
void top_figures_deinit(struct top_figures *figures);

/* Adds the samples since the last call. */
must_check bool top_figures_gather(struct top_figures *figures, struct capture *capture, struct error *err);

/* An interval under `least_ns` would give noisy figures, so it only lengthens the one before. */
must_check bool top_figures_close_interval(struct top_figures *figures, int64_t least_ns, struct error *err);
