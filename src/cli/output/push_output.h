/* The output that --push names. */
#pragma once

#include "cli/options/options.h"
#include "push/pusher.h"
#include "push/series.h"

/* Start it zeroed. */
struct push_output {
	struct credentials credentials;
	struct push_series series;
	struct pusher *pusher; /* NULL unless it is open */
};

/* Does nothing without --push. */
must_check bool push_output_open(struct push_output *push, const struct push_options *options,
				 struct error *err);

/* Only queues the profile. */
must_check bool push_output_add(struct push_output *push, const struct profile *profile,
				const struct view_options *view, struct error *err);

/* False if there were profiles, and none reached the server. May be called twice. */
bool push_output_close(struct push_output *push);
