#include "cli/output/delivery.h"

#include "base/file.h"
#include "base/new_file.h"
#include "base/text.h"
#include "cli/log.h"
#include "cli/output/standard_output.h"
#include "formats/listing.h"
#include "formats/pprof.h"
#include "profile/columns.h"
#include "profile/merge.h"
#include "profile/terminal_view.h"

#include <sys/stat.h>

static bool write_summary(const struct report *report, FILE *out, struct error *err)
{
	(void)err;
	write_stats_summary(report, out);
	return true;
}

static bool print(format_writer *writer, const struct report *report, FILE *out, struct error *err)
{
	if (!isatty(fileno(out)))
		return writer(report, out, err);
	scoped_terminal_view terminal;
	terminal_view_init(&terminal, report->view);
	return writer(&(struct report){ &terminal.view, report->options, report->to_save, true,
					report->base_duration_ns },
		      out, err);
}

void outputs_print_summary(const struct report *report)
{
	print(write_summary, report, stdout, &(struct error){ 0 });
}

static bool write_one(const struct output *output, enum new_file_kind kind, const struct report *report,
		      struct error *err)
{
	if (!output->path)
		return print(output->format->write, report, stdout, err) && flush_standard_output(err);
	struct new_file file;
	if (!new_file_open(&file, output->path, kind, err))
		return false;
	if (output->format->write(report, file.stream, err))
		return new_file_commit(&file, err);
	new_file_abandon(&file);
	error_prefix(err, output->path);
	return false;
}

static void add_default(output_vec *patterns, const char *stem, const char *name)
{
	const struct format *format;
	if (format_by_name(name, &format, &(struct error){ 0 }))
		vec_push(patterns, (struct output){ text_format("%s%s", stem, format->endings[0]), format });
}

static output_vec name_set(const struct outputs *outputs, const struct view *view)
{
	scoped(output_vec_deinit) output_vec defaults = { 0 };
	if (outputs->stem) {
		add_default(&defaults, outputs->stem, "stats");
		add_default(&defaults, outputs->stem, "dot");
		add_default(&defaults, outputs->stem, "pprof");
		if (profile_has_python(view->profile) && !view->difference &&
		    profile_find_column(view->profile, COLUMN_CPU) != NO_COLUMN)
			add_default(&defaults, outputs->stem, "pstats");
	}
	const struct capture_facts *facts = &view->profile->facts;
	int64_t stamp_ns = facts->start_ns + (outputs->stamp_at_end ? facts->duration_ns : 0);
	return file_set_name(outputs->stem ? &defaults : &outputs->named,
			     stamp_ns ? stamp_ns : clock_read(CLOCK_REALTIME));
}

/* What has reached the user, and so what a failure leaves to be made up for. */
struct delivery {
	bool failed, stream_failed;
	bool saved;   /* the whole profile, in a file */
	bool printed; /* the statistics */
};

static bool is_whole_profile(const struct outputs *outputs, const struct output *output)
{
	const struct output_options *options = outputs->options;
	struct stat status;
	return output->format->write == write_pprof && output->path && stat(output->path, &status) == 0 &&
	       S_ISREG(status.st_mode) &&
	       (outputs->stem || (!options->base && filter_is_empty(&options->view.filter)));
}

static bool deliver(const struct outputs *outputs, const struct output *output, const struct report *report,
		    struct delivery *delivery)
{
	struct error err;
	bool stamped = outputs->stem || outputs->timestamped;
	if (!write_one(output, stamped ? NEW_FILE_NAMED_BY_US : NEW_FILE_NAMED_BY_USER, report, &err)) {
		delivery->failed = true;
		delivery->stream_failed |= !output->path;
		return log_error(&err);
	}
	delivery->saved |= is_whole_profile(outputs, output);
	delivery->printed |= !output->path && output->format->write == write_stats;
	return true;
}

static void finish_printing(struct delivery *delivery)
{
	struct error err;
	if (flush_standard_output(&err))
		return;
	log_error(&err);
	delivery->failed = delivery->stream_failed = true;
	delivery->printed = false;
}

static void print_unasked(const struct outputs *outputs, const struct report *report,
			  struct delivery *delivery)
{
	struct error err;
	if (!outputs->named.count && !outputs->quiet) {
		bool whole = outputs->whole_to_pipe && !isatty(STDOUT_FILENO);
		delivery->failed |= !print(whole ? write_stats : write_summary, report, stdout, &err);
		delivery->printed = true;
		finish_printing(delivery);
	} else if (outputs->options->policy && !outputs_use_stream(outputs) && !outputs->quiet) {
		write_components(report->view, stdout);
		finish_printing(delivery);
	} else if (report->view->idle && !outputs->timestamped) {
		log_message("the target used under 1%% of a core, so the results go by wall time");
	}
}

/* If the profile could be saved nowhere, the statistics are all that is left of it, and are printed in full.
 */
static void recover(struct outputs *outputs, const struct view *view, const struct profile *captured,
		    struct delivery delivery)
{
	if (outputs->from_files)
		return;
	bool saved = delivery.saved || fallback_save(&outputs->fallbacks, captured, outputs->keep);
	if (!view || (delivery.printed && saved))
		return;
	struct report report = { .view = view, .options = &outputs->options->report };
	for (FILE *out = delivery.stream_failed || outputs_use_stream(outputs) ? stderr : stdout;;
	     out = stderr) {
		print(saved ? write_summary : write_stats, &report, out, &(struct error){ 0 });
		if (out == stderr || flush_standard_output(&(struct error){ 0 }))
			return;
	}
}

/* Files first: a pipe may block, or be gone. The default saved profile is the capture itself, unfiltered. */
static bool write_view(struct outputs *outputs, const struct view *view, const struct profile *captured)
{
	struct report report = { view, &outputs->options->report, outputs->stem ? captured : NULL, false,
				 outputs->options->base ? outputs->base.facts.duration_ns : 0 };
	struct delivery delivery = { .printed = outputs->has_trend && !outputs_use_stream(outputs) };
	bool stamps = outputs->stem || outputs->timestamped;
	scoped_fd lock = stamps ? file_set_lock(outputs->options->directory) : -1;
	scoped(output_vec_deinit) output_vec stamped = stamps ? name_set(outputs, view) : (output_vec){ 0 };
	const output_vec *set = stamps ? &stamped : &outputs->named;
	scoped(output_vec_deinit) output_vec written = { 0 };
	for (int to_stream = 0; to_stream < 2; to_stream++) {
		vec_each (output, set)
			if (to_stream == !output->path && deliver(outputs, output, &report, &delivery) &&
			    output->path)
				vec_push(&written,
					 (struct output){ text_copy(output->path), output->format });
		fd_release(&lock);
	}
	print_unasked(outputs, &report, &delivery);
	vec_each (output, &written)
		log_message("wrote %s", output->path);
	if (delivery.failed)
		recover(outputs, view, captured, delivery);
	if (stamps && outputs->keep && written.count)
		file_sets_add(delivery.failed ? &outputs->incomplete : &outputs->written, &written,
			      outputs->keep);
	return !delivery.failed;
}

void outputs_recover(struct outputs *outputs, const struct profile *profile)
{
	scoped_view view;
	bool viewed = view_init(&view, profile, &outputs->options->view, &(struct error){ 0 });
	recover(outputs, viewed ? &view : NULL, profile, (struct delivery){ .stream_failed = true });
}

static bool hides_everything(const struct view *view)
{
	vec_each (node, &view->nodes)
		if (node->kind != NODE_MARKER)
			return false;
	return view->hidden && view->nodes.count;
}

bool outputs_write(struct outputs *outputs, const struct profile *profile)
{
	if (outputs->skips_empty && !profile_sample_count(profile))
		return true;
	struct error err;
	scoped_profile copy;
	profile_init(&copy);
	const char *base = outputs->options->base;
	bool changes = base || outputs->options->policy;
	if ((changes && !profile_merge(&copy, profile, &err)) ||
	    (base && !profile_subtract(&copy, &outputs->base, &err))) {
		error_prefix(&err, base ? base : "the profile");
		return log_error(&err);
	}
	scoped_view view = { 0 };
	bool only_pushes = outputs_only_push(outputs);
	const struct profile *shown = changes ? &copy : profile;
	if (!outputs_classify(outputs, &copy, &err) ||
	    (outputs->push.pusher &&
	     !push_output_add(&outputs->push, shown, &outputs->options->view, &err)) ||
	    (!only_pushes && !view_init(&view, shown, &outputs->options->view, &err))) {
		/* A pattern proves too costly only once the names are known; keep the capture. */
		log_error(&err);
		recover(outputs, NULL, profile, (struct delivery){ 0 });
		return false;
	}
	if (only_pushes)
		return true;
	if (view.kept && !view_row_count(&view))
		log_message("the filter keeps no sample; check the patterns, in which case matters");
	else if (hides_everything(&view))
		log_message("every frame is hidden; check the patterns, in which case matters");
	else if (view.by == profile_find_column(view.profile, COLUMN_GIL) && !profile_has_python(profile))
		log_message("no Python was seen, so there is no GIL time; leave out --by");
	return write_view(outputs, &view, profile);
}
