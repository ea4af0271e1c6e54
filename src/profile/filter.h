/* Which samples of a profile the user wants. */
#pragma once

#include "profile/function_names.h"
#include "profile/pattern.h"

struct filter {
	struct pattern focus, ignore, thread;
	const char *component;
	int64_t tid; /* or 0 */
};

void filter_deinit(struct filter *filter);
bool filter_is_empty(const struct filter *filter);

/* Gives a flag for each sample, to be freed; NULL if the filter is empty, or a pattern is too costly. */
must_check bool filter_apply(const struct filter *filter, const struct profile *profile,
			     const struct function_names *names, bool **kept, struct error *err);
