#include "cli/top_page.h"

#include "base/text.h"
#include "profile/columns.h"

#include <inttypes.h>

enum { WIDE = 70, THREAD_SHARE_OF_HEIGHT = 5, BAR_WIDTH = 10 };

static void add(page_lines *lines, enum line_style style, char *text)
{
	vec_push(lines, (struct page_line){ text, style });
}

void page_lines_deinit(page_lines *lines)
{
	vec_each (line, lines)
		free(line->text);
	vec_deinit(lines);
}

bool top_page_init(struct top_page *page, const struct profile *all, const struct profile *recent,
		   const struct top_choices *choices, struct error *err)
{
	static const struct view_options every_thread = { .by = COLUMN_CPU };
	*page = (struct top_page){ 0 };
	if (!view_init(&page->view, all, &choices->view, err) ||
	    !view_init(&page->recent, recent, &every_thread, err))
		return false;
	totals_init(&page->totals, &page->view);
	totals_rank(&page->totals, choices->order, &page->ranked);
	totals_drop_weightless(&page->totals, &page->ranked);
	return true;
}

void top_page_deinit(struct top_page *page)
{
	totals_deinit(&page->totals);
	view_deinit(&page->view);
	view_deinit(&page->recent);
	vec_deinit(&page->ranked);
}

char *top_page_key(const struct top_page *page, size_t row)
{
	if (row >= page->ranked.count)
		return NULL;
	const struct node *node = &page->view.nodes.items[page->ranked.items[row]];
	return text_format("%s\n%s\n%s\n%" PRIu32, node->name, node->module, node->file, node->start_line);
}

int64_t top_page_next_thread(const struct top_page *page, int64_t tid, bool backwards)
{
	int64_t next = 0;
	vec_each (thread, &page->recent.threads)
		if (backwards ? thread->tid > next && (!tid || thread->tid < tid)
			      : thread->tid > tid && (!next || thread->tid < next))
			next = thread->tid;
	return next;
}

static void add_header(const struct top_page *page, const struct top_choices *choices, page_lines *lines)
{
	const struct view *view = &page->view, *recent = &page->recent;
	const struct profile *profile = view->profile;
	int64_t tid = choices->view.filter.tid;
	scoped_free char *whose = tid ? text_format("thread %" PRId64, tid) : text_copy("all threads");
	add(lines, LINE_PLAIN, text_copy(profile_text(profile, profile->command)));
	add(lines, LINE_PLAIN,
	    text_format("CPU %s now; %s of %s over %s, %" PRId64 " samples",
			percent_text(recent->totals[recent->by], recent->profile->facts.duration_ns).text,
			column_title(profile, view->by), whose,
			quantity_text(profile->facts.duration_ns, UNIT_NANOSECONDS).text,
			view->totals[profile_find_column(profile, COLUMN_SAMPLES)]));
}

struct thread_order {
	int64_t chosen;
	int cpu;
};

static int compare_threads(const void *left, const void *right, void *argument)
{
	const struct thread_order *order = argument;
	const struct view_thread *a = left, *b = right;
	if (order->chosen && (a->tid == order->chosen) != (b->tid == order->chosen))
		return a->tid == order->chosen ? -1 : 1;
	int by_cpu = COMPARE(b->values[order->cpu], a->values[order->cpu]);
	return by_cpu ? by_cpu : COMPARE(a->tid, b->tid);
}

/* A thread is described by the state that it spent most of the interval in. */
static void add_threads(const struct top_page *page, int64_t chosen, size_t room, page_lines *lines)
{
	const struct view *recent = &page->recent;
	size_t count = recent->threads.count;
	if (!room || !count)
		return;
	scoped_free struct view_thread *threads =
		memcpy(allocate(count, sizeof *threads), recent->threads.items, count * sizeof *threads);
	qsort_r(threads, count, sizeof *threads, compare_threads,
		&(struct thread_order){ chosen, recent->by });
	add(lines, LINE_HEADING,
	    text_format("%7s %7s  thread (%zu of %zu)", "cpu", "tid", MIN(room, count), count));
	for (const struct view_thread *thread = threads; thread < threads + MIN(room, count); thread++) {
		scoped_free char *state = view_state_text(&recent->states.items[thread->main_state]);
		add(lines, LINE_PLAIN,
		    text_format(
			    "%7s %7" PRId64 " %c%-16s %s",
			    percent_text(thread->values[recent->by], recent->profile->facts.duration_ns).text,
			    thread->tid, chosen && thread->tid == chosen ? '>' : ' ', thread->name, state));
	}
}

static char *function_line(const struct top_page *page, uint32_t id, int width)
{
	const struct view *view = &page->view;
	const struct node *node = &view->nodes.items[id];
	int64_t self = totals_self(&page->totals, id)[view->by], whole = MAX(view->whole[view->by], 1);
	scoped_free char *bar =
		text_format("%-*.*s ", BAR_WIDTH,
			    (int)((double)BAR_WIDTH * (double)self / (double)whole + 0.5), "##########");
	return text_format("%7s %7s  %s%s  %s", view_share(view, view->by, self).text,
			   view_share(view, view->by, totals_cumulative(&page->totals, id)[view->by]).text,
			   width < WIDE ? "" : bar, node->name, width < WIDE ? "" : node->module);
}

static char *function_heading(enum order order, int width)
{
	return text_format("%7s %7s  %*sfunction", order == ORDER_SELF ? "*self" : "self",
			   order == ORDER_SELF ? "cumul." : "*cumul.", width < WIDE ? 0 : BAR_WIDTH + 1, "");
}

static void add_functions(const struct top_page *page, struct top_choices *choices, int height, int width,
			  page_lines *lines)
{
	add(lines, LINE_HEADING, function_heading(choices->order, width));
	int room = MAX(height - (int)lines->count, 1), count = (int)page->ranked.count;
	choices->selected = MAX(MIN(choices->selected, count - 1), 0);
	choices->first_row = MAX(MIN(choices->first_row, choices->selected), choices->selected - room + 1);
	for (int row = choices->first_row; row < MIN(count, choices->first_row + room); row++)
		add(lines, choices->interactive && row == choices->selected ? LINE_SELECTED : LINE_PLAIN,
		    function_line(page, page->ranked.items[row], width));
}

static void add_calls(const struct top_page *page, const char *key, int height, int width, page_lines *lines)
{
	const struct view *view = &page->view;
	uint32_t id = NO_ID;
	for (size_t row = 0; id == NO_ID && row < page->ranked.count; row++) {
		scoped_free char *other = top_page_key(page, row);
		if (text_equal(other, key))
			id = page->ranked.items[row];
	}
	add(lines, LINE_HEADING, function_heading(ORDER_SELF, width));
	add(lines, LINE_PLAIN,
	    id == NO_ID ? text_format("%.*s has no samples here", (int)strcspn(key, "\n"), key)
			: function_line(page, id, width));
	scoped_vec edge_vec edges = { 0 };
	edges_collect(&edges, view, NULL);
	for (enum direction direction = CALLERS; direction <= CALLEES; direction++) {
		add(lines, LINE_HEADING,
		    text_format("%15s  %s", "cumul.", direction == CALLERS ? "callers" : "callees"));
		size_t limit = lines->count +
			       (size_t)MAX(height - (int)lines->count, 0) / (direction == CALLERS ? 2 : 1);
		vec_each (edge, &edges)
			if ((direction == CALLERS ? edge->callee : edge->caller) == id &&
			    lines->count < limit)
				add(lines, LINE_PLAIN,
				    text_format(
					    "%15s  %s", view_share(view, view->by, edge->weight).text,
					    view->nodes
						    .items[direction == CALLERS ? edge->caller : edge->callee]
						    .name));
	}
}

page_lines top_page_lines(const struct top_page *page, struct top_choices *choices, int height, int width)
{
	page_lines lines = { 0 };
	add_header(page, choices, &lines);
	add_threads(page, choices->view.filter.tid, (size_t)MAX(height, 0) / THREAD_SHARE_OF_HEIGHT, &lines);
	if (choices->opened)
		add_calls(page, choices->opened, height, width, &lines);
	else
		add_functions(page, choices, height, width, &lines);
	return lines;
}
