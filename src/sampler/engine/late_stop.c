#include "sampler/engine/late_stop.h"

/* More CPU time than a thread needs to wake and come to a stop. */
#define STOPPING_CPU_NS (50 * MICROSECOND)

/* The time of a shorter call may as well count in the next batch. */
#define OVERDUE_NS (50 * MILLISECOND)

void late_stop_begin(const struct tick_context *context, struct thread *thread)
{
	struct request *request = &thread->request;
	request->delay = (struct stop_delay){
		.from_ns = request->asked_ns,
		.from_cpu_ns = thread->schedstat.cpu_ns,
		.is_exact = request->displaced || request->purpose.observation.state != STATE_RUNNING,
	};
	if (is_left_to_probes(context, thread) && !is_left_to_perf(context, thread))
		request->delay.method = context->probes.is_staying ? DELAY_PROBED : DELAY_MEASURED;
}

bool late_stop_is_probed(const struct thread *thread)
{
	return thread->stop.phase == STOP_ASKED && thread->request.delay.method == DELAY_PROBED;
}

void late_stop_add_probe(struct thread *thread, const struct purpose *found, int64_t now_ns)
{
	struct purpose *purpose = &thread->request.purpose;
	purpose->cpu.weight_ns += found->cpu.weight_ns;
	purpose->cpu.probe_delay_ns += found->cpu.probe_delay_ns;
	purpose->cpu.probed_again_ns = now_ns;
}

static int64_t cpu_ns_since_request(const struct thread *thread)
{
	return thread->schedstat.cpu_ns - thread->request.delay.from_cpu_ns;
}

bool late_stop_has_worked(const struct thread *thread)
{
	return cpu_ns_since_request(thread) > STOPPING_CPU_NS;
}

static int64_t measure_up_to(struct thread *thread, int64_t end_ns)
{
	const struct stop_delay *delay = &thread->request.delay;
	if (delay->method != DELAY_MEASURED || end_ns - delay->from_ns <= STOPPING_CPU_NS ||
	    !thread_table_read_schedstat(thread, end_ns) || !late_stop_has_worked(thread))
		return 0;
	return MIN(cpu_ns_since_request(thread), end_ns - delay->from_ns);
}

int64_t late_stop_measure(struct thread *thread)
{
	const struct request *request = &thread->request;
	/* A stale total needs the tighter limit: the earliest that the stop can have begun. */
	return measure_up_to(thread, request->delay.is_exact ? request->arrived_ns : thread->stop.began_ns);
}

void late_stop_note_dismissal(struct tick_context *context, struct thread *thread)
{
	const struct request *request = &thread->request;
	struct purpose purpose = { .at = request->purpose.at, .cpu = request->purpose.cpu };
	int64_t measured_ns = measure_up_to(thread, thread->stop.began_ns);
	/* It may have run ever since its release. */
	int64_t certain_ns = cpu_ns_since_request(thread) - (clock_now() - thread->stop.dismissed_ns);
	purpose.cpu.measured_ns = certain_ns > STOPPING_CPU_NS ? MIN(measured_ns, certain_ns) : 0;
	if (purpose.cpu.measured_ns || (purpose.cpu.weight_ns && purpose_saw_thread_run(&request->purpose)))
		observe_unstopped(context, thread, &purpose);
}

static void settle(struct tick_context *context, struct thread *thread, struct moment now)
{
	struct request *request = &thread->request;
	struct purpose so_far = request->purpose;
	so_far.timed &= !request->answered;
	so_far.cpu.measured_ns = measure_up_to(thread, now.ns);
	if (!so_far.cpu.measured_ns && !purpose_saw_thread_run(&so_far))
		return;
	observe_unstopped(context, thread, &so_far);
	request->purpose =
		(struct purpose){ .timed = so_far.timed, .observation = so_far.observation, .at = now };
	if (so_far.later.last_tick)
		request->purpose.observation.state = so_far.later.is_running ? STATE_RUNNING : STATE_QUEUED;
	request->delay.from_ns = now.ns;
	request->delay.from_cpu_ns = thread->schedstat.cpu_ns;
}

void late_stops_settle(struct tick_context *context, struct moment now)
{
	vec_each (stop, &context->stopper.traced) {
		struct thread *thread = (struct thread *)*stop;
		if ((*stop)->phase == STOP_ASKED && now.ns - thread->request.asked_ns >= OVERDUE_NS)
			settle(context, thread, now);
	}
}
