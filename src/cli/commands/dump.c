/* pidprof dump: every thread's stack at one instant. */
#include "base/clock.h"
#include "cli/capture.h"
#include "cli/commands.h"
#include "cli/log.h"
#include "cli/output/outputs.h"
#include "snapshot/live.h"

/* Perf events give the kernel frames of running threads, from just before the tick. */
enum { KERNEL_FRAMES_RATE_HZ = 2000 };

static int run(struct options *options)
{
	/* The first tick is always taken, however short the capture. */
	options->timing.duration_ns = 1;
	options->sampling.stop_all = options->sampling.one_instant = true;
	options->sampling.rate_hz = KERNEL_FRAMES_RATE_HZ;

	struct error err;
	scoped(snapshot_sink_deinit) struct snapshot_sink sink;
	snapshot_sink_init(&sink);
	scoped_capture capture;
	if (!capture_open(&capture, options, &sink.sink, &err) || !sampler_start(capture.sampler, &err))
		return log_failure(&err);
	while (capture_wait(&capture, NEVER) != WAKE_END)
		continue;
	scoped(snapshot_deinit) struct snapshot snapshot;
	snapshot_init(&snapshot);
	snapshot.command = snapshot_text(&snapshot, capture.command_line);
	capture_stop(&capture, &snapshot.names);
	events_close(capture.events);

	scoped(batch_deinit) struct batch batch = sampler_take(capture.sampler);
	size_t logged_notes = snapshot.names.notes.count;
	snapshot_sink_collect(&sink, &batch, &capture.symbolizer, options->output.view.frames, &snapshot);
	stack_symbolizer_release(&capture.symbolizer, &batch.retired);
	capture_note_omissions(&capture, &batch, &snapshot.names, logged_notes);
	write_thread_stacks(&snapshot, stdout);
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
	.groups =
		(const struct argp_child[]){
			{ .argp = &target_argp }, { .argp = &kernel_argp }, { .argp = &frames_argp }, { 0 } },
	.run = run,
};
