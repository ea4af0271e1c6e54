/* What the tables of the statistics share: the ranked functions, and the columns that are shown. */
#pragma once

#include "formats/format.h"
#include "profile/totals.h"

enum { SHOWN_LIMIT = 2 };

struct sheet {
	const struct view *view;
	FILE *out;
	struct totals totals;
	id_vec ranked;
	size_t rows;
	int shown[SHOWN_LIMIT], shown_count;
	int samples;       /* the column, if it is shown on its own */
	size_t *folded;    /* by row: how many after it share one line; NULL for none */
	size_t name_limit; /* in characters, outside the full table */
};

/* `limit` is of rows; 0 for all. */
void sheet_init(struct sheet *sheet, const struct report *report, FILE *out, int limit);
void sheet_deinit(struct sheet *sheet);

/* The value and its share. */
void sheet_write_figure(const struct sheet *sheet, int column, int64_t value);
