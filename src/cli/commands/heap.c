/* pidprof heap: live allocations by call stack. */
#include "cli/capture.h"
#include "cli/commands.h"
#include "cli/intervals.h"
#include "cli/log.h"
#include "cli/output/delivery.h"
#include "cli/output/outputs.h"
#include "heap/growth.h"
#include "heap/tracker_tree.h"

#include <inttypes.h>

#define GROWTH_STEP_NS (20 * MILLISECOND)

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

/* Where a heap profile comes from: hooks in one process or in a tree of them, or failing those, growth beside
 * samples. */
struct source {
	struct capture *capture;
	struct process process;
	struct tracker *tracker;
	struct tracker_tree *tree;
	int64_t update_due_ns; /* of the tree */
	struct growth growth;
};

static void add_columns(const struct source *source, struct profile *profile)
{
	profile_init(profile);
	(source->tracker || source->tree ? profile_add_heap_columns : profile_add_growth_columns)(profile);
}

static enum wake wait_hooked(struct source *source, int64_t deadline_ns)
{
	enum wake wake = events_wait(source->capture->events, tracker_done_fd(source->tracker),
				     MIN(deadline_ns, clock_now() + PROGRESS_NS));
	log_progress("%" PRId64 " allocations sampled; Ctrl-C ends the capture",
		     tracker_samples(source->tracker));
	if (wake == WAKE_SUSPEND) {
		tracker_pause(source->tracker);
		log_progress_done();
		events_suspend();
		tracker_resume(source->tracker);
	}
	if (wake == WAKE_TIMEOUT)
		tracker_release_modules(source->tracker, &source->capture->symbolizer);
	return wake == WAKE_READABLE ? WAKE_END : wake;
}

static enum wake wait_for_tree(struct source *source, int64_t deadline_ns)
{
	enum wake wake = events_wait(source->capture->events, -1, MIN(deadline_ns, source->update_due_ns));
	log_progress("%" PRId64 " allocations sampled; Ctrl-C ends the capture",
		     tracker_tree_samples(source->tree));
	if (wake == WAKE_SUSPEND) {
		tracker_tree_pause(source->tree);
		log_progress_done();
		events_suspend();
		tracker_tree_resume(source->tree);
	}
	if (wake == WAKE_TIMEOUT && clock_now() >= source->update_due_ns)
		source->update_due_ns = tracker_tree_update(source->tree);
	return source->update_due_ns == NEVER ? WAKE_END : wake;
}

static running_stack_vec running_stacks(const struct counts *counts, const struct batch *batch)
{
	running_stack_vec stacks = { 0 };
	for (uint32_t id = 0; id < table_count(&counts->rows); id++) {
		const struct counts_row *row = table_key(&counts->rows, id);
		const struct weights *weights = table_value(&counts->rows, id);
		uint32_t stack = row->observation.stack;
		if (weights->cpu_ns && !batch_stack_is_marker(batch, stack))
			vec_push(&stacks,
				 (struct running_stack){ table_key(&batch->stacks, stack),
							 table_key_size(&batch->stacks, stack),
							 table_key(&counts->identities, row->identity),
							 weights->cpu_ns });
	}
	return stacks;
}

static enum wake wait_growing(struct source *source, int64_t deadline_ns)
{
	enum wake wake = capture_wait(source->capture, MIN(deadline_ns, clock_now() + GROWTH_STEP_NS));
	scoped(batch_deinit) struct batch batch = sampler_take(source->capture->sampler);
	scoped(counts_deinit) struct counts counts = counter_take(&source->capture->counter);
	scoped_vec running_stack_vec running = running_stacks(&counts, &batch);
	growth_add(&source->growth, process_live_thread(&source->process), &running, &batch.facts);
	allocation_table_release_modules(&source->growth.allocations, NULL, &source->capture->symbolizer,
					 &batch.retired);
	free(allocation_table_merge_sites(&source->growth.allocations));
	return wake;
}

static struct capture_facts facts_of(const struct source *source)
{
	return source->tree ? tracker_tree_facts(source->tree) : tracker_facts(source->tracker);
}

static void collect_hooked(struct source *source, struct profile *profile, bool last)
{
	struct tracker_tree *tree = source->tree;
	int64_t duration_ns = facts_of(source).duration_ns;
	struct estimate estimate =
		tree ? tracker_tree_collect(tree, profile)
		     : tracker_collect(source->tracker, &source->capture->symbolizer, profile);
	profile->facts.duration_ns = duration_ns;
	estimate_add_notes(&estimate, profile);
	size_t first_warning = profile->notes.count;
	estimate_add_warnings(&estimate, profile);
	if (tree)
		tracker_tree_add_warnings(tree, profile);
	else
		tracker_add_warnings(source->tracker, profile);
	if (last && tree)
		tracker_tree_finish(tree, profile);
	else if (last)
		tracker_finish(source->tracker, profile);
	profile->facts = facts_of(source);
	profile->facts.duration_ns = duration_ns;
	capture_log_notes(source->capture, profile, first_warning);
	target_note_refusals(&source->capture->target, profile);
	if (!tree)
		target_note_children(&source->capture->target, profile);
}

static bool write_now(struct source *source, struct outputs *outputs, bool last)
{
	scoped_profile profile;
	add_columns(source, &profile);
	if (source->tracker && tracker_was_displaced(source->tracker)) {
		log_message("cannot hook process %d: another pidprof heap has attached to it; end that first",
			    source->capture->target.pid);
		return false;
	}
	bool hooked = source->tracker || source->tree;
	if (hooked)
		collect_hooked(source, &profile, last);
	else
		growth_collect(&source->growth, &source->capture->symbolizer, &profile);
	if (last && !hooked)
		capture_stop(source->capture, &profile);
	profile.command = profile_add_text(&profile, source->capture->target.title);
	/* Sets are named after their start, and here they all start at the attach. */
	outputs->stamp_at_end = outputs->timestamped;
	log_progress_done();
	return outputs_write(outputs, &profile);
}

static bool follow(struct source *source, const struct timing_options *timing, struct outputs *outputs)
{
	struct intervals intervals = intervals_start(timing);
	int64_t end_ns = timing->duration_ns == NEVER ? NEVER : clock_now() + timing->duration_ns;
	bool written = true;
	for (int64_t due_ns = intervals_next(&intervals);;) {
		enum wake wake = (source->tree      ? wait_for_tree
				  : source->tracker ? wait_hooked
						    : wait_growing)(source, MIN(due_ns, end_ns));
		if (wake == WAKE_END || clock_now() >= end_ns || outputs_are_unread(outputs))
			return write_now(source, outputs, true) && written;
		if (wake == WAKE_WRITE_NOW || clock_now() >= due_ns) {
			due_ns = intervals_next(&intervals);
			written &= write_now(source, outputs, false);
		}
	}
}

static bool prepare_hooks(struct source *source, const struct options *options, struct error *err)
{
	const struct heap_options *heap = &options->heap;
	if (options->target.subprocesses || source->capture->target.is_several) {
		source->tree = tracker_tree_create(
			source->capture->target.selection,
			(struct tree_options){ (uint64_t)heap->interval, options->target.subprocesses,
					       heap->fixed_interval, heap->despite_seccomp,
					       options->target.debuginfod });
		return true;
	}
	struct process process;
	struct error why;
	if (!process_open(&source->process, source->capture->target.pid) ||
	    !process_open(&process, source->capture->target.pid))
		return fail(err, "process %d has exited", source->capture->target.pid);
	source->tracker = tracker_create(process, &source->capture->modules, (uint64_t)heap->interval,
					 heap->fixed_interval);
	if (!heap->no_hooks && tracker_examine(source->tracker, heap->despite_seccomp, &why))
		return true;
	if (!heap->no_hooks) {
		log_message("process %d is left unchanged, because %s", source->capture->target.pid,
			    why.text);
		log_message("showing where its resident memory grows instead");
	}
	tracker_destroy(source->tracker);
	source->tracker = NULL;
	growth_init(&source->growth, process_live_thread(&source->process));
	return true;
}

static bool start(struct source *source, struct outputs *outputs, struct error *err)
{
	scoped_profile shape;
	add_columns(source, &shape);
	if (!outputs_check(outputs, &shape, true, err))
		return false;
	struct error why;
	if (source->capture->target.is_several)
		return tracker_tree_start(source->tree, &why) ||
		       fail(err, "cannot hook any of the processes: %s", why.text);
	if (source->tree)
		return tracker_tree_start(source->tree, &why) ||
		       fail(err, "cannot hook process %d or any descendant: %s", source->capture->target.pid,
			    why.text);
	if (!source->tracker)
		return sampler_start(source->capture->sampler, err);
	tracker_start(source->tracker);
	return tracker_await_hooks(source->tracker, &why) ||
	       fail(err, "cannot hook process %d: %s", source->capture->target.pid, why.text);
}

static void source_deinit(struct source *source)
{
	if (source->tracker)
		tracker_destroy(source->tracker);
	if (source->tree)
		tracker_tree_destroy(source->tree);
	growth_deinit(&source->growth);
	process_close(&source->process);
	*source = (struct source){ .process.tasks = -1 };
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
	scoped(source_deinit) struct source source = { .capture = &capture, .process.tasks = -1 };
	if (!capture_open(&capture, options, NULL, &err) || !prepare_hooks(&source, options, &err) ||
	    !start(&source, &outputs, &err))
		return log_failure(&err);
	outputs_follow_target(&outputs, &capture.target, true);
	outputs.quiet = options->output.push.url;
	bool written = follow(&source, &options->timing, &outputs);
	/* The target need not stay hooked for a slow server. */
	source_deinit(&source);
	return outputs_finish(&outputs) && written ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command heap_command = {
	.name = "heap",
	.arguments = "PID...\n--name REGEX | --cgroup PATH",
	.help = "Sample a running process's allocations, and report what is still live by call stack. "
		"This is the only command that writes to the target's memory: it adds hooks, which keep "
		"working if pidprof dies."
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
