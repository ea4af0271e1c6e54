#include "cli/top/choices.h"

#include "base/text.h"
#include "profile/columns.h"

void top_choices_deinit(struct top_choices *choices)
{
	top_choose_function(choices, NULL);
	vec_deinit(&choices->tids);
}

void top_choose_function(struct top_choices *choices, const struct node *node)
{
	struct node *function = &choices->function;
	free(function->name);
	free((void *)function->module);
	free((void *)function->file);
	*function = (struct node){ 0 };
	if (node)
		*function = (struct node){ .name = text_copy(node->full_function),
					   .module = text_copy(node->module),
					   .file = text_copy(node->file),
					   .start_line = node->start_line,
					   .line = node->line };
	else
		choices->selected = 0;
}

/* Not by the name shown, which gains a place when a namesake turns up. */
bool top_is_chosen(const struct top_choices *choices, const struct node *node)
{
	const struct node *chosen = &choices->function;
	return text_equal(chosen->name, node->full_function) && text_equal(chosen->module, node->module) &&
	       text_equal(chosen->file, node->file) && chosen->start_line == node->start_line &&
	       chosen->line == node->line;
}

static int compare_activity(const void *left, const void *right, void *cpu)
{
	const struct view_thread *a = left, *b = right;
	int order = COMPARE(b->values[*(int *)cpu], a->values[*(int *)cpu]);
	return order ? order : COMPARE(a->tid, b->tid);
}

void threads_by_activity(const struct view *view, view_thread_vec *threads)
{
	vec_each (thread, &view->threads)
		vec_push(threads, *thread);
	if (threads->count)
		qsort_r(threads->items, threads->count, sizeof *threads->items, compare_activity,
			&(int){ view->by });
}

/* Fixed for a whole walk, or threads that overtake each other would be skipped. */
static void order_threads(struct top_choices *choices, const struct profile *profile)
{
	static const struct view_options every_thread = { .by = COLUMN_CPU };
	scoped_vec view_thread_vec threads = { 0 };
	scoped_view view;
	if (view_init(&view, profile, &every_thread, &(struct error){ 0 }))
		threads_by_activity(&view, &threads);
	/* A thread that was renamed has two rows. */
	scoped_table listed = { 0 };
	choices->tids.count = 0;
	vec_push(&choices->tids, 0);
	vec_each (thread, &threads)
		if (thread->tid &&
		    table_intern(&listed, &thread->tid, sizeof thread->tid) == choices->tids.count - 1)
			vec_push(&choices->tids, thread->tid);
}

void top_choose_thread(struct top_choices *choices, const struct profile *profile, bool backwards)
{
	int64_t *tid = &choices->view.filter.tid;
	if (!*tid)
		order_threads(choices, profile);
	size_t at = 0, count = choices->tids.count;
	while (choices->tids.items[at] != *tid)
		at++;
	*tid = choices->tids.items[(at + (backwards ? count - 1 : 1)) % count];
}

void top_choose_clock(struct top_choices *choices, const struct view *shown)
{
	const char *now = column_word(shown->profile, shown->by);
	choices->view.by = text_equal(now, COLUMN_CPU)                                          ? COLUMN_WALL
			   : text_equal(now, COLUMN_WALL) && profile_has_python(shown->profile) ? COLUMN_GIL
												: COLUMN_CPU;
}
