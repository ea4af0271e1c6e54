#include "snapshot/live.h"

struct sightings {
	bool seen;
	struct observation observation;
	struct cpu_sample latest;
};

static struct sightings *sightings_of(sink_state *thread)
{
	if (!*thread)
		*thread = allocate(1, sizeof(struct sightings));
	return *thread;
}

static void add_sample(struct sample_sink *sink, sink_state *thread, const struct timed_sample *sample)
{
	(void)sink;
	if (sample->to.tick == sample->from.tick)
		return;
	sightings_of(thread)->seen = true;
	sightings_of(thread)->observation = sample->observation;
}

static void add_cpu_sample(struct sample_sink *sink, sink_state *thread, const struct cpu_sample *sample)
{
	(void)sink;
	if (!sample->timed)
		sightings_of(thread)->latest = *sample;
}

static void report_thread(struct sample_sink *sink, struct batch *batch, const struct thread_report *report)
{
	(void)batch;
	scoped_free struct sightings *sightings = sightings_of(report->state);
	*report->state = NULL;
	/* A thread stops only on its way out of the kernel, so just a perf event shows what it was doing
	 * there. */
	bool in_kernel = report->identity.tid && sightings->latest.in_kernel &&
			 sightings->observation.state == STATE_RUNNING;
	if (in_kernel)
		sightings->observation = (struct observation){ sightings->latest.stack, NO_SYSCALL,
							       STATE_RUNNING, sightings->latest.gil };
	if (sightings->seen || in_kernel)
		vec_push(&((struct snapshot_sink *)sink)->threads,
			 (struct seen_thread){ report->identity, sightings->observation });
}

void snapshot_sink_init(struct snapshot_sink *sink)
{
	*sink = (struct snapshot_sink){ .sink = { add_sample, add_cpu_sample, report_thread,
						  .forget_thread = free } };
}

void snapshot_sink_deinit(struct snapshot_sink *sink)
{
	vec_deinit(&sink->threads);
}

static int compare_threads(const void *left, const void *right)
{
	const struct identity *a = &((const struct seen_thread *)left)->identity,
			      *b = &((const struct seen_thread *)right)->identity;
	if (a->pid != b->pid)
		return COMPARE(a->pid, b->pid);
	return COMPARE(a->tid == a->pid ? 0 : a->tid, b->tid == b->pid ? 0 : b->tid);
}

static id_vec name_stacks(const struct snapshot_sink *sink, const struct batch *batch,
			  struct stack_symbolizer *symbolizer, struct profile *names)
{
	id_vec stacks = { 0 };
	scoped(symbolization_deinit) struct symbolization symbolization;
	symbolization_init(&symbolization, symbolizer, names);
	vec_each (thread, &sink->threads)
		vec_push(&stacks, symbolize_stack(&symbolization, &batch->stacks, thread->observation.stack));
	return stacks;
}

void snapshot_sink_collect(struct snapshot_sink *sink, const struct batch *batch,
			   struct stack_symbolizer *symbolizer, enum frame_mode mode,
			   struct snapshot *snapshot)
{
	vec_sort(&sink->threads, compare_threads);
	scoped_vec id_vec stacks = name_stacks(sink, batch, symbolizer, &snapshot->names);
	uint32_t no_frames = profile_add_marker(&snapshot->names, FRAME_NO_PYTHON);
	scoped(frame_roles_deinit) struct frame_roles roles;
	frame_roles_init(&roles, &snapshot->names);
	scoped_vec id_vec storage = { 0 };
	for (size_t i = 0; i < stacks.count; i++) {
		const struct identity *identity = &sink->threads.items[i].identity;
		struct observation observation = sink->threads.items[i].observation;
		struct snapshot_thread *thread = snapshot_add_thread(
			snapshot, identity->pid, identity->process, identity->tid, identity->thread);
		thread->state = snapshot_text(snapshot, observation_state_text(observation));
		thread->syscall = snapshot_text(snapshot, observation_syscall_text(observation).text);
		thread->gil = snapshot_text(snapshot, observation_gil_text(observation));
		struct id_list shown = frames_shown(
			&roles, mode, profile_stack(&snapshot->names, stacks.items[i]), &storage);
		snapshot_set_frames(snapshot, thread,
				    shown.count ? shown : (struct id_list){ &no_frames, 1 });
	}
}
