/* pidprof heap: live allocations by call stack. */
#include "cli/commands.h"
#include "cli/commands/heap_source.h"
#include "cli/intervals.h"
#include "cli/log.h"
#include "cli/output/delivery.h"
#include "cli/output/outputs.h"

enum {
	KEY_SAMPLE_INTERVAL = LONG_ONLY,
	KEY_FIXED_INTERVAL,
	KEY_DESPITE_SECCOMP,
	KEY_NO_HOOKS,
	GROWTH_RATE_HZ = 250
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct heap_options *heap = &((struct options *)state->input)->heap;
	struct error err;
	switch (key) {
	case KEY_SAMPLE_INTERVAL:
		if (!size_parse(argument, 1, 1 << 30, &heap->interval, &err))
			log_usage_error("%s", err.text);
		break;
	case KEY_FIXED_INTERVAL:
		heap->fixed_interval = true;
		break;
	case KEY_DESPITE_SECCOMP:
		heap->despite_seccomp = true;
		break;
	case KEY_NO_HOOKS:
		heap->no_hooks = true;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp heap_argp = {
	.options =
		(const struct argp_option[]){
			{ .doc = "Heap:", .group = GROUP_COMMAND },
			{ .name = "sample-interval",
			  .key = KEY_SAMPLE_INTERVAL,
			  .arg = "SIZE",
			  .doc = "Bytes between samples, on average (default 512K). It widens under load" },
			{ .name = "fixed-interval",
			  .key = KEY_FIXED_INTERVAL,
			  .doc = "Do not widen the sample interval under load. The target waits for every "
				 "sample, so this can slow it many times over" },
			{ .name = "despite-seccomp",
			  .key = KEY_DESPITE_SECCOMP,
			  .doc = "Hook a target whose seccomp filter is known to allow it" },
			{ .name = "no-hooks",
			  .key = KEY_NO_HOOKS,
			  .doc = "Change nothing, and show only where resident memory grows" },
			{ 0 },
		},
	.parser = parse,
};

static bool follow(struct heap_source *source, const struct timing_options *timing, struct outputs *outputs)
{
	struct intervals intervals = intervals_start(timing);
	int64_t end_ns = timing->duration_ns == NEVER ? NEVER : clock_now() + timing->duration_ns;
	bool written = true;
	for (int64_t due_ns = intervals_next(&intervals);;) {
		enum wake wake = heap_source_wait(source, MIN(due_ns, end_ns));
		if (wake == WAKE_END || clock_now() >= end_ns || outputs_are_unread(outputs))
			return heap_source_write(source, outputs, true) && written;
		if (wake == WAKE_WRITE_NOW || clock_now() >= due_ns) {
			due_ns = intervals_next(&intervals);
			written &= heap_source_write(source, outputs, false);
		}
	}
}

static int run(struct options *options)
{
	struct error err;
	if ((options->target.subprocesses || choice_is_several(&options->target.choice)) &&
	    options->heap.no_hooks)
		log_usage_error("heap --no-hooks follows one process; find the one that grows with pidprof "
				"maps -s --threads");
	options->sampling.rate_hz = GROWTH_RATE_HZ;
	/* Memory grows in page faults, which perf events may not be allowed to see. */
	options->sampling.engine = ENGINE_PTRACE;
	scoped_outputs outputs;
	outputs_init(&outputs, &options->output);
	outputs_follow_timing(&outputs, &options->timing);
	scoped_capture capture;
	scoped(heap_source_deinit) struct heap_source source = { .capture = &capture, .process.tasks = -1 };
	if (!capture_open(&capture, options, NULL, &err) || !heap_source_open(&source, options, &err) ||
	    !heap_source_start(&source, &outputs, &err))
		return log_failure(&err);
	outputs_follow_target(&outputs, &capture.target, true);
	outputs.quiet = options->output.push.url;
	bool written = follow(&source, &options->timing, &outputs);
	/* The target need not stay hooked for a slow server. */
	heap_source_deinit(&source);
	return outputs_finish(&outputs) && written ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command heap_command = {
	.name = "heap",
	.arguments = "PID...\n--name REGEX | --cgroup PATH",
	.help = "Sample a running process's allocations, and report what is still live by call stack. "
		"This is the only command that writes to the target's memory: it adds hooks, which do "
		"no harm if pidprof dies."
		"\vMemory from before the attach has no stacks; pidprof maps shows it.\n\n"
		"Examples:\n"
		"  pidprof heap -d 5m 1234                          what leaks\n"
		"  pidprof heap -s -d 5m 1234                       in a server's workers\n"
		"  pidprof heap --by allocated -o churn.svg 1234    what allocates most\n"
		"  pidprof heap --policy p.json --every 1m 1234     components over time\n"
		"  pidprof heap -d 1m -o p.heap 1234                for google-pprof",
	.groups = (const struct argp_child[]){ { .argp = &target_argp },
					       { .argp = &timing_argp },
					       { .argp = &heap_argp },
					       { .argp = &output_argp },
					       { .argp = &push_argp },
					       { .argp = &view_argp },
					       { 0 } },
	.own_help =
		(const struct own_help[]){
			{ "by", "The value to rank and draw by: bytes (the default), count, allocated, "
				"allocations or committed; without hooks, growth" },
			{ "format", COMMON_FORMATS ", csv or heap" },
			{ 0 } },
	.run = run,
};
