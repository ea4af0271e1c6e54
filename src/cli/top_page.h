/* What `pidprof top` shows, as lines of text, whether for a screen or a pipe. */
#pragma once

#include "profile/totals.h"

enum line_style { LINE_PLAIN, LINE_HEADING, LINE_SELECTED };

struct page_line {
	char *text;
	enum line_style style;
};

typedef VEC(struct page_line) page_lines;

void page_lines_deinit(page_lines *lines);

/* The user's choices. */
struct top_choices {
	struct view_options view;
	enum order order;
	int selected, first_row;
	char *opened; /* the key of the function whose callers and callees are shown, or NULL */
	bool interactive;
};

/* One refresh's figures: all since the last reset, and the threads' in the last interval alone. */
struct top_page {
	struct view view, recent;
	struct totals totals;
	id_vec ranked;
};

must_check bool top_page_init(struct top_page *page, const struct profile *all, const struct profile *recent,
			      const struct top_choices *choices, struct error *err);
void top_page_deinit(struct top_page *page);

/* Scrolls `choices` so that the selected row is among the lines. */
page_lines top_page_lines(const struct top_page *page, struct top_choices *choices, int height, int width);

/* What names the function in a row, however the ranks change. To be freed; NULL if there is no such row. */
char *top_page_key(const struct top_page *page, size_t row);

/* The thread after (or before) the chosen one, by id; 0 for all. */
int64_t top_page_next_thread(const struct top_page *page, int64_t tid, bool backwards);
