/* pidprof report: view, convert, merge or compare saved profiles. */
#include "cli/commands.h"
#include "cli/log.h"
#include "cli/output/delivery.h"
#include "cli/output/outputs.h"
#include "formats/pprof.h"
#include "profile/columns.h"
#include "profile/merge.h"
#include "stack/late_names.h"

enum { KEY_FROM = LONG_ONLY, KEY_TO, KEY_DEBUG_FILES };

static const struct argp_option own_options[] = {
	{ .name = "from",
	  .key = KEY_FROM,
	  .arg = "TIME",
	  .doc = "Keep the part after TIME, counted from the capture's start",
	  .group = GROUP_VIEW },
	{ .name = "to", .key = KEY_TO, .arg = "TIME", .doc = "Keep the part before TIME" },
	{ .name = "debug-files",
	  .key = KEY_DEBUG_FILES,
	  .arg = "PATH",
	  .doc = "Name frames from this debug file, or those in this directory. Repeatable" },
	{ 0 },
};

static int64_t time_of(const char *text)
{
	int64_t ns = 0;
	struct error err;
	/* A duration cannot be zero. */
	bool is_zero = *text == '0' && !strpbrk(text, "123456789") && text[strspn(text, "0. msh")] == 0;
	if (!is_zero && !duration_parse(text, &ns, &err))
		log_usage_error("%s", err.text);
	return ns;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct options *options = state->input;
	if (key == KEY_FROM)
		options->range.from_ns = time_of(argument);
	else if (key == KEY_TO)
		options->range.to_ns = time_of(argument);
	else if (key == KEY_DEBUG_FILES)
		vec_push(&options->debug_paths, argument);
	else if (key == ARGP_KEY_ARG)
		vec_push(&options->inputs, argument);
	else if (key == ARGP_KEY_END && !options->inputs.count)
		log_usage_error("no profile was given; name a .pb.gz file that pidprof saved");
	else if (key == ARGP_KEY_END && options->range.from_ns >= options->range.to_ns)
		log_usage_error("that part of the capture is empty; give a --to that is later than --from");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static bool keeps_all_time(const struct options *options)
{
	return !options->range.from_ns && options->range.to_ns == NEVER;
}

static bool read_inputs(const struct options *options, struct profile *merged, struct error *err)
{
	if (!pprof_read(merged, options->inputs.items[0], err))
		return false;
	for (size_t i = 1; i < options->inputs.count; i++) {
		scoped_profile profile;
		profile_init(&profile);
		if (!pprof_read(&profile, options->inputs.items[i], err))
			return false;
		if (!profile_merge_saved(merged, &profile, err)) {
			error_prefix(err, options->inputs.items[i]);
			return false;
		}
	}
	if (options->inputs.count > 1 && (profile_find_column(merged, COLUMN_BYTES) != NO_COLUMN ||
					  profile_find_column(merged, COLUMN_RESIDENT) != NO_COLUMN))
		profile_add_note(merged, "the profiles are summed, so memory that is in several counts in "
					 "each; for one process over time, use --base");
	return true;
}

/* Merging into an input loses nothing, but a filter, a difference or another format would. */
static void refuse_to_overwrite(const struct options *options, const struct outputs *outputs)
{
	bool whole = !options->output.base && keeps_all_time(options) &&
		     filter_is_empty(&options->output.view.filter);
	vec_each (input, &options->inputs) {
		const struct output *output = outputs_find_file(outputs, *input);
		if (output && !(whole && output->format->write == write_pprof))
			log_usage_error(
				"%s is an input, and would lose what is left out; give -o another name",
				output->path);
	}
}

static int run(struct options *options)
{
	struct error err;
	scoped_outputs outputs;
	outputs_init(&outputs, &options->output);
	outputs.whole_to_pipe = outputs.from_files = true;
	refuse_to_overwrite(options, &outputs);
	scoped(debug_places_deinit) struct debug_places places = { 0 };
	vec_each (path, &options->debug_paths)
		if (!debug_places_add(&places, *path, &err))
			return log_failure(&err);
	scoped_profile profile;
	profile_init(&profile);
	if (!read_inputs(options, &profile, &err) ||
	    (!keeps_all_time(options) && !profile_slice(&profile, options->range, &err)) ||
	    !outputs_check(&outputs, &profile, false, &err))
		return log_failure(&err);
	profile_name_late(&profile, &places);
	profile_name_late(&outputs.base, &places);
	return outputs_write(&outputs, &profile) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command report_command = {
	.name = "report",
	.arguments = "PROFILE...",
	.help = "View, convert, merge or compare saved profiles: pidprof's, any in pprof's format, or folded "
		"stacks."
		"\vSeveral profiles are merged. With no -o, prints the statistics.\n\n"
		"Examples:\n"
		"  pidprof report -o flame.html p.pb.gz          a flame graph\n"
		"  pidprof report --focus parse p.pb.gz          one function and its calls\n"
		"  pidprof report --from 12.4 --to 12.8 p.pb.gz  a part of the time\n"
		"  pidprof report -f bottom-up p.pb.gz           who calls the hot functions\n"
		"  pidprof report -o all.pb.gz hosts/*.pb.gz     merge\n"
		"  pidprof report --base old.pb.gz new.pb.gz     what changed",
	.groups = (const struct argp_child[]){ { .argp = &(const struct argp){ .options = own_options,
									       .parser = parse } },
					       { .argp = &output_argp },
					       { .argp = &view_argp },
					       { 0 } },
	.run = run,
};
