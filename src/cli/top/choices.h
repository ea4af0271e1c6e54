/* What the user of `pidprof top` has chosen to see. */
#pragma once

#include "profile/totals.h"

struct top_choices {
	struct view_options view;
	enum order order;
	int selected, first_row;
	struct node function; /* which the selection follows as the ranks change; no name until it is moved */
	bool opened;          /* its callers and callees are shown */
	VEC(int64_t) tids;    /* in the order that the threads are walked in */
	bool interactive;
};

void top_choices_deinit(struct top_choices *choices);

/* Copies what identifies the node. NULL goes back to whichever function is first. */
void top_choose_function(struct top_choices *choices, const struct node *node);
bool top_is_chosen(const struct top_choices *choices, const struct node *node);

/* Walks from all threads through each, busiest first, and back to all. */
void top_choose_thread(struct top_choices *choices, const struct profile *profile, bool backwards);

void top_choose_clock(struct top_choices *choices, const struct view *shown);

/* Fills `threads` with those of a view by CPU time, busiest first. */
typedef VEC(struct view_thread) view_thread_vec;
void threads_by_activity(const struct view *view, view_thread_vec *threads);
