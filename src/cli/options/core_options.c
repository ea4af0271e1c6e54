/* Options that name a core file in place of a process. */
#include "base/clock.h"
#include "cli/log.h"
#include "cli/options/options.h"

#include <sys/stat.h>

enum { KEY_CORE = LONG_ONLY, KEY_ROOT };

static void refuse_to_overwrite(const struct options *options)
{
	struct stat core, output;
	vec_each (name, &options->output.names)
		if (stat(options->target.core, &core) == 0 && stat(*name, &output) == 0 &&
		    core.st_dev == output.st_dev && core.st_ino == output.st_ino)
			log_usage_error("%s is the core file; give -o another name", *name);
}

static void check_usage(const struct options *options)
{
	const struct target_options *target = &options->target;
	if (!target->core) {
		if (target->root)
			log_usage_error("--root is for a core file; add --core FILE, or leave it out");
		return;
	}
	if (target->choice.pids.count)
		log_usage_error("both a PID and --core were given; give one or the other");
	const char *live_only = target->subprocesses                   ? "--subprocesses"
				: target->choice.name.text             ? "--name"
				: target->choice.cgroups.count         ? "--cgroup"
				: options->sampling.kernel_frames      ? "--kernel"
				: options->timing.every_ns             ? "--every"
				: options->timing.duration_ns != NEVER ? "--duration"
				: options->timing.keep                 ? "--keep"
								       : NULL;
	if (live_only)
		log_usage_error("%s needs a running process; leave it out with --core", live_only);
	refuse_to_overwrite(options);
}

static error_t parse_core(int key, char *argument, struct argp_state *state)
{
	struct options *options = state->input;
	if (key == KEY_CORE)
		options->target.core = argument;
	else if (key == KEY_ROOT)
		options->target.root = argument;
	else if (key == ARGP_KEY_END)
		check_usage(options);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

const struct argp core_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "core",
			  .key = KEY_CORE,
			  .arg = "FILE",
			  .doc = "Read a core file, from the kernel or gcore, in place of a process",
			  .group = GROUP_TARGET },
			{ 0 },
		},
	.parser = parse_core,
};

const struct argp root_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "root",
			  .key = KEY_ROOT,
			  .arg = "DIR",
			  .doc = "With --core, seek the program and its libraries under this directory",
			  .group = GROUP_TARGET },
			{ 0 },
		},
	.parser = parse_core,
};
