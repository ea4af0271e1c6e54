/* pidprof dump: every thread's stack at one instant. */
#include "base/clock.h"
#include "cli/capture.h"
#include "cli/commands.h"
#include "cli/log.h"
#include "cli/output/outputs.h"
#include "profile/columns.h"

static int run(struct options *options)
{
	/* The first tick is always taken, however short the capture. */
	options->timing.duration_ns = 1;
	options->sampling.stop_all = true;
	options->output.view.by = COLUMN_SAMPLES;
	options->output.view.lines = true;

	struct error err;
	scoped_capture capture;
	if (!capture_open(&capture, options, &err) || !sampler_start(capture.sampler, &err))
		return log_failure(&err);
	while (capture_wait(&capture, NEVER) != WAKE_END)
		continue;
	scoped_profile profile;
	time_profile_init(&profile);
	capture_stop(&capture, &profile);
	events_close(capture.events);
	capture_collect(&capture, &profile);

	scoped_view view;
	if (!view_init(&view, &profile, &options->output.view, &err))
		return log_failure(&err);
	write_thread_stacks(&view, stdout);
	return flush_standard_output(&err) ? EXIT_SUCCESS : log_failure(&err);
}

const struct command dump_command = {
	.name = "dump",
	.arguments = "PID",
	.help = "Print every thread's name, state, system call and stack at one instant."
		"\vThreads with the same stack are grouped. The innermost frame comes first.\n\n"
		"Examples:\n"
		"  pidprof dump 1234      why is it stuck?\n"
		"  pidprof dump -s 1234   its child processes too",
	.groups = (const struct argp_child[]){ { .argp = &target_argp }, { .argp = &frames_argp }, { 0 } },
	.run = run,
};
