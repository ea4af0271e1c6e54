#include "cli/commands/heap_source.h"

#include "cli/log.h"
#include "cli/output/delivery.h"

#include <inttypes.h>

#define GROWTH_STEP_NS (20 * MILLISECOND)

static void add_columns(const struct heap_source *source, struct profile *profile)
{
	profile_init(profile);
	(source->tracker || source->tree ? profile_add_heap_columns : profile_add_growth_columns)(profile);
}

static void suspend(struct heap_source *source)
{
	if (source->tree)
		tracker_tree_pause(source->tree);
	else
		tracker_pause(source->tracker);
	log_progress_done();
	events_suspend();
	if (source->tree)
		tracker_tree_resume(source->tree);
	else
		tracker_resume(source->tracker);
}

static enum wake wait_with_hooks(struct heap_source *source, int done_fd, int64_t deadline_ns)
{
	enum wake wake = events_wait(source->capture->events, done_fd, deadline_ns);
	log_progress("%" PRId64 " allocations sampled; Ctrl-C ends the capture",
		     source->tree ? tracker_tree_samples(source->tree) : tracker_samples(source->tracker));
	if (wake == WAKE_SUSPEND)
		suspend(source);
	return wake;
}

static enum wake wait_for_one(struct heap_source *source, int64_t deadline_ns)
{
	enum wake wake = wait_with_hooks(source, tracker_done_fd(source->tracker),
					 MIN(deadline_ns, clock_now() + PROGRESS_NS));
	if (wake == WAKE_TIMEOUT)
		tracker_release_modules(source->tracker, &source->capture->symbolizer);
	return wake == WAKE_READABLE ? WAKE_END : wake;
}

static enum wake wait_for_tree(struct heap_source *source, int64_t deadline_ns)
{
	enum wake wake = wait_with_hooks(source, -1, MIN(deadline_ns, source->update_due_ns));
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

static enum wake wait_growing(struct heap_source *source, int64_t deadline_ns)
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

enum wake heap_source_wait(struct heap_source *source, int64_t deadline_ns)
{
	return (source->tree      ? wait_for_tree
		: source->tracker ? wait_for_one
				  : wait_growing)(source, deadline_ns);
}

static struct capture_facts facts_of(const struct heap_source *source)
{
	return source->tree ? tracker_tree_facts(source->tree) : tracker_facts(source->tracker);
}

static void collect_hooked(struct heap_source *source, struct profile *profile, bool last)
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

bool heap_source_write(struct heap_source *source, struct outputs *outputs, bool last)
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

bool heap_source_open(struct heap_source *source, const struct options *options, struct error *err)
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

bool heap_source_start(struct heap_source *source, struct outputs *outputs, struct error *err)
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

void heap_source_deinit(struct heap_source *source)
{
	if (source->tracker)
		tracker_destroy(source->tracker);
	if (source->tree)
		tracker_tree_destroy(source->tree);
	growth_deinit(&source->growth);
	process_close(&source->process);
	*source = (struct heap_source){ .process.tasks = -1 };
}
