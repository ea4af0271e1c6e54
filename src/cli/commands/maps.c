/* pidprof maps: resident and committed memory by mapping. */
#include "cli/commands.h"
#include "cli/commands/memory_command.h"
#include "cli/log.h"
#include "cli/output/outputs.h"
#include "maps/core.h"
#include "maps/smaps.h"

static enum memory_result add_process(struct memory_command *command, const struct process *process,
				      uint32_t labels, struct profile *profile, struct error *err)
{
	(void)command;
	return smaps_add_to_profile(process, labels, profile, err) ? MEMORY_DONE : MEMORY_NOT_APPLICABLE;
}

static int run_on_core(struct options *options)
{
	struct error err;
	scoped_profile profile;
	profile_init(&profile);
	profile_add_core_columns(&profile);
	scoped_outputs outputs;
	outputs_init(&outputs, &options->output);
	outputs.whole_to_pipe = true;
	if (!outputs_check(&outputs, &profile, options->output.directory, &err))
		return log_failure(&err);
	scoped_core core;
	if (!core_open(&core, options->target.core, &err))
		return log_failure(&err);
	if (options->output.directory)
		outputs_default_to_files(&outputs, core.process.name, core.process.pid);
	core_add_to_profile(&core, &profile);
	return outputs_write(&outputs, &profile) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(struct options *options)
{
	if (options->target.core)
		return run_on_core(options);
	return memory_command_run(&(struct memory_command){ .add_columns = profile_add_mapping_columns,
							    .add_process = add_process },
				  options);
}

const struct command maps_command = {
	.name = "maps",
	.arguments = "PID\n--core FILE",
	.help = "Show a process's memory by kind and by mapping. Only reads."
		"\vExamples:\n"
		"  pidprof maps 1234                        where its memory is\n"
		"  pidprof maps --every 60s 1234            what is growing\n"
		"  pidprof maps -s --by proportional 1234   a pre-fork server's true total",
	.groups = (const struct argp_child[]){ { .argp = &target_argp },
					       { .argp = &core_argp },
					       { .argp = &timing_argp },
					       { .argp = &output_argp },
					       { .argp = &view_argp },
					       { 0 } },
	.own_help =
		(const struct own_help[]){
			MEMORY_COMMAND_HELP,
			{ "by",
			  "What ranks, draws and weighs: size, resident (the "
			  "default), proportional, swapped or committed bytes; with --core, size or dumped" },
			{ 0 } },
	.run = run,
};
