#include "cli/output/outputs.h"

#include "base/file.h"
#include "base/new_file.h"
#include "base/program.h"
#include "base/text.h"
#include "cli/log.h"
#include "formats/listing.h"
#include "formats/pprof.h"
#include "profile/columns.h"
#include "profile/merge.h"
#include "profile/terminal_view.h"

#include <ctype.h>
#include <poll.h>
#include <sys/stat.h>

static char *place(const struct output_options *options, const char *name)
{
	const char *directory = options->directory;
	if (!directory || name[0] == '/')
		return text_copy(name);
	return text_format("%s%s%s", directory, text_ends(directory, "/") ? "" : "/", name);
}

/* --format settles a lone output; among several, only those whose names say nothing. */
static void add_named(struct outputs *outputs, const char *name, const struct format *asked)
{
	const struct output_options *options = outputs->options;
	struct output output = { 0 };
	struct error err;
	bool to_stream = text_equal(name, "-") || text_equal(name, "/dev/stdout");
	if (!*name)
		log_usage_error("an output's name is empty; name a file, or - for standard output");
	if (!format_by_file(to_stream ? ".stats" : name, &output.format, &err) && !asked)
		log_usage_error("%s", err.text);
	if (asked && (to_stream || !output.format || options->names.count == 1))
		output.format = asked;
	if (to_stream && output.format->binary && isatty(STDOUT_FILENO))
		log_usage_error(
			"%s is a binary format and standard output is a terminal; name a file with -o",
			output.format->name);
	output.path = to_stream ? NULL : place(options, name);
	vec_push(&outputs->named, output);
}

void outputs_init(struct outputs *outputs, const struct output_options *options)
{
	*outputs = (struct outputs){ .options = options };
	profile_init(&outputs->base);
	const struct format *asked = NULL;
	struct error err;
	if (options->format && !format_by_name(options->format, &asked, &err))
		log_usage_error("%s", err.text);
	vec_each (name, &options->names)
		add_named(outputs, *name, asked);
	if (asked && !options->names.count)
		add_named(outputs, "-", asked);
	if (asked && !options->names.count && options->directory)
		log_message("--format alone writes to standard output; add -o NAME for a file in %s",
			    options->directory);
}

void outputs_deinit(struct outputs *outputs)
{
	push_output_close(&outputs->push);
	output_vec_deinit(&outputs->named);
	file_sets_deinit(&outputs->written);
	file_sets_deinit(&outputs->incomplete);
	fallback_files_deinit(&outputs->fallbacks);
	profile_deinit(&outputs->base);
	policy_deinit(&outputs->policy);
	free(outputs->stem);
}

void outputs_follow_timing(struct outputs *outputs, const struct timing_options *timing)
{
	outputs->timestamped = timing->every_ns;
	outputs->keep = (size_t)timing->keep;
}

void outputs_default_to_files(struct outputs *outputs, const char *name, pid_t pid)
{
	if (outputs->named.count)
		return;
	/* The target chooses its name: keep it from making a path, an option or a hidden file. */
	name = *name ? name : "process";
	scoped_free char *stem = pid ? text_format("%s.%d", name, pid) : text_copy(name);
	for (char *c = stem; *c; c++)
		if (!isalnum((unsigned char)*c) && (c == stem || !strchr(".-+", *c)))
			*c = '_';
	outputs->stem = place(outputs->options, stem);
}

static bool only_pushes(const struct outputs *outputs)
{
	const struct output_options *options = outputs->options;
	return options->push.url && !outputs->named.count && !options->directory && !outputs->keep;
}

void outputs_follow_target(struct outputs *outputs, const struct target *target, bool has_default_files)
{
	outputs->push.series.process = target->is_several ? NULL : target->name;
	outputs->skips_empty = outputs->timestamped && choice_follows(&target->choice);
	if (has_default_files && !only_pushes(outputs))
		outputs_default_to_files(outputs, target->name, target->pid);
}

bool outputs_finish(struct outputs *outputs)
{
	return push_output_close(&outputs->push) || !only_pushes(outputs);
}

bool outputs_use_time_axis(const struct outputs *outputs)
{
	vec_each (output, &outputs->named)
		if (output->format->uses_time_axis)
			return true;
	return !outputs->named.count && !only_pushes(outputs);
}

const struct output *outputs_find_file(const struct outputs *outputs, const char *path)
{
	struct stat in, out;
	if (!path || outputs->timestamped || stat(path, &in) || !S_ISREG(in.st_mode))
		return NULL;
	vec_each (output, &outputs->named)
		if (output->path && stat(output->path, &out) == 0 && in.st_dev == out.st_dev &&
		    in.st_ino == out.st_ino)
			return output;
	return NULL;
}

static bool load_base(struct outputs *outputs, const struct profile *shape, struct error *err)
{
	if (!pprof_read(&outputs->base, outputs->options->base, err))
		return false;
	if (profile_check_compatible(shape, &outputs->base, err))
		return true;
	error_prefix(err, outputs->options->base);
	return false;
}

static bool load_policy(struct outputs *outputs, const struct profile *shape, struct error *err)
{
	const char *path = outputs->options->policy, *component = outputs->options->view.filter.component;
	if (component && !path &&
	    table_find(&shape->texts, LABEL_COMPONENT, strlen(LABEL_COMPONENT)) == NO_ID)
		log_usage_error("--component needs components; add --policy FILE");
	if (!path)
		return true;
	if (!policy_read(&outputs->policy, path, err))
		return false;
	if (profile_find_column(shape, COLUMN_CPU) != NO_COLUMN)
		log_usage_error("--policy groups memory, and this profile is of time; use --focus");
	if (component && !text_equal(component, COMPONENT_OTHER) &&
	    table_find(&outputs->policy.components, component, strlen(component)) == NO_ID)
		log_usage_error("%s has no component '%s'; name one of its \"components\"", path, component);
	return true;
}

bool outputs_check(struct outputs *outputs, const struct profile *shape, bool has_default_files,
		   struct error *err)
{
	const struct output_options *options = outputs->options;
	if (options->view.by && !column_choose(shape, options->view.by, &(int){ 0 }, err))
		log_usage_error("%s", err->text);
	vec_each (output, &outputs->named)
		if (output->format->unsigned_only && (options->base || profile_is_difference(shape)))
			log_usage_error(
				"the %s format cannot hold a difference; write stats, dot, html, folded, "
				"csv or pprof",
				output->format->name);
	vec_each (output, &outputs->named)
		if (output->format->heap_only && (profile_find_column(shape, COLUMN_BYTES) == NO_COLUMN ||
						  profile_find_column(shape, COLUMN_ALLOCATED) == NO_COLUMN))
			log_usage_error(
				"the heap format holds only allocations, and this profile has none; write "
				"a .pb.gz file");
	vec_each (output, &outputs->named)
		if (output->format->needs_time_axis && !outputs->will_have_time_axis &&
		    !shape->axis.spans.count)
			log_usage_error(
				"the trace format needs to know when each sample was taken, which only a "
				"profile from pidprof record tells; write a .speedscope.json or .html file");
	const char *const inputs[] = { options->base, options->policy };
	for (size_t i = 0; i < COUNT_OF(inputs); i++)
		if (outputs_find_file(outputs, inputs[i]))
			log_usage_error("%s is an input, and would be lost; give -o another name", inputs[i]);
	if (!load_policy(outputs, shape, err) || (options->base && !load_base(outputs, shape, err)))
		return false;
	if (!push_output_open(&outputs->push, &options->push, err) ||
	    (options->directory && !directory_create(options->directory, err)))
		return false;
	vec_each (output, &outputs->named) {
		if (output->path && !new_file_check(output->path, NEW_FILE_NAMED_BY_USER, err))
			return false;
		if (output->format->program && !program_on_path(output->format->program))
			return fail(err,
				    "%s needs Graphviz's dot, which is not on PATH; install graphviz, or "
				    "write a .dot file",
				    output->format->name);
	}
	scoped_free char *example = place(options, "NAME.PID.TIME.stats");
	return outputs->named.count || !has_default_files || only_pushes(outputs) ||
	       new_file_check(example, NEW_FILE_NAMED_BY_US, err);
}

/* A reader that has seen enough, as head does, is no failure. */
bool flush_standard_output(struct error *err)
{
	bool written = (fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE;
	clearerr(stdout);
	return written || fail(err, "cannot write to standard output: %s; write elsewhere", strerror(errno));
}

bool standard_output_is_unread(void)
{
	struct pollfd output = { .fd = STDOUT_FILENO };
	return poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP);
}

bool outputs_are_unread(const struct outputs *outputs)
{
	vec_each (output, &outputs->named)
		if (output->path)
			return false;
	return !outputs->stem && !outputs->push.pusher && standard_output_is_unread();
}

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
	const struct profile *shown = changes ? &copy : profile;
	if (!outputs_classify(outputs, &copy, &err) ||
	    (outputs->push.pusher &&
	     !push_output_add(&outputs->push, shown, &outputs->options->view, &err)) ||
	    (!only_pushes(outputs) && !view_init(&view, shown, &outputs->options->view, &err))) {
		/* A pattern proves too costly only once the names are known; keep the capture. */
		log_error(&err);
		recover(outputs, NULL, profile, (struct delivery){ 0 });
		return false;
	}
	if (only_pushes(outputs))
		return true;
	if (view.kept && !view_row_count(&view))
		log_message("the filter keeps no sample; check the patterns, in which case matters");
	else if (hides_everything(&view))
		log_message("every frame is hidden; check the patterns, in which case matters");
	else if (view.by == profile_find_column(view.profile, COLUMN_GIL) && !profile_has_python(profile))
		log_message("no Python was seen, so there is no GIL time; leave out --by");
	return write_view(outputs, &view, profile);
}

bool outputs_use_stream(const struct outputs *outputs)
{
	vec_each (output, &outputs->named)
		if (!output->path)
			return true;
	return false;
}

bool outputs_classify(const struct outputs *outputs, struct profile *profile, struct error *err)
{
	return !outputs->options->policy || policy_apply(&outputs->policy, profile, err);
}
