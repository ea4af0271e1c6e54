#include "cli/output/trend.h"

#include "cli/log.h"
#include "cli/output/delivery.h"
#include "cli/output/standard_output.h"
#include "formats/listing.h"
#include "profile/merge.h"

struct history {
	int64_t total;
	int rises;
};

bool trend_init(struct trend *trend, const struct outputs *outputs, struct error *err)
{
	*trend = (struct trend){ .options = outputs->options, .history = TABLE_OF(struct history) };
	profile_init(&trend->previous);
	if (!outputs->options->base)
		return true;
	return profile_merge(&trend->previous, &outputs->base, err) &&
	       outputs_classify(outputs, &trend->previous, err);
}

void trend_deinit(struct trend *trend)
{
	profile_deinit(&trend->previous);
	table_deinit(&trend->history);
}

static void remember(struct trend *trend, const struct view *change)
{
	scoped_table kinds = TABLE_OF(int64_t[COLUMN_LIMIT]);
	listing_sum_kinds(change, &kinds);
	trend->unit = profile_unit(change->profile, change->by);
	for (uint32_t id = 0; id < table_count(&kinds); id++) {
		int64_t more = ((const int64_t *)table_value(&kinds, id))[change->by];
		struct history *growth =
			table_put(&trend->history, table_key(&kinds, id), table_key_size(&kinds, id), NULL);
		growth->total += more;
		growth->rises += more > 0;
	}
}

static bool show(struct trend *trend, const struct profile *profile, struct error *err)
{
	scoped_view view;
	if (!view_init(&view, profile, &trend->options->view, err))
		return false;
	if (trend->profiles) {
		remember(trend, &view);
		putchar('\n');
	}
	outputs_print_summary(&(struct report){ .view = &view, .options = &trend->options->report });
	return flush_standard_output(err);
}

bool trend_add(struct trend *trend, struct profile *profile)
{
	struct error err;
	scoped_profile change;
	profile_init(&change);
	bool shown = trend->profiles || trend->options->base
			     ? profile_merge(&change, profile, &err) &&
				       profile_subtract(&change, &trend->previous, &err) &&
				       show(trend, &change, &err)
			     : show(trend, profile, &err);
	struct profile older = trend->previous;
	trend->previous = *profile;
	*profile = older;
	trend->profiles++;
	return shown || log_error(&err);
}

static int compare_growth(const void *left, const void *right, void *history)
{
	const struct history *a = table_value(history, *(const uint32_t *)left),
			     *b = table_value(history, *(const uint32_t *)right);
	return COMPARE(b->total, a->total);
}

bool trend_conclude(const struct trend *trend)
{
	enum { LEAST_INTERVALS = 2, STEADY_PERCENT = 75, DEFAULT_ROWS = 20 };
	int intervals = trend->profiles - 1;
	if (intervals < LEAST_INTERVALS)
		return true;
	scoped_vec id_vec steady = { 0 };
	for (uint32_t id = 0; id < table_count(&trend->history); id++) {
		const struct history *growth = table_value(&trend->history, id);
		if (growth->total > 0 && 100 * growth->rises >= STEADY_PERCENT * intervals)
			vec_push(&steady, id);
	}
	printf(steady.count ? "\nGrew steadily over %d intervals:\n"
			    : "\nNothing grew steadily over %d intervals.\n",
	       intervals);
	if (steady.count)
		qsort_r(steady.items, steady.count, sizeof *steady.items, compare_growth,
			(void *)&trend->history);
	size_t limit = (size_t)trend->options->report.limit, all = steady.count;
	steady.count = MIN(all, limit ? limit : DEFAULT_ROWS);
	vec_each (id, &steady) {
		const struct history *growth = table_value(&trend->history, *id);
		printf("%12s  in %d of %d  %s\n", quantity_text(growth->total, trend->unit).text,
		       growth->rises, intervals, (const char *)table_key(&trend->history, *id));
	}
	if (steady.count < all)
		printf("%12s  ... %zu more\n", "", all - steady.count);
	struct error err;
	return flush_standard_output(&err) || log_error(&err);
}
