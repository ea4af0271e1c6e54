#include "formats/stall_text.h"

#include "profile/stalls.h"

#include <inttypes.h>

struct listed_stall {
	int64_t start_us, length_us;
	bool is_open;
	uint32_t row;        /* has the stack */
	size_t first, depth; /* the part of that which is shown */
};

struct lister {
	struct stall_finder finder;
	const struct view *view;
	size_t limit;
	VEC(struct listed_stall) longest; /* in order */
};

struct stay {
	uint32_t row;
	int64_t wall_us;
};

typedef VEC(struct stay) stay_vec;

static uint32_t node_at(const struct view *view, const struct stay *stay, size_t depth)
{
	struct id_list nodes = view_row(view, stay->row).nodes;
	return depth < nodes.count ? nodes.items[depth] : NO_ID;
}

/* Keeps the stays that have the commonest frame at this depth, if that is in over half of all the time. */
static bool descend(const struct view *view, stay_vec *stays, size_t depth, int64_t all_us)
{
	uint32_t leader = NO_ID;
	int64_t lead_us = 0, kept_us = 0;
	vec_each (stay, stays) {
		lead_us += node_at(view, stay, depth) == leader ? stay->wall_us : -stay->wall_us;
		leader = lead_us < 0 ? node_at(view, stay, depth) : leader;
		lead_us = llabs(lead_us);
	}
	vec_each (stay, stays)
		kept_us += node_at(view, stay, depth) == leader ? stay->wall_us : 0;
	if (leader == NO_ID || 2 * kept_us <= all_us)
		return false;
	size_t kept = 0;
	vec_each (stay, stays)
		if (node_at(view, stay, depth) == leader)
			stays->items[kept++] = *stay;
	stays->count = kept;
	return true;
}

/* The deepest stack that it was in for most of the stall, from where that parts from its usual wait's. */
static bool find_stack(const struct view *view, const struct stall *stall, struct listed_stall *listed)
{
	scoped_vec stay_vec stays = { 0 };
	int64_t all_us = 0;
	for (size_t i = 0; i < stall->spans.count; i++) {
		const struct time_span *span = &view->profile->axis.spans.items[stall->spans.items[i]];
		if (span->start_us >= stall->start_us + stall->length_us)
			break;
		if (span->wall_us && view->row_of_sample[span->sample] != NO_ID) {
			vec_push(&stays, (struct stay){ view->row_of_sample[span->sample], span->wall_us });
			all_us += span->wall_us;
		}
	}
	if (!stays.count || 2 * all_us < stall->length_us)
		return false;
	while (descend(view, &stays, listed->depth, all_us))
		listed->depth++;
	listed->row = stays.items[0].row;
	struct stay home = { .row = stall->home == NO_ID ? NO_ID : view->row_of_sample[stall->home] };
	while (home.row != NO_ID && listed->first + 1 < listed->depth &&
	       node_at(view, &home, listed->first + 1) == node_at(view, stays.items, listed->first + 1))
		listed->first++;
	return true;
}

static void take(struct stall_finder *finder, const struct stall *stall)
{
	struct lister *lister = (struct lister *)finder;
	struct listed_stall listed = { stall->start_us, stall->length_us, .is_open = stall->is_open };
	size_t at = lister->longest.count;
	while (at && lister->longest.items[at - 1].length_us < listed.length_us)
		at--;
	if (at == lister->limit || !find_stack(lister->view, stall, &listed))
		return;
	vec_extend(&lister->longest, MIN(lister->longest.count + 1, lister->limit));
	memmove(lister->longest.items + at + 1, lister->longest.items + at,
		(lister->longest.count - at - 1) * sizeof listed);
	lister->longest.items[at] = listed;
}

static void write_stall(const struct view *view, const struct listed_stall *stall, FILE *out)
{
	enum { FRAMES_AT_EACH_END = 4 };
	struct row row = view_row(view, stall->row);
	const struct view_thread *thread = &view->threads.items[row.thread];
	fprintf(out, "%10.3f s  %c%8s  %7" PRId64 "  %-15s ",
		(double)(stall->start_us - time_axis_origin_us(view->profile)) / US_IN_SECOND,
		stall->is_open ? '>' : ' ', quantity_text(stall->length_us * NS_IN_US, UNIT_NANOSECONDS).text,
		thread->tid, thread->name);
	for (size_t i = stall->first; i < stall->depth; i++) {
		bool is_left_out =
			i >= stall->first + FRAMES_AT_EACH_END && i + FRAMES_AT_EACH_END + 1 < stall->depth;
		fprintf(out, "%s %s", i > stall->first ? " →" : "",
			is_left_out ? "..." : view->nodes.items[row.nodes.items[i]].name);
		i = is_left_out ? stall->depth - FRAMES_AT_EACH_END - 1 : i;
	}
	fputs(stall->depth ? "\n" : " [no one stack]\n", out);
}

void write_stalls(const struct view *view, size_t limit, FILE *out)
{
	/* Shorter ones are everyday work, or rest on too few samples. */
	enum { LEAST_US = 50000, LEAST_SLOTS = 4 };
	const struct profile *profile = view->profile;
	int64_t slot_us = MAX(profile->axis.resolution_us,
			      profile->facts.rate_hz ? US_IN_SECOND / profile->facts.rate_hz : 0);
	struct lister lister = { { MAX(LEAST_US, LEAST_SLOTS * slot_us), .take = take },
				 view,
				 .limit = limit };
	if (!profile->axis.spans.count)
		return;
	stall_finder_add(&lister.finder, profile);
	if (lister.longest.count)
		fprintf(out,
			"\nLongest stalls, in which a thread stayed away from its usual wait.\n\n%12s  %9s  "
			"%7s  %-15s  stack\n",
			"at", "length", "tid", "thread");
	vec_each (stall, &lister.longest)
		write_stall(view, stall, out);
	int64_t shortest_ns = shortest_sparse_stall_ns(profile);
	if (shortest_ns / NS_IN_US > lister.finder.least_us)
		fprintf(out,
			"\nWhile very many threads were waking, stalls of under %s may have been missed.\n",
			quantity_text(shortest_ns, UNIT_NANOSECONDS).text);
	stall_finder_deinit(&lister.finder);
	vec_deinit(&lister.longest);
}
