/* pidprof dump: every thread's stack at one instant. */
#include "base/clock.h"
#include "cli/capture.h"
#include "cli/commands.h"
#include "cli/log.h"
#include "cli/output/snapshot_outputs.h"
#include "snapshot/core.h"
#include "snapshot/live.h"
#include "snapshot/tasks.h"
#include "snapshot/waits/waits.h"

/* Perf events give the kernel frames of running threads, from just before the tick. */
enum { KERNEL_FRAMES_RATE_HZ = 2000 };

/* Other commands get these headings from options that dump lacks. */
static const struct argp headings_argp = {
	.options = (const struct argp_option[]){ { .doc = "Capture:", .group = GROUP_CAPTURE },
						 { .doc = "View:", .group = GROUP_VIEW },
						 { 0 } },
};

static int run_on_core(const struct options *options)
{
	const struct target_options *target = &options->target;
	scoped(modules_deinit) struct modules modules;
	modules_init(&modules);
	scoped(stack_symbolizer_deinit) struct stack_symbolizer symbolizer = { .modules = &modules,
									       .native.use_debuginfod =
										       target->debuginfod };
	struct error err;
	scoped(core_snapshot_deinit) struct core_snapshot source;
	if (!core_snapshot_open(&source, target->core, target->root, &modules, &err))
		return log_failure(&err);
	source.walker.reads_locals = options->dump.locals;
	scoped(snapshot_deinit) struct snapshot snapshot;
	snapshot_init(&snapshot);
	core_snapshot_fill(&source, &snapshot, &symbolizer, options->output.view.frames);
	snapshot_find_waits(&snapshot, &source.threads, &symbolizer, false);
	snapshot_add_tasks(&snapshot, &source.threads, &symbolizer, options->output.view.frames);
	vec_each (note, &snapshot.names.notes)
		log_message("%s", profile_text(&snapshot.names, *note));
	return snapshot_outputs_write(&options->output, &snapshot) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(struct options *options)
{
	if (options->target.core)
		return run_on_core(options);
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
	snapshot.command = snapshot_text(&snapshot, capture.target.title);
	capture_stop(&capture, &snapshot.names);
	events_close(capture.events);

	scoped(batch_deinit) struct batch batch = sampler_take(capture.sampler);
	size_t logged_notes = snapshot.names.notes.count;
	snapshot_fill(&snapshot, &sink.threads, host_arch, &batch.stacks, &capture.symbolizer,
		      options->output.view.frames);
	snapshot_find_waits(&snapshot, &sink.threads, &capture.symbolizer, true);
	snapshot_add_tasks(&snapshot, &sink.threads, &capture.symbolizer, options->output.view.frames);
	vec_each (process, &snapshot.processes) {
		scoped_free char *title = process_command_line(vec_last(&process->threads).tid);
		process->title = snapshot_text(&snapshot, title);
	}
	stack_symbolizer_release(&capture.symbolizer, &batch.retired);
	if (!options->target.subprocesses)
		target_note_children(&capture.target, &snapshot.names);
	capture_note_omissions(&capture, &batch, &snapshot.names, logged_notes);
	return snapshot_outputs_write(&options->output, &snapshot) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command dump_command = {
	.name = "dump",
	.arguments = "PID...\n--name REGEX | --cgroup PATH\n--core FILE",
	.help = "Say why a process hangs: its deadlocks, and every thread's stack and what it waits for."
		"\vThreads with the same stack and the same wait are grouped. The innermost frame comes "
		"first. Asyncio tasks, greenlets and goroutines follow the threads.\n\n"
		"Examples:\n"
		"  pidprof dump 1234           why is it stuck?\n"
		"  pidprof dump -s 1234        its child processes too\n"
		"  pidprof dump --locals 1234  with the values in Python's frames",
	.groups = (const struct argp_child[]){ { .argp = &target_argp },
					       { .argp = &core_argp },
					       { .argp = &root_argp },
					       { .argp = &headings_argp },
					       { .argp = &kernel_argp },
					       { .argp = &snapshot_argp },
					       { .argp = &frames_argp },
					       { 0 } },
	.own_help = (const struct own_help[]){ { "subprocesses", "Include descendants" }, { 0 } },
	.run = run,
};
