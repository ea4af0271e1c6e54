#include "cli/commands/memory_command.h"

#include "base/file.h"
#include "base/priority.h"
#include "cli/capture.h"
#include "cli/intervals.h"
#include "cli/log.h"
#include "cli/output/delivery.h"
#include "cli/output/outputs.h"
#include "cli/output/trend.h"
#include "proc/access.h"
#include "proc/pagemap.h"
#include "space/core_space.h"
#include "space/core_title.h"
#include "space/live.h"

#include <unistd.h>

bool memory_command_progress(void *context, const char *stage, double done)
{
	struct memory_command *command = context;
	if (clock_now() - command->shown_ns < PROGRESS_NS)
		return true;
	command->shown_ns = clock_now();
	log_progress("%s: %.0f%%", stage, 100 * MIN(done, 1));
	enum wake wake = events_wait(command->events, -1, 0);
	if (wake == WAKE_SUSPEND)
		events_suspend();
	command->interrupted |= wake == WAKE_END;
	return !command->interrupted;
}

/* An open pagemap belongs to one address space, and is empty once that is gone. */
bool memory_command_check_process(void *context, struct error *err)
{
	const struct memory_command *command = context;
	const struct process *process = command->process;
	uint64_t entry;
	if (!process || command->pagemap < 0 || pread(command->pagemap, &entry, sizeof entry, 0) != 0)
		return true;
	return fail(err,
		    process_live_thread(process) ? "process %d called exec during the census; try again"
						 : "process %d exited during the census",
		    process->pid);
}

static uint32_t labels_of(struct profile *profile, pid_t pid, const char *name)
{
	struct label labels[] = { profile_number_label(profile, LABEL_PID, pid),
				  profile_text_label(profile, LABEL_PROCESS, name) };
	return profile_add_labels(profile, labels, pid ? COUNT_OF(labels) : 0);
}

static enum memory_result add_process(struct memory_command *command, const struct process *process,
				      bool is_selected, struct profile *profile, struct error *err)
{
	struct status status = { 0 };
	if (!status_read(process->pid, &status) || process_has_exited(process)) {
		error_set(err, "process %d has exited", process->pid);
		return MEMORY_NOT_APPLICABLE;
	}
	scoped_fd pagemap = pagemap_open(process_live_thread(process));
	command->process = process;
	command->pagemap = pagemap;
	scoped(modules_deinit) struct modules modules;
	modules_init(&modules);
	scoped(space_deinit) struct space space = space_of_process(process, &modules);
	if (command->needs_space)
		space_refresh_modules(&space);
	struct memory_subject subject = { process, NULL, command->needs_space ? &space : NULL,
					  labels_of(profile, process->pid, status.name), is_selected };
	enum memory_result result = command->add_subject(command, &subject, profile, err);
	/* Any other reason would be a guess, and one child's end must not spoil the census of the rest. */
	if (result != MEMORY_DONE && !command->interrupted && !memory_command_check_process(command, err))
		result = MEMORY_NOT_APPLICABLE;
	command->process = NULL;
	return result;
}

static bool take(struct memory_command *command, const struct target *target, struct profile *profile,
		 struct error *err)
{
	if (command->begin)
		command->begin(command);
	command->shown_ns = clock_now();
	profile->facts.start_ns = clock_read(CLOCK_REALTIME);
	/* It changes with an exec, and some servers rewrite it. */
	scoped_free char *title = target->is_several ? NULL : process_command_line(target->pid);
	profile->command = profile_add_text(profile, title && *title ? title : target->title);
	scoped_vec pid_vec selected = { 0 };
	scoped_vec pid_vec pids = { 0 };
	selection_list(target->selection, &selected);
	selection_list_families(target->selection, command->options->target.subprocesses, &pids);
	error_set(err, target->is_several ? "no process is left" : "process %d has exited", target->pid);
	size_t processes = 0, left_out = 0;
	bool failed = false;
	for (size_t i = 0; i < pids.count && !failed; i++) {
		scoped(process_close) struct process process = { .tasks = -1 };
		struct error why;
		bool is_selected = pids_contain(&selected, pids.items[i]);
		if (!(is_selected ? process_open(&process, pids.items[i])
				  : access_open(&process, pids.items[i], &why)))
			continue;
		enum memory_result result = add_process(command, &process, is_selected, profile, &why);
		processes += result == MEMORY_DONE;
		failed = result == MEMORY_FAILED;
		if (failed || (result != MEMORY_DONE && is_selected &&
			       !(target->is_several && process_has_exited(&process)) && !left_out++))
			*err = why;
	}
	log_progress_done();
	if (processes > 1)
		profile_add_note(
			profile,
			"several processes are summed, so what they share since a fork counts in each");
	if (left_out && target->is_several)
		profile_add_note(profile, "%zu of the processes could not be read; the first: %s", left_out,
				 err->text);
	target_note_refusals(target, profile);
	if (!command->options->target.subprocesses)
		target_note_children(target, profile);
	return !failed && processes && command->finish(command, profile, err);
}

static bool has_none_left(const struct target *target)
{
	scoped_vec pid_vec pids = { 0 };
	selection_list(target->selection, &pids);
	vec_each (pid, &pids) {
		scoped(process_close) struct process process = { .tasks = -1 };
		if (process_open(&process, *pid) && !process_has_exited(&process))
			return false;
	}
	return true;
}

static bool await_next(struct memory_command *command, const struct intervals *intervals)
{
	const struct timing_options *timing = intervals->timing;
	int64_t due_ns = intervals_next_through_end(intervals);
	for (enum wake wake; due_ns != NEVER && timing->every_ns &&
			     (wake = events_wait(command->events, -1, due_ns)) != WAKE_END;) {
		if (wake == WAKE_SUSPEND)
			events_suspend();
		else if (wake != WAKE_RESIZE)
			return true;
	}
	return false;
}

static bool repeat(struct memory_command *command, const struct target *target, struct outputs *outputs)
{
	const struct options *options = command->options;
	struct intervals intervals = intervals_start(&options->timing);
	struct error err;
	scoped(trend_deinit) struct trend trend;
	if (!trend_init(&trend, outputs, &err))
		return log_error(&err);
	bool written = true, has_profile = false;
	do {
		scoped_profile profile;
		profile_init(&profile);
		command->add_columns(&profile);
		if (!take(command, target, &profile, &err)) {
			bool has_ended = has_none_left(target),
			     goes_on = selection_follows(target->selection) && !command->interrupted;
			if (!goes_on || !has_ended)
				log_error(&err);
			written &= !goes_on || has_ended;
			if (goes_on)
				continue;
			written &= has_profile && (command->interrupted || has_ended);
			break;
		}
		has_profile = true;
		/* Under --every, standard output has the first table and then the changes, unless it has a
		 * format of its own. */
		bool writes = !options->timing.every_ns || outputs->named.count || outputs->stem ||
			      options->output.push.url;
		if (writes)
			written &= outputs_write(outputs, &profile);
		if (!options->timing.every_ns || outputs_use_stream(outputs) || options->output.push.url)
			continue;
		struct error cause;
		bool classified = outputs_classify(outputs, &profile, &cause) || log_error(&cause);
		if (!classified || !trend_add(&trend, &profile)) {
			written = false;
			if (!writes)
				outputs_recover(outputs, classified ? &trend.previous : &profile);
		}
	} while (!outputs_are_unread(outputs) && await_next(command, &intervals));
	return trend_conclude(&trend) && written;
}

static bool add_core(struct memory_command *command, struct core *core, struct profile *profile,
		     struct error *err)
{
	scoped(modules_deinit) struct modules modules;
	modules_init(&modules);
	scoped(space_deinit) struct space space = { 0 };
	if (command->needs_space) {
		if (!space_open_core(&space, core, command->options->target.root, &modules, err))
			return false;
		space_refresh_modules(&space);
	}
	scoped_free char *title = core_title(core);
	profile->command = profile_add_text(profile, title);
	vec_each (note, &core->notes)
		profile_add_note(profile, "%s", *note);
	struct memory_subject subject = { NULL, core, command->needs_space ? &space : NULL,
					  labels_of(profile, core->process.pid, core->process.name), true };
	bool added = command->add_subject(command, &subject, profile, err) == MEMORY_DONE;
	log_progress_done();
	return added && command->finish(command, profile, err);
}

static int run_on_core(struct memory_command *command, struct outputs *outputs, struct profile *profile)
{
	const struct options *options = command->options;
	struct error err;
	scoped_core core;
	if (!core_open(&core, options->target.core, &err))
		return log_failure(&err);
	if (options->output.directory)
		outputs_default_to_files(outputs, core.process.name, core.process.pid);
	command->events = events_open();
	command->shown_ns = clock_now();
	if (!add_core(command, &core, profile, &err))
		return log_failure(&err);
	return outputs_write(outputs, profile) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int memory_command_run(struct memory_command *command, struct options *options)
{
	struct error err;
	if (options->timing.duration_ns != NEVER && !options->timing.every_ns)
		log_usage_error("--duration needs --every here; without both, one look is taken at once");
	command->options = options;
	scoped_profile shape;
	profile_init(&shape);
	command->add_columns(&shape);
	scoped_outputs outputs;
	outputs_init(&outputs, &options->output);
	outputs_follow_timing(&outputs, &options->timing);
	outputs.whole_to_pipe = true;
	outputs.quiet = outputs.has_trend = options->timing.every_ns;
	bool wants_files = options->output.directory || options->timing.keep;
	if (!outputs_check(&outputs, &shape, wants_files, &err))
		return log_failure(&err);
	if (options->target.core)
		return run_on_core(command, &outputs, &shape);
	scoped(target_deinit) struct target target;
	if (!target_open(&target, &options->target,
			 options->timing.every_ns ? TARGET_IS_FOLLOWED | TARGET_MAY_COME_LATER : 0, &err))
		return log_failure(&err);
	outputs_follow_target(&outputs, &target, wants_files);
	command->events = events_open();
	sampler_block_signals();
	priority_leave_to_sampler();
	bool done = repeat(command, &target, &outputs);
	return outputs_finish(&outputs) && done ? EXIT_SUCCESS : EXIT_FAILURE;
}
