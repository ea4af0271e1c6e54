#include "cli/output/outputs.h"

#include "base/file.h"
#include "base/new_file.h"
#include "base/program.h"
#include "base/text.h"
#include "cli/log.h"
#include "cli/output/standard_output.h"
#include "formats/pprof.h"
#include "profile/columns.h"
#include "profile/merge.h"

#include <ctype.h>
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

bool outputs_only_push(const struct outputs *outputs)
{
	const struct output_options *options = outputs->options;
	return options->push.url && !outputs->named.count && !options->directory && !outputs->keep;
}

void outputs_follow_target(struct outputs *outputs, const struct target *target, bool has_default_files)
{
	outputs->push.series.process = target->is_several ? NULL : target->name;
	outputs->skips_empty = outputs->timestamped && choice_follows(&target->choice);
	if (has_default_files && !outputs_only_push(outputs))
		outputs_default_to_files(outputs, target->name, target->pid);
}

bool outputs_finish(struct outputs *outputs)
{
	return push_output_close(&outputs->push) || !outputs_only_push(outputs);
}

bool outputs_use_time_axis(const struct outputs *outputs)
{
	vec_each (output, &outputs->named)
		if (output->format->uses_time_axis)
			return true;
	return !outputs->named.count && !outputs_only_push(outputs);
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
	return outputs->named.count || !has_default_files || outputs_only_push(outputs) ||
	       new_file_check(example, NEW_FILE_NAMED_BY_US, err);
}

bool outputs_are_unread(const struct outputs *outputs)
{
	vec_each (output, &outputs->named)
		if (output->path)
			return false;
	return !outputs->stem && !outputs->push.pusher && standard_output_is_unread();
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
