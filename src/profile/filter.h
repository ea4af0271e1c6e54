/* Which samples and frames of a profile the user wants. */
#pragma once

#include "base/pattern.h"
#include "profile/function_names.h"

struct filter {
	struct pattern focus, ignore, thread;
	struct pattern hide, show; /* of frames */
	const char *component;
	int64_t tid; /* or 0 */
};

void filter_deinit(struct filter *filter);
bool filter_is_empty(const struct filter *filter);

/* Gives a flag for each sample, to be freed; NULL if the filter keeps them all, or a pattern is too costly.
 */
must_check bool filter_apply(const struct filter *filter, const struct profile *profile,
			     const struct function_names *names, bool **kept, struct error *err);

/* Gives a flag for each frame, to be freed even after a failure; NULL without --hide and --show. */
must_check bool filter_hide(const struct filter *filter, const struct profile *profile,
			    const struct function_names *names, bool **hidden, struct error *err);

/* To be freed: a sentence on --hide and --show. */
char *filter_hiding_text(const struct filter *filter);
