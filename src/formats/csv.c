/* A row for each function, for spreadsheets. */
#include "formats/format.h"
#include "profile/columns.h"

#include <inttypes.h>

/* A spreadsheet runs a cell that starts like a formula, quoted or not; an apostrophe keeps it text. */
static void put_cell(FILE *out, const char *text)
{
	char first = text[strspn(text, " ")];
	fputs(first && strchr("=+-@", first) ? "\"'" : "\"", out);
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	fputc('"', out);
}

bool write_csv(const struct report *report, FILE *out, struct error *err)
{
	(void)err;
	const struct view *view = report->view;
	const struct profile *profile = view->profile;
	fputs("name,module,file,line", out);
	for (int i = 0; i < 2 * profile->column_count; i++) {
		scoped_free char *title =
			text_format("%s_%s%s", i % 2 ? "cumulative" : "self", column_word(profile, i / 2),
				    profile_unit(profile, i / 2) == UNIT_NANOSECONDS ? "_ns" : "");
		fputc(',', out);
		put_cell(out, title);
	}
	fputs("\r\n", out);
	scoped_totals totals;
	totals_init(&totals, view);
	scoped_vec id_vec ranked = { 0 };
	totals_rank(&totals, report->options->order, &ranked);
	if (report->options->limit)
		ranked.count = MIN(ranked.count, (size_t)report->options->limit);
	vec_each (id, &ranked) {
		const struct node *node = &view->nodes.items[*id];
		const char *texts[] = { node->name, node->module, node->file };
		for (size_t i = 0; i < COUNT_OF(texts); i++) {
			put_cell(out, texts[i]);
			fputc(',', out);
		}
		fprintf(out, "%.0u", node_line(node));
		for (int column = 0; column < profile->column_count; column++)
			fprintf(out, ",%" PRId64 ",%" PRId64, totals_self(&totals, *id)[column],
				totals_cumulative(&totals, *id)[column]);
		fputs("\r\n", out);
	}
	return true;
}
