#include "formats/summary.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/columns.h"

#include <inttypes.h>

static const char conclusion_title[] = "In short";

static void add(summary *lines, const char *title, char *text)
{
	vec_push(lines, (struct summary_line){ title, text });
}

static struct short_text time_text(int64_t ns)
{
	return quantity_text(ns, UNIT_NANOSECONDS);
}

static void add_engine(summary *lines, const struct profile *profile)
{
	const struct capture_facts *facts = &profile->facts;
	if (!profile->engine)
		return;
	scoped_free char *lost = facts->lost_records
					 ? text_format(", %" PRId64 " records lost", facts->lost_records)
					 : text_copy("");
	scoped_free char *read = facts->quiet_ticks
					 ? text_format("; threads were read at %" PRId64 " of the ticks",
						       facts->ticks - facts->quiet_ticks)
					 : text_copy("");
	add(lines, "Engine",
	    text_format("%s; %" PRId64 " CPU sample%s%s%s", profile_text(profile, profile->engine),
			facts->cpu_samples, facts->cpu_samples == 1 ? "" : "s", lost, read));
}

static void add_tasks(summary *lines, const struct capture_facts *facts)
{
	if (facts->task_rounds <= 0 || !facts->duration_ns)
		return;
	double rate = (double)facts->task_rounds * SECOND / (double)facts->duration_ns;
	int decimals = rate < 0.1 ? 2 : rate < 10 ? 1 : 0;
	add(lines, "Tasks",
	    text_format("sampled at %.*f Hz; %" PRId64 " readings, and %" PRId64 " torn ones dropped",
			decimals, rate, facts->task_readings, facts->torn_tasks));
}

static void add_usage(summary *lines, const struct capture_facts *facts)
{
	if (!facts->accounted_ns || facts->accounted_ns != facts->duration_ns)
		return;
	/* The kernel gives these times in hundredths of a second. */
	scoped_free char *times =
		facts->duration_ns < 100 * MILLISECOND
			? text_copy("")
			: text_format("user %s, system %s; ", time_text(facts->user_ns).text,
				      time_text(facts->system_ns).text);
	add(lines, "Usage",
	    text_format("%spage faults: %" PRId64 " minor, %" PRId64 " major", times, facts->minor_faults,
			facts->major_faults));
}

static void add_capture(summary *lines, const struct view *view)
{
	const struct capture_facts *facts = &view->profile->facts;
	time_t start = facts->start_ns / SECOND;
	struct tm calendar;
	char date[64];
	if (start > 0 && gmtime_r(&start, &calendar) && strftime(date, sizeof date, "%F %T UTC", &calendar))
		add(lines, "Started", text_copy(date));
	if (facts->duration_ns)
		add(lines, "Duration", text_copy(time_text(facts->duration_ns).text));
	if (facts->ticks && facts->duration_ns) {
		scoped_free char *asked =
			facts->rate_hz ? text_format(" of %" PRId64 " asked", facts->rate_hz) : text_copy("");
		double rate = (double)facts->ticks * SECOND / (double)facts->duration_ns;
		/* The last tick's slot may reach past the end. */
		if (facts->rate_hz)
			rate = MIN(rate, (double)facts->rate_hz);
		add(lines, "Rate",
		    text_format("%.0f Hz%s; %" PRId64 " ticks, %" PRId64 " missed ticks", rate, asked,
				facts->ticks, facts->missed_ticks));
	}
	add_engine(lines, view->profile);
	add_tasks(lines, facts);
	int samples = profile_find_column(view->profile, COLUMN_SAMPLES);
	if (samples != NO_COLUMN && !view->difference)
		add(lines, "Samples",
		    text_format("%" PRId64 ", with %" PRId64 " truncated stacks", view->totals[samples],
				view->truncated_samples));
	if (facts->pauses)
		add(lines, "Pause",
		    text_format("mean %s, worst %s, in %" PRId64 " stop%s",
				time_text(facts->pause_total_ns / facts->pauses).text,
				time_text(facts->pause_worst_ns).text, facts->pauses,
				facts->pauses == 1 ? "" : "s"));
	else if (facts->ticks)
		add(lines, "Pause", text_copy("none: no thread had to be stopped"));
}

static char *totals_text(const struct view *view, const int64_t *totals)
{
	const struct profile *profile = view->profile;
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	int samples = profile_find_column(profile, COLUMN_SAMPLES),
	    cpu = profile_find_column(profile, COLUMN_CPU), shown = 0;
	for (int column = 0; column < profile->column_count; column++) {
		if ((column == samples && profile->column_count > 1) ||
		    (column == profile_find_column(profile, COLUMN_GIL) && !totals[column]))
			continue;
		fprintf(out, "%s%s %s%s", shown++ ? ", " : "", column_title(profile, column),
			view->difference && totals == view->totals && totals[column] > 0 ? "+" : "",
			view_quantity(view, column, totals[column]).text);
		if (column == cpu && profile->facts.duration_ns && !view->difference)
			fprintf(out, " (%s of a core)",
				percent_text(view->totals[cpu], profile->facts.duration_ns).text);
	}
	fclose(out);
	return text;
}

static char *filter_text(const struct view *view)
{
	const struct filter *filter = &view->options->filter;
	const char *given[][2] = { { "--focus", filter->focus.text },
				   { "--ignore", filter->ignore.text },
				   { "--thread", filter->thread.text },
				   { "--component", filter->component } };
	scoped_free char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	for (size_t i = 0; i < COUNT_OF(given); i++)
		if (given[i][1])
			fprintf(out, "%s '%s' ", given[i][0], given[i][1]);
	if (!view->difference)
		fprintf(out, "keeps %s of the %s; shares are of that",
			percent_text(view->totals[view->by], view->unfiltered_total).text,
			column_title(view->profile, view->by));
	fclose(out);
	return text_clean(text, size);
}

summary summary_of(const struct view *view)
{
	const struct profile *profile = view->profile;
	summary lines = { 0 };
	if (profile->command)
		add(&lines, "Command", text_copy(profile_text(profile, profile->command)));
	add_capture(&lines, view);
	add(&lines, view->difference ? "Change" : "Total", totals_text(view, view->totals));
	if (!view->difference && !view->kept)
		add_usage(&lines, &profile->facts);
	if (view->difference) {
		add(&lines, "Base", totals_text(view, view->whole));
		add(&lines, "Note",
		    text_copy("figures are differences from the base, and shares are of its total"));
	}
	if (view->kept)
		add(&lines, "Filter", filter_text(view));
	if (view->hidden)
		add(&lines, "Note", filter_hiding_text(&view->options->filter));
	if (view->idle)
		add(&lines, "Note",
		    text_copy("the target used under 1% of a core, so this report goes by wall time"));
	vec_each (note, &profile->notes) {
		const char *text = profile_text(profile, *note);
		if (!text_starts(text, CONCLUSION_PREFIX))
			add(&lines, "Note", text_copy(text));
		else if (!view->difference && !view->kept)
			add(&lines, conclusion_title, text_copy(text + strlen(CONCLUSION_PREFIX)));
	}
	return lines;
}

void summary_deinit(summary *lines)
{
	vec_each (line, lines)
		free(line->text);
	vec_deinit(lines);
}

void summary_print(const struct view *view, FILE *out)
{
	scoped_summary lines = summary_of(view);
	vec_each (line, &lines)
		if (line->title != conclusion_title)
			fprintf(out, "%s:%*s%s\n", line->title, 10 - (int)strlen(line->title), "",
				line->text);
}

void summary_print_conclusions(const struct view *view, FILE *out)
{
	scoped_summary lines = summary_of(view);
	vec_each (line, &lines)
		if (line->title == conclusion_title)
			fprintf(out, "\n%s: %s\n", line->title, line->text);
}
