/* pidprof record: where a process's time goes. */
#include "base/clock.h"
#include "base/program.h"
#include "cli/capture.h"
#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/say.h"

#include <inttypes.h>
#include <unistd.h>

#define PROGRESS_NS (200 * MILLISECOND)

static void show_progress(const struct capture *capture)
{
	struct sampler_progress progress = sampler_progress(capture->sampler);
	double seconds = (double)progress.elapsed_ns / SECOND;
	if (progress.ticks > 1)
		say_progress("%.1f s, %" PRId64 " samples, %.0f Hz; Ctrl-C ends the capture", seconds,
			     progress.samples, (double)(progress.ticks - 1) / seconds);
}

static bool record(struct capture *capture, struct outputs *outputs, struct profile *profile)
{
	struct error err;
	outputs_default_to_files(outputs, capture->name, capture->pid);
	if (!sampler_start(capture->sampler, &err))
		return !say_failure(&err);
	/* A program that pidprof started has the terminal to itself. */
	bool with_progress = !capture->child && isatty(STDERR_FILENO);
	while (capture_wait(capture, with_progress ? clock_now() + PROGRESS_NS : NEVER) != WAKE_END)
		if (with_progress)
			show_progress(capture);
	capture_stop(capture, profile);
	say_progress("naming frames");
	capture_collect(capture, profile);
	say_progress_done();
	return outputs_write(outputs, profile);
}

static int run(struct options *options)
{
	struct error err;
	scoped_profile profile;
	profile_init(&profile);
	profile_add_time_columns(&profile);
	scoped_outputs outputs;
	outputs_init(&outputs, &options->output, &profile);
	if (!outputs_check(&outputs, true, &err))
		return say_failure(&err);
	scoped_capture capture;
	bool recorded = capture_open(&capture, options, &err) ? record(&capture, &outputs, &profile)
							      : !say_failure(&err);
	if (!capture.child)
		return recorded ? EXIT_SUCCESS : EXIT_FAILURE;
	events_close(capture.events);
	int status = program_wait(capture.child);
	return status || recorded ? status : EXIT_FAILURE;
}

const struct command record_command = {
	.name = "record",
	.arguments = "PID\n-- COMMAND [ARG...]",
	.help = "Sample every thread of a running process, and report where its time goes."
		"\vWith no -o, prints the top of the statistics and writes NAME.PID.TIME.stats and .dot.\n\n"
		"Examples:\n"
		"  pidprof -d 10 1234                 ten seconds of process 1234\n"
		"  pidprof --by wall -o hang.svg 1234 draw what it waits for, until Ctrl-C\n"
		"  pidprof -s --threads -d 1m 1234    a pre-fork server and its workers\n"
		"  pidprof -o run.folded -- make -j2  start a program and profile it\n\n"
		"Commands (pidprof COMMAND --help):\n"
		"  record   sample stacks; the default\n"
		"  dump     every thread's stack, now",
	.groups = (const struct argp_child[]){ { .argp = &target_argp },
					       { .argp = &timing_argp },
					       { .argp = &sampling_argp },
					       { .argp = &output_argp },
					       { .argp = &view_argp },
					       { 0 } },
	.starts_programs = true,
	.run = run,
};
