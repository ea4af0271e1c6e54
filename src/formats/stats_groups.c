#include "formats/stats_groups.h"

#include "base/text.h"
#include "formats/summary.h"
#include "profile/columns.h"

static int compare_threads(const void *left, const void *right, void *by)
{
	const struct view_thread *a = left, *b = right;
	int order = COMPARE(llabs(b->values[*(int *)by]), llabs(a->values[*(int *)by]));
	if (!order)
		order = a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->tid, b->tid);
	if (!order)
		order = strcmp(a->name, b->name);
	return order ? order : strcmp(a->process, b->process);
}

static struct short_text id_text(int64_t id)
{
	return id ? quantity_text(id, UNIT_COUNT) : (struct short_text){ "several" };
}

void sheet_write_threads(const struct sheet *sheet)
{
	const struct view *view = sheet->view;
	size_t count = view->threads.count;
	int wall = view->difference ? NO_COLUMN : profile_find_column(view->profile, COLUMN_WALL),
	    by = view->by;
	if (!count || (count == 1 && !view->threads.items[0].tid))
		return;
	scoped_free struct view_thread *threads = allocate(count, sizeof *threads);
	qsort_r(memcpy(threads, view->threads.items, count * sizeof *threads), count, sizeof *threads,
		compare_threads, &by);
	fputs("\nThreads.\n\n", sheet->out);
	for (int i = 0; i < sheet->shown_count; i++)
		fprintf(sheet->out, "%16s  ", column_word(view->profile, sheet->shown[i]));
	fprintf(sheet->out, "%s%7s  %7s  name\n", wall == NO_COLUMN ? "" : "running  wants CPU  ", "pid",
		"tid");
	for (const struct view_thread *thread = threads; thread < threads + count; thread++) {
		for (int i = 0; i < sheet->shown_count; i++)
			sheet_write_figure(sheet, sheet->shown[i], thread->values[sheet->shown[i]]);
		if (wall != NO_COLUMN)
			fprintf(sheet->out, "%7s  %9s  ",
				percent_text(thread->running, thread->values[wall]).text,
				percent_text(thread->queued, thread->values[wall]).text);
		fprintf(sheet->out, "%7s  %7s  %s\n", id_text(thread->pid).text, id_text(thread->tid).text,
			*thread->name ? thread->name : thread->process);
	}
}

struct group {
	const char *name;
	const int64_t *values;
};

static int compare_groups(const void *left, const void *right, void *by)
{
	const struct group *a = left, *b = right;
	int order = COMPARE(llabs(b->values[*(int *)by]), llabs(a->values[*(int *)by]));
	return order ? order : strcmp(a->name, b->name);
}

static void write_group(const struct sheet *sheet, struct group group)
{
	for (int i = 0; i < sheet->shown_count; i++)
		sheet_write_figure(sheet, sheet->shown[i], group.values[sheet->shown[i]]);
	fprintf(sheet->out, "%s\n", group.name);
}

/* `sums` maps a name to a value for each column. False if none has any of the view's, and nothing is written.
 */
static bool write_groups(const struct sheet *sheet, const struct table *sums, const char *title,
			 const char *heading, size_t limit)
{
	const struct profile *profile = sheet->view->profile;
	int by = sheet->view->by;
	scoped_vec VEC(struct group) groups = { 0 };
	for (uint32_t id = 0; id < table_count(sums); id++)
		if (((const int64_t *)table_value(sums, id))[by])
			vec_push(&groups, (struct group){ table_key(sums, id), table_value(sums, id) });
	if (!groups.count)
		return false;
	qsort_r(groups.items, groups.count, sizeof *groups.items, compare_groups, &by);
	fprintf(sheet->out, "\n%s by %s.\n\n", title, column_title(profile, by));
	for (int i = 0; i < sheet->shown_count; i++)
		fprintf(sheet->out, "%16s  ", column_word(profile, sheet->shown[i]));
	fprintf(sheet->out, "%s\n", heading);
	size_t shown = limit ? MIN(limit, groups.count) : groups.count;
	int64_t rest[COLUMN_LIMIT] = { 0 };
	for (size_t i = 0; i < groups.count; i++)
		if (i < shown)
			write_group(sheet, groups.items[i]);
		else
			values_add(rest, groups.items[i].values, profile->column_count);
	scoped_free char *more = text_format("... %zu more", groups.count - shown);
	if (shown < groups.count)
		write_group(sheet, (struct group){ more, rest });
	return true;
}

void sheet_write_types(const struct sheet *sheet, size_t limit)
{
	const struct view *view = sheet->view;
	scoped_table types = TABLE_OF(int64_t[COLUMN_LIMIT]);
	view_sum_by_label(view, LABEL_TYPE, &types);
	int64_t rest[COLUMN_LIMIT];
	memcpy(rest, view->totals, sizeof rest);
	for (uint32_t id = 0; id < table_count(&types); id++)
		for (int column = 0; column < view->profile->column_count; column++)
			rest[column] -= ((const int64_t *)table_value(&types, id))[column];
	if (write_groups(sheet, &types, "C++ types", "type", limit) && rest[view->by])
		write_group(sheet, (struct group){ "[no vtable]", rest });
}

/* A heap is a process's, so that is what to compare, more than its threads. */
void sheet_write_heaps(const struct sheet *sheet, size_t limit)
{
	const struct view *view = sheet->view;
	if (profile_find_column(view->profile, COLUMN_ALLOCATED) == NO_COLUMN)
		return;
	scoped_table processes = TABLE_OF(int64_t[COLUMN_LIMIT]);
	vec_each (thread, &view->threads) {
		scoped_free char *name = text_format("%7s  %s", id_text(thread->pid).text, thread->process);
		values_add(table_put(&processes, name, strlen(name), NULL), thread->values,
			   view->profile->column_count);
	}
	if (table_count(&processes) > 1 && !view->difference)
		write_groups(sheet, &processes, "Processes", "    pid  name", limit);
}

static int compare_states(const void *left, const void *right)
{
	const struct view_state *a = left, *b = right;
	int order = COMPARE(llabs(b->wall), llabs(a->wall));
	if (!order)
		order = strcmp(a->state, b->state);
	if (!order)
		order = strcmp(a->wait, b->wait);
	return order ? order : strcmp(a->gil, b->gil);
}

void sheet_write_states(const struct sheet *sheet)
{
	const struct view *view = sheet->view;
	int wall = profile_find_column(view->profile, COLUMN_WALL);
	scoped_vec VEC(struct view_state) states = { 0 };
	vec_each (state, &view->states)
		if (state->wall && *state->state)
			vec_push(&states, *state);
	vec_sort(&states, compare_states);
	if (states.count)
		fputs("\nWall time by state.\n\n", sheet->out);
	vec_each (state, &states) {
		sheet_write_figure(sheet, wall, state->wall);
		scoped_free char *text = view_state_text(state);
		fprintf(sheet->out, "%s\n", text);
	}
}
