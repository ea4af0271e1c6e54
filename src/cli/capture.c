#include "cli/capture.h"

#include "cli/log.h"
#include "cli/sampling_notes.h"
#include "proc/usage.h"

bool capture_open(struct capture *capture, const struct options *options, struct sample_sink *sink,
		  struct error *err)
{
	const struct target_options *target = &options->target;
	*capture = (struct capture){ .events = events_open() };
	sampler_block_signals();
	modules_init(&capture->modules);
	counter_init(&capture->counter);
	capture->symbolizer = (struct stack_symbolizer){ .modules = &capture->modules,
							 .native.use_debuginfod = target->debuginfod };
	if (options->sampling.engine == ENGINE_PERF && perf_find_access(err) == PERF_NO_TIME)
		return false;
	int needs = TARGET_IS_STOPPED | (options->sampling.one_instant ? 0 : TARGET_IS_FOLLOWED) |
		    (options->timing.every_ns ? TARGET_MAY_COME_LATER : 0);
	if (!target_open(&capture->target, target, needs, err))
		return false;
	warn_of_old_kernel();
	capture->watches_descendants = !sink && !target->subprocesses && !capture->target.is_several &&
				       process_open(&capture->process, capture->target.pid);
	if (capture->watches_descendants && !capture->target.child)
		capture->descendants_cpu_ns = process_descendants_cpu_ns(&capture->process);
	struct sampler_options sampling = {
		.rate_hz = options->sampling.rate_hz,
		.duration_ns = options->timing.duration_ns,
		.engine = options->sampling.engine,
		.kernel_frames = options->sampling.kernel_frames,
		.one_instant = options->sampling.one_instant,
		.stop_all = options->sampling.stop_all,
		.reads_locals = options->dump.locals,
		.reads_awaiters = options->sampling.tasks,
		.subprocesses = target->subprocesses,
		.own_child = capture->target.child,
	};
	capture->sampler = sampler_create(capture->target.selection, &capture->modules,
					  sink ? sink : &capture->counter.sink, &sampling);
	if (options->sampling.tasks)
		capture->tasks = task_sampler_create(capture->target.selection, target->subprocesses,
						     sampling.rate_hz, target->debuginfod);
	return true;
}

void capture_deinit(struct capture *capture)
{
	if (capture->sampler)
		sampler_destroy(capture->sampler);
	task_sampler_destroy(capture->tasks);
	if (capture->watches_descendants)
		process_close(&capture->process);
	counter_deinit(&capture->counter);
	stack_symbolizer_deinit(&capture->symbolizer);
	modules_deinit(&capture->modules);
	table_deinit(&capture->notes_logged);
	target_deinit(&capture->target);
	*capture = (struct capture){ 0 };
}

enum wake capture_wait_for(struct capture *capture, bool sampling, int fd, int64_t deadline_ns)
{
	for (;;) {
		int64_t round_ns = sampling && capture->tasks ? task_sampler_run(capture->tasks) : NEVER;
		enum wake wake = events_wait_either(capture->events, fd,
						    sampling ? sampler_done_fd(capture->sampler) : -1,
						    MIN(round_ns, deadline_ns));
		if (wake != WAKE_TIMEOUT || round_ns >= deadline_ns || clock_now() >= deadline_ns)
			return wake;
	}
}

enum wake capture_wait(struct capture *capture, int64_t deadline_ns)
{
	enum wake wake = capture_wait_for(capture, true, -1, deadline_ns);
	if (wake != WAKE_SUSPEND)
		return wake == WAKE_READABLE ? WAKE_END : wake;
	sampler_stop(capture->sampler);
	log_progress_done();
	events_suspend();
	struct error err;
	return sampler_start(capture->sampler, &err) || log_error(&err) ? WAKE_TIMEOUT : WAKE_END;
}

void capture_stop(struct capture *capture, struct profile *profile)
{
	sampler_stop(capture->sampler);
	log_progress_done();
	if (*sampler_notice(capture->sampler)) {
		scoped_free char *note =
			text_format("sampling ended early: %s", sampler_notice(capture->sampler));
		log_message("%s", note);
		profile_add_note(profile, "%s", note);
	} else if (sampler_target_exited(capture->sampler) && capture->target.is_several) {
		log_message("the processes have exited");
	} else if (sampler_target_exited(capture->sampler) && !capture->target.child) {
		log_message("process %d has exited", capture->target.pid);
	}
}

void capture_log_notes(struct capture *capture, const struct profile *profile, size_t first)
{
	enum { REMEMBERED_NOTES = 1000 };
	if (table_count(&capture->notes_logged) > REMEMBERED_NOTES)
		table_deinit(&capture->notes_logged);
	for (size_t i = first; i < profile->notes.count && !capture->target.is_silent; i++) {
		const char *note = profile_text(profile, profile->notes.items[i]);
		bool added;
		table_put(&capture->notes_logged, note, strlen(note), &added);
		if (added)
			log_message("%s", note);
	}
}

void capture_note_omissions(struct capture *capture, const struct batch *batch, struct profile *profile,
			    size_t first)
{
	if (*batch->unsupported_python.text)
		profile_add_note(profile, "%s, so only native frames are shown",
				 batch->unsupported_python.text);
	if (*batch->refused_descendant.text)
		profile_add_note(profile, "descendants that may not be read are left out; the first: %s",
				 batch->refused_descendant.text);
	if (*batch->given_up.text)
		profile_add_note(profile, "a process was given up: %s", batch->given_up.text);
	if (batch->met_32_bit)
		profile_add_note(profile,
				 "a process ran 32-bit code, which pidprof cannot stop safely or read; "
				 "its time has no stacks");
	if (*batch->kernel_frames_lack.text)
		profile_add_note(profile, "%s", batch->kernel_frames_lack.text);
	capture_log_notes(capture, profile, first);
	if (!batch->early)
		target_note_refusals(&capture->target, profile);
}

/* The usual mistake with a server that forks its workers. */
static void note_busy_descendants(struct capture *capture, const struct batch *batch, struct profile *profile)
{
	enum { OUTWEIGHS = 10, LEAST_PART_OF_A_CORE = 100 };
	int64_t before_ns = capture->descendants_cpu_ns;
	if (!capture->watches_descendants || batch->early)
		return;
	capture->descendants_cpu_ns = process_descendants_cpu_ns(&capture->process);
	if (capture->descendants_cpu_ns - before_ns >
	    MAX(OUTWEIGHS * (profile->facts.user_ns + profile->facts.system_ns),
		MAX(profile->facts.duration_ns / LEAST_PART_OF_A_CORE, CPU_NOISE_NS)))
		profile_add_note(
			profile,
			"the target's child processes did nearly all the work; add -s to include them");
}

static void collect(struct capture *capture, struct batch taken, struct profile *profile)
{
	scoped(batch_deinit) struct batch batch = taken;
	scoped(counts_deinit) struct counts counts = counter_take(&capture->counter);
	size_t old_notes = profile->notes.count;
	counts_symbolize(&counts, &batch, &capture->symbolizer, profile);
	stack_symbolizer_release(&capture->symbolizer, &batch.retired);
	if (capture->tasks)
		task_sampler_collect(capture->tasks, batch.facts.duration_ns, profile);
	note_busy_descendants(capture, &batch, profile);
	capture_note_omissions(capture, &batch, profile, old_notes);
	sampling_notes_add(&counts, &batch, profile);
	profile->command = profile_add_text(profile, capture->target.title);
}

void capture_collect(struct capture *capture, struct profile *profile)
{
	collect(capture, sampler_take(capture->sampler), profile);
}

void capture_collect_early(struct capture *capture, struct profile *profile)
{
	collect(capture, sampler_take_early(capture->sampler), profile);
}

void capture_collect_garbage(struct capture *capture, struct profile *profile)
{
	/* Only a profile's axis can be made coarser. */
	enum { TRACKED_LIMIT = 1 << 18 };
	if (sampler_has_garbage(capture->sampler) || capture->counter.tracked > TRACKED_LIMIT ||
	    (capture->tasks && task_sampler_has_garbage(capture->tasks)))
		capture_collect_early(capture, profile);
}
