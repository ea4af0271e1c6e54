/* A profile as the user asked to see it: addresses gone, one node for each row of a table. */
#pragma once

#include "profile/filter.h"
#include "profile/mixed.h"
#include "profile/nodes.h"

enum name_length { NAMES_BY_OUTPUT, NAMES_SHORT, NAMES_FULL };

struct view_options {
	const char *by; /* NULL for the profile's own choice */
	bool threads, lines;
	enum frame_mode frames;
	enum name_length names;
	struct filter filter;
};

struct view_thread {
	int64_t pid, tid;
	const char *process, *name;
	int64_t values[COLUMN_LIMIT];
	int64_t running, queued; /* wall time */
	uint32_t main_state;     /* the one that it was sampled in most */
	int64_t main_state_samples;
};

struct view_state {
	const char *state, *wait, *gil;
	int64_t wall;
};

struct view {
	const struct profile *profile;
	int by;
	bool idle;       /* so `by` became wall time */
	bool difference; /* then each row's values are followed by the base's */
	const struct view_options *options;
	bool *kept;   /* by sample; NULL for all */
	bool *hidden; /* by frame; NULL for none */
	struct frame_roles roles;
	struct table short_names;
	uint32_t *row_of_sample;  /* NO_ID for one that is not kept */
	int64_t unfiltered_total; /* in the view's column */
	struct function_names names;
	node_vec nodes;
	VEC(struct view_thread) threads;
	VEC(struct view_state) states;
	struct table rows; /* a thread, then node ids, outermost first -> an int64_t for each column */
	int64_t totals[COLUMN_LIMIT];
	int64_t whole[COLUMN_LIMIT]; /* what shares are shares of */
	int64_t truncated_samples;
};

struct row {
	uint32_t thread;
	struct id_list nodes; /* never empty */
	const int64_t *values;
};

/* The view refers to the profile and the options, which must outlive it. Deinitialise it even after a
 * failure. */
must_check bool view_init(struct view *view, const struct profile *profile,
			  const struct view_options *options, struct error *err);
void view_deinit(struct view *view);
#define scoped_view scoped(view_deinit) struct view

/* Initialises a profile with only the samples and frames that the view shows. */
void view_to_profile(const struct view *view, struct profile *profile);

/* Where its function starts, unless lines are told apart. */
static inline uint32_t node_line(const struct node *node)
{
	return node->line ? node->line : node->start_line;
}

/* Fills a table from each text of a label to the sums of the samples that the view keeps. */
void view_sum_by_label(const struct view *view, const char *key, struct table *sums);

/* Both to be freed. */
char *view_state_text(const struct view_state *state);
char *view_thread_title(const struct view_thread *thread);

static inline uint32_t view_row_count(const struct view *view)
{
	return table_count(&view->rows);
}

static inline struct row view_row(const struct view *view, uint32_t id)
{
	struct id_list key = id_list_at(&view->rows, id);
	return (struct row){ key.items[0], { key.items + 1, key.count - 1 }, table_value(&view->rows, id) };
}

static inline struct short_text view_quantity(const struct view *view, int column, int64_t value)
{
	return quantity_text(value, profile_unit(view->profile, column));
}

static inline struct short_text view_share(const struct view *view, int column, int64_t value)
{
	return percent_text(value, view->whole[column]);
}
