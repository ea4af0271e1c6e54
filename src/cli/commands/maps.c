/* pidprof maps: resident and committed memory by mapping. */
#include "cli/commands.h"
#include "cli/commands/memory_command.h"
#include "maps/allocators.h"
#include "maps/core.h"
#include "maps/smaps.h"

enum { KEY_ALLOCATORS = LONG_ONLY };

static error_t parse(int key, char *argument, struct argp_state *state)
{
	(void)argument;
	if (key != KEY_ALLOCATORS)
		return ARGP_ERR_UNKNOWN;
	((struct options *)state->input)->maps.allocators = true;
	return 0;
}

static const struct argp maps_argp = {
	.options =
		(const struct argp_option[]){
			{ .doc = "Memory:", .group = GROUP_COMMAND },
			{ .name = "allocators",
			  .key = KEY_ALLOCATORS,
			  .doc = "Split what malloc, jemalloc and Python's allocators have into in use and "
				 "free" },
			{ 0 },
		},
	.parser = parse,
};

struct maps_command {
	struct memory_command command;
	struct allocator_split split;
};

static enum memory_result add_subject(struct memory_command *command, const struct memory_subject *subject,
				      struct profile *profile, struct error *err)
{
	struct allocator_split *split = &((struct maps_command *)command)->split;
	scoped(usages_deinit) struct usages usages = { 0 };
	if (subject->core)
		core_list_usages(subject->core, &usages, profile);
	else if (!smaps_read(subject->process, &usages, err))
		return MEMORY_NOT_APPLICABLE;
	if (subject->space &&
	    !allocator_split_add(split, subject->space, &usages, subject->labels, profile, err))
		return command->interrupted ? MEMORY_FAILED : MEMORY_NOT_APPLICABLE;
	vec_each (usage, &usages.all)
		usage_add_to_profile(usage, subject->labels, profile);
	return MEMORY_DONE;
}

static bool finish(struct memory_command *command, struct profile *profile, struct error *err)
{
	(void)err;
	if (command->options->maps.allocators)
		allocator_split_conclude(&((struct maps_command *)command)->split, profile);
	return true;
}

static int run(struct options *options)
{
	struct maps_command maps = {
		{ .needs_space = options->maps.allocators,
		  .add_columns =
			  options->target.core ? profile_add_core_columns : profile_add_mapping_columns,
		  .add_subject = add_subject,
		  .finish = finish },
		{ memory_command_progress, memory_command_check_process, .context = &maps.command },
	};
	return memory_command_run(&maps.command, options);
}

const struct command maps_command = {
	.name = "maps",
	.arguments = "PID...\n--name REGEX | --cgroup PATH\n--core FILE",
	.help = "Show a process's memory by kind and by mapping. Only reads."
		"\vExamples:\n"
		"  pidprof maps 1234                        where its memory is\n"
		"  pidprof maps --allocators 1234           in use, fragmented, or not returned\n"
		"  pidprof maps --every 60s 1234            what is growing\n"
		"  pidprof maps -s --by proportional 1234   a pre-fork server's true total",
	.groups = (const struct argp_child[]){ { .argp = &target_argp },
					       { .argp = &core_argp },
					       { .argp = &root_argp },
					       { .argp = &timing_argp },
					       { .argp = &maps_argp },
					       { .argp = &output_argp },
					       { .argp = &view_argp },
					       { 0 } },
	.own_help =
		(const struct own_help[]){
			MEMORY_COMMAND_HELP,
			{ "debuginfod", NULL },
			{ "by",
			  "The value to rank and draw by: size, resident (the "
			  "default), proportional, swapped or committed bytes; with --core, size or dumped" },
			{ 0 } },
	.run = run,
};
