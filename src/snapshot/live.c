#include "snapshot/live.h"

struct sightings {
	bool seen;
	struct seen_thread thread;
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
	sightings_of(thread)->thread.observation = sample->observation;
}

static void add_cpu_sample(struct sample_sink *sink, sink_state *thread, const struct cpu_sample *sample)
{
	(void)sink;
	if (!sample->timed)
		sightings_of(thread)->latest = *sample;
}

static void note_capture(sink_state *thread, const struct stack_capture *capture)
{
	seen_thread_note_capture(&sightings_of(thread)->thread, capture);
}

static void forget_thread(sink_state thread)
{
	seen_thread_deinit(&((struct sightings *)thread)->thread);
	free(thread);
}

static void report_thread(struct sample_sink *sink, struct batch *batch, const struct thread_report *report)
{
	(void)batch;
	struct sightings *sightings = sightings_of(report->state);
	struct seen_thread *thread = &sightings->thread;
	/* A thread stops only on its way out of the kernel, so just a perf event shows what it was doing
	 * there. */
	bool in_kernel = report->identity.tid && sightings->latest.in_kernel &&
			 thread->observation.state == STATE_RUNNING;
	if (in_kernel)
		thread->observation = (struct observation){ sightings->latest.stack, NO_SYSCALL,
							    STATE_RUNNING, sightings->latest.gil };
	if (!sightings->seen && !in_kernel)
		return;
	thread->identity = report->identity;
	if (report->fate != THREAD_LIVES)
		thread->stack = NULL;
	vec_push(&((struct snapshot_sink *)sink)->threads, *thread);
	*sightings = (struct sightings){ 0 };
}

void snapshot_sink_init(struct snapshot_sink *sink)
{
	*sink = (struct snapshot_sink){ .sink = { add_sample, add_cpu_sample, report_thread, forget_thread,
						  .note_capture = note_capture } };
}

void snapshot_sink_deinit(struct snapshot_sink *sink)
{
	seen_threads_deinit(&sink->threads);
}
