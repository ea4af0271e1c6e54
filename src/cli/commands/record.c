/* pidprof record: where a process's time goes. */
#include "base/clock.h"
#include "base/program.h"
#include "cli/capture.h"
#include "cli/commands.h"
#include "cli/flight/recorder.h"
#include "cli/intervals.h"
#include "cli/log.h"
#include "cli/output/delivery.h"
#include "cli/output/outputs.h"

#include <inttypes.h>
#include <unistd.h>

static void show_progress(const struct capture *capture)
{
	struct sampler_progress progress = sampler_progress(capture->sampler);
	double seconds = (double)progress.elapsed_ns / SECOND;
	if (progress.ticks > 1)
		log_progress("%.1f s, %" PRId64 " samples, %.0f Hz; Ctrl-C ends the capture", seconds,
			     progress.samples, (double)(progress.ticks - 1) / seconds);
}

/* Under --every this closes the interval, so that no sample is in two sets. */
static bool write_so_far(struct capture *capture, struct outputs *outputs, struct profile *profile)
{
	capture_collect(capture, profile);
	log_progress_done();
	bool written = outputs_write(outputs, profile);
	if (outputs->timestamped)
		time_profile_reset(profile);
	return written;
}

static bool record(struct capture *capture, const struct options *options, struct outputs *outputs,
		   struct profile *profile)
{
	struct error err;
	outputs_follow_target(outputs, &capture->target, true);
	outputs->quiet = options->timing.every_ns;
	capture->counter.keeps_time = options->flight.last_ns || outputs_use_time_axis(outputs);
	if (!sampler_start(capture->sampler, &err))
		return log_error(&err);
	if (options->flight.last_ns)
		return record_flight(capture, options, outputs);
	/* A program that pidprof started has the terminal to itself. */
	bool with_progress = !capture->target.child && isatty(STDERR_FILENO), written = true;
	struct intervals intervals = intervals_start(&options->timing);
	for (int64_t due_ns = intervals_next(&intervals);;) {
		enum wake wake = capture_wait(
			capture,
			MIN(due_ns,
			    clock_now() + (with_progress ? PROGRESS_NS
							 : sampler_garbage_check_ns(capture->sampler))));
		if (wake == WAKE_END)
			break;
		if (wake == WAKE_WRITE_NOW || clock_now() >= due_ns) {
			due_ns = intervals_next(&intervals);
			written &= write_so_far(capture, outputs, profile);
			if (outputs_are_unread(outputs))
				break;
		} else {
			capture_collect_garbage(capture, profile);
			if (with_progress)
				show_progress(capture);
		}
	}
	capture_stop(capture, profile);
	log_progress("naming frames; Ctrl-\\ abandons the results");
	written &= write_so_far(capture, outputs, profile);
	return outputs_finish(outputs) && written;
}

static int run(struct options *options)
{
	struct error err;
	scoped_profile profile;
	time_profile_init(&profile);
	scoped_outputs outputs;
	outputs_init(&outputs, &options->output);
	outputs_follow_timing(&outputs, &options->timing);
	outputs.will_have_time_axis = true;
	if (!outputs_check(&outputs, &profile, true, &err))
		return log_failure(&err);
	scoped_capture capture;
	bool recorded = capture_open(&capture, options, NULL, &err)
				? record(&capture, options, &outputs, &profile)
				: log_error(&err);
	if (!capture.target.child)
		return recorded ? EXIT_SUCCESS : EXIT_FAILURE;
	events_close(capture.events);
	/* The program may run for long after the capture, and delete its files. */
	pid_t child = capture.target.child;
	capture_deinit(&capture);
	int status = program_wait(child);
	return status || recorded ? status : EXIT_FAILURE;
}

const struct command record_command = {
	.name = "record",
	.arguments = "PID...\n--name REGEX | --cgroup PATH\n-- COMMAND [ARG...]",
	.help = "Sample every thread of a running process, and report where its time goes."
		"\vWith no -o, prints the top of the statistics and writes NAME.PID.TIME.stats, .pb.gz and "
		".dot, and .pstats for Python.\n\n"
		"Examples:\n"
		"  pidprof -d 10 1234                 ten seconds of process 1234\n"
		"  pidprof --by wall -o hang.svg 1234 draw what it waits for, until Ctrl-C\n"
		"  pidprof -s --threads -d 1m 1234    a pre-fork server and its workers\n"
		"  pidprof -d 1m --name '^nginx'      by name, across restarts\n"
		"  pidprof --trigger stall=200ms 1234 write what led up to each stall\n"
		"  pidprof -s -- make -j2             start a program and profile it\n\n"
		"Commands (pidprof COMMAND --help):\n"
		"  record   sample stacks; the default\n"
		"  report   view, convert, merge or compare saved profiles\n"
		"  dump     why it hangs: deadlocks, waits and every thread's stack\n"
		"  top      the hottest functions, live\n"
		"  objects  what is in memory, by type and by holder\n"
		"  heap     live allocations by call stack\n"
		"  maps     memory by mapping and by allocator",
	.groups = (const struct argp_child[]){ { .argp = &target_argp },
					       { .argp = &timing_argp },
					       { .argp = &sampling_argp },
					       { .argp = &kernel_argp },
					       { .argp = &flight_argp },
					       { .argp = &output_argp },
					       { .argp = &push_argp },
					       { .argp = &view_argp },
					       { 0 } },
	.starts_programs = true,
	.own_help =
		(const struct own_help[]){
			{ "by", "The value to rank and draw by: cpu (the default), wall, gil or samples" },
			{ "format", COMMON_FORMATS ", csv or trace" },
			{ "policy", NULL },
			{ "component", NULL },
			{ 0 } },
	.run = run,
};
