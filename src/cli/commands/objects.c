/* pidprof objects: what fills a Python process, what is growing, and who holds it. */
#include "census/census.h"
#include "census/retainers.h"
#include "cli/capture.h"
#include "cli/commands.h"
#include "cli/commands/memory_command.h"
#include "cli/log.h"

enum { KEY_RETAINERS = LONG_ONLY, KEY_NO_PAUSE, KEY_MEMORY_LIMIT };

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct objects_options *objects = &((struct options *)state->input)->objects;
	struct error err;
	switch (key) {
	case KEY_RETAINERS:
		objects->retainers = argument;
		break;
	case KEY_NO_PAUSE:
		objects->no_pause = true;
		break;
	case KEY_MEMORY_LIMIT:
		if (!size_parse(argument, 16 << 20, INT64_C(1) << 42, &objects->memory_limit, &err))
			log_usage_error("%s", err.text);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp objects_argp = {
	.options =
		(const struct argp_option[]){
			{ .doc = "Census:", .group = GROUP_COMMAND },
			{ .name = "retainers",
			  .key = KEY_RETAINERS,
			  .arg = "TYPE",
			  .doc = "Show the reference paths that keep this type's objects alive" },
			{ .name = "no-pause", .key = KEY_NO_PAUSE, .doc = "Read the target while it runs" },
			{ .name = "memory-limit",
			  .key = KEY_MEMORY_LIMIT,
			  .arg = "SIZE",
			  .doc = "Copy at most this much; a larger target is read while it runs (default "
				 "256M)" },
			{ 0 },
		},
	.parser = parse,
};

static enum memory_result add_process(struct memory_command *command, const struct process *process,
				      uint32_t labels, struct profile *profile, struct error *err)
{
	const struct objects_options *objects = &command->options->objects;
	struct census_options options = { objects->no_pause, (uint64_t)objects->memory_limit,
					  memory_command_progress, command };
	scoped(census_deinit) struct census census;
	enum census_result result = census_take(&census, process, &options, err);
	if (result != CENSUS_DONE)
		return result == CENSUS_NO_PYTHON ? MEMORY_NOT_APPLICABLE : MEMORY_FAILED;
	census_add_facts(&census, profile);
	if (objects->retainers)
		return find_retainers(&census, objects->retainers, labels, profile, err) ? MEMORY_DONE
											 : MEMORY_FAILED;
	census_add_to(&census, labels, profile);
	return MEMORY_DONE;
}

static bool check(struct memory_command *command, const struct profile *profile, struct error *err)
{
	const char *sought = command->options->objects.retainers;
	if (profile_sample_count(profile))
		return true;
	return sought ? fail(err, "no object has the type '%s'; name one as pidprof objects lists it", sought)
		      : fail(err, "no object was found; the interpreter may still be starting");
}

static int run(struct options *options)
{
	if (!options->objects.no_pause)
		warn_of_old_kernel();
	return memory_command_run(&(struct memory_command){ .add_columns = profile_add_census_columns,
							    .add_process = add_process,
							    .check = check },
				  options);
}

const struct command objects_command = {
	.name = "objects",
	.arguments = "PID",
	.help = "Count a Python process's live objects by type. Nothing runs in it or is written to it."
		"\vExamples:\n"
		"  pidprof objects 1234                     types by bytes\n"
		"  pidprof objects --every 60s 1234         what is growing\n"
		"  pidprof objects --retainers Order 1234   who holds the Order objects\n"
		"  pidprof objects -o before.pb.gz 1234     save, for report --base",
	.groups = (const struct argp_child[]){ { .argp = &target_argp },
					       { .argp = &timing_argp },
					       { .argp = &objects_argp },
					       { .argp = &output_argp },
					       { .argp = &view_argp },
					       { 0 } },
	.own_help =
		(const struct own_help[]){
			MEMORY_COMMAND_HELP,
			{ "by", "What ranks, draws and weighs: bytes (the default) or count" },
			{ 0 } },
	.run = run,
};
