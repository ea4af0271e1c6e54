/* What `pidprof top` shows, as lines of text, whether for a screen or a pipe. */
#pragma once

#include "cli/top/choices.h"
#include "cli/top/figures.h"

enum line_style { LINE_PLAIN, LINE_HEADING, LINE_SELECTED };

struct page_line {
	char *text;
	enum line_style style;
};

typedef VEC(struct page_line) page_lines;

void page_lines_deinit(page_lines *lines);

/* One refresh's figures: all since the last reset, and the threads' in the last interval alone. */
struct top_page {
	struct view view, recent;
	struct totals totals;
	id_vec ranked;
};

must_check bool top_page_init(struct top_page *page, const struct top_figures *figures,
			      const struct top_choices *choices, struct error *err);
void top_page_deinit(struct top_page *page);

/* `functions` may be 0, for as many as fit. */
struct page_size {
	int height, width, functions;
};

/* Scrolls `choices` so that the selected row is among the lines. */
page_lines top_page_lines(const struct top_page *page, struct top_choices *choices, struct page_size size);

/* Selects the function that is so many rows below the selected one. */
void top_page_move(const struct top_page *page, struct top_choices *choices, int rows);
