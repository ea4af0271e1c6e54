#include "formats/stats_sheet.h"

#include "profile/columns.h"

enum { SUMMARY_NAME_LIMIT = 100 };

void sheet_init(struct sheet *sheet, const struct report *report, FILE *out, int limit)
{
	const struct view *view = report->view;
	*sheet = (struct sheet){ .view = view,
				 .out = out,
				 .name_limit =
					 view->options->names == NAMES_FULL ? SIZE_MAX : SUMMARY_NAME_LIMIT,
				 .shown = { view->by, column_companion(view->profile, view->by) } };
	sheet->shown_count = sheet->shown[1] == NO_COLUMN ? 1 : 2;
	sheet->samples = profile_find_column(view->profile, COLUMN_SAMPLES);
	totals_init(&sheet->totals, view);
	totals_rank(&sheet->totals, report->options->order, &sheet->ranked);
	sheet->rows = limit ? MIN((size_t)limit, sheet->ranked.count) : sheet->ranked.count;
}

void sheet_deinit(struct sheet *sheet)
{
	totals_deinit(&sheet->totals);
	vec_deinit(&sheet->ranked);
	free(sheet->folded);
}

void sheet_write_figure(const struct sheet *sheet, int column, int64_t value)
{
	if (value)
		fprintf(sheet->out, "%9s %6s  ", view_quantity(sheet->view, column, value).text,
			view_share(sheet->view, column, value).text);
	else
		fprintf(sheet->out, "%9s %6s  ", ".", "");
}
