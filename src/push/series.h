/*
 * From an interval's profile to the requests that Pyroscope files as its own clients' would be.
 *
 * It names a whole request after its values, and any with wall time is "wall", so each clock goes alone. It
 * adds up what it gets, so what a profile counts since the attach goes as the interval's part. And it makes a
 * series of each set of sample labels, so only those with few values are kept.
 */
#pragma once

#include "profile/view.h"
#include "push/labels.h"
#include "push/request.h"

struct push_series {
	const struct push_labels *labels;
	const char *process; /* that names the service if the labels do not; NULL for each sample's own */
	struct table sent;   /* the totals so far, by a hash of the stack */
	int64_t end_ns;      /* of the last profile */
};

void push_series_init(struct push_series *series, const struct push_labels *labels);
void push_series_deinit(struct push_series *series);

/* Adds a request for each service and kind of value that has something to tell. */
must_check bool push_series_split(struct push_series *series, const struct profile *profile,
				  const struct view_options *options, push_request_vec *requests,
				  struct error *err);
