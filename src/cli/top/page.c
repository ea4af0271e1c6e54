#include "cli/top/page.h"

#include "base/text.h"
#include "profile/columns.h"

#include <inttypes.h>
#include <time.h>

enum { WIDE = 70, THREAD_SHARE_OF_HEIGHT = 5, LEAST_HEIGHT_WITH_EXTRAS = 10, BAR_WIDTH = 10 };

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

bool top_page_init(struct top_page *page, const struct top_figures *figures,
		   const struct top_choices *choices, struct error *err)
{
	static const struct view_options every_thread = { .by = COLUMN_CPU };
	*page = (struct top_page){ 0 };
	if (!view_init(&page->view, &figures->all, &choices->view, err) ||
	    !view_init(&page->recent, &figures->recent, &every_thread, err))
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

void top_page_move(const struct top_page *page, struct top_choices *choices, int rows)
{
	if (!page->ranked.count)
		return;
	choices->selected = MAX(MIN(choices->selected + rows, (int)page->ranked.count - 1), 0);
	top_choose_function(choices, &page->view.nodes.items[page->ranked.items[choices->selected]]);
}

/* -1 if the chosen function has no samples in this view. */
static int chosen_row(const struct top_page *page, const struct top_choices *choices)
{
	for (size_t row = 0; choices->function.name && row < page->ranked.count; row++)
		if (top_is_chosen(choices, &page->view.nodes.items[page->ranked.items[row]]))
			return (int)row;
	return -1;
}

static void add_header(const struct top_page *page, const struct top_choices *choices, page_lines *lines)
{
	const struct view *view = &page->view, *recent = &page->recent;
	const struct profile *profile = view->profile;
	int64_t tid = choices->view.filter.tid;
	scoped_free char *whose = tid ? text_format("thread %" PRId64, tid) : text_copy("all threads");
	char when[48] = "";
	if (!choices->interactive)
		strftime(when, sizeof when, "; at %F %T UTC",
			 gmtime_r(&(time_t){ time(NULL) }, &(struct tm){ 0 }));
	add(lines, LINE_PLAIN, text_copy(profile_text(profile, profile->command)));
	add(lines, LINE_PLAIN,
	    text_format("CPU %s now; %s of %s over %s, %" PRId64 " samples%s",
			percent_text(recent->totals[recent->by], recent->profile->facts.duration_ns).text,
			column_title(profile, view->by), whose,
			quantity_text(profile->facts.duration_ns, UNIT_NANOSECONDS).text,
			view->totals[profile_find_column(profile, COLUMN_SAMPLES)], when));
}

static void add_notes(const struct profile *profile, page_lines *lines)
{
	if (profile->engine)
		add(lines, LINE_PLAIN, text_format("Engine: %s", profile_text(profile, profile->engine)));
	vec_each (note, &profile->notes)
		add(lines, LINE_PLAIN, text_format("Note: %s", profile_text(profile, *note)));
}

/* A thread is described by the state that it spent most of the interval in. */
static char *thread_line(const struct view *recent, const struct view_thread *thread, bool chosen)
{
	scoped_free char *state = view_state_text(&recent->states.items[thread->main_state]);
	return text_format("%7s %7" PRId64 " %c%-16s %s",
			   percent_text(thread->values[recent->by], recent->profile->facts.duration_ns).text,
			   thread->tid, chosen ? '>' : ' ', thread->name, state);
}

static void add_threads(const struct view *recent, int64_t chosen, size_t room, page_lines *lines)
{
	scoped_vec view_thread_vec threads = { 0 };
	threads_by_activity(recent, &threads);
	size_t shown = MIN(room, threads.count);
	if (!shown)
		return;
	add(lines, LINE_HEADING,
	    text_format("%7s %7s  thread (%zu of %zu)", "cpu", "tid", shown, threads.count));
	/* The chosen thread takes the last line if it has earned none. */
	for (size_t i = shown; chosen && i < threads.count; i++)
		if (threads.items[i].tid == chosen)
			threads.items[shown - 1] = threads.items[i];
	for (size_t i = 0; i < shown; i++)
		add(lines, LINE_PLAIN,
		    thread_line(recent, &threads.items[i], chosen && threads.items[i].tid == chosen));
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

static void add_functions(const struct top_page *page, struct top_choices *choices, struct page_size size,
			  page_lines *lines)
{
	add(lines, LINE_HEADING, function_heading(choices->order, size.width));
	int room = MAX(size.height - (int)lines->count, 1);
	if (size.functions && (size.functions < room || !choices->interactive))
		room = size.functions;
	int count = (int)page->ranked.count, chosen = chosen_row(page, choices);
	choices->selected = chosen >= 0 ? chosen : MAX(MIN(choices->selected, count - 1), 0);
	int latest_first = MAX(MIN(choices->selected, count - room), 0);
	choices->first_row = MAX(MIN(choices->first_row, latest_first), choices->selected - room + 1);
	for (int row = choices->first_row; row < count && row - choices->first_row < room; row++)
		add(lines, choices->interactive && row == choices->selected ? LINE_SELECTED : LINE_PLAIN,
		    function_line(page, page->ranked.items[row], size.width));
}

static uint32_t far_end(const struct edge *edge, enum direction direction)
{
	return direction == CALLERS ? edge->caller : edge->callee;
}

static void add_edges(const struct view *view, const edge_vec *edges, enum direction direction, size_t room,
		      page_lines *lines)
{
	const char *title = direction == CALLERS ? "callers" : "callees";
	size_t shown = MIN(room, edges->count);
	add(lines, LINE_HEADING,
	    shown < edges->count ? text_format("%15s  %s (%zu of %zu)", "cumul.", title, shown, edges->count)
				 : text_format("%15s  %s", "cumul.", title));
	for (size_t i = 0; i < shown; i++)
		add(lines, LINE_PLAIN,
		    text_format("%15s  %s", view_share(view, view->by, edges->items[i].weight).text,
				view->nodes.items[far_end(&edges->items[i], direction)].name));
}

static void add_calls(const struct top_page *page, const struct top_choices *choices, struct page_size size,
		      page_lines *lines)
{
	enum { HEADINGS = 2 };
	int row = chosen_row(page, choices);
	add(lines, LINE_HEADING, function_heading(choices->order, size.width));
	if (row < 0) {
		add(lines, LINE_PLAIN, text_format("%s has no samples here", choices->function.name));
		return;
	}
	uint32_t id = page->ranked.items[row];
	add(lines, LINE_PLAIN, function_line(page, id, size.width));
	scoped_vec edge_vec edges = { 0 };
	scoped_vec edge_vec callers = { 0 };
	scoped_vec edge_vec callees = { 0 };
	edges_collect(&edges, &page->view, NULL);
	vec_each (edge, &edges) {
		if (edge->weight && edge->callee == id)
			vec_push(&callers, *edge);
		if (edge->weight && edge->caller == id)
			vec_push(&callees, *edge);
	}
	size_t room = (size_t)MAX(size.height - (int)lines->count - HEADINGS, 0);
	size_t for_callers = MIN(callers.count, room - MIN(callees.count, room / 2));
	add_edges(&page->view, &callers, CALLERS, for_callers, lines);
	add_edges(&page->view, &callees, CALLEES, room - for_callers, lines);
}

page_lines top_page_lines(const struct top_page *page, struct top_choices *choices, struct page_size size)
{
	page_lines lines = { 0 };
	add_header(page, choices, &lines);
	if (size.height >= LEAST_HEIGHT_WITH_EXTRAS) {
		add_notes(page->view.profile, &lines);
		add_threads(&page->recent, choices->view.filter.tid,
			    (size_t)size.height / THREAD_SHARE_OF_HEIGHT, &lines);
	}
	if (choices->opened)
		add_calls(page, choices, size, &lines);
	else
		add_functions(page, choices, size, &lines);
	return lines;
}
