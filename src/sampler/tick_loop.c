#include "sampler/tick_loop.h"

#include "base/clock.h"
#include "base/rlimits.h"
#include "sampler/engine/engine.h"
#include "sampler/engine/late_stop.h"
#include "sampler/engine/pending.h"
#include "sampler/engine/probe.h"
#include "sampler/engine/run_state.h"
#include "sampler/engine/stop_request.h"
#include "sampler/engine/tick.h"

#define OVERRUN_NS (50 * MILLISECOND)

/* A tick that is later than this was kept waiting by more than another thread's timeslice. */
#define STARVED_NS (20 * MILLISECOND)

/* Between ticks, while engine_is_quiet. Waking costs more than a sample from a perf event does. */
#define QUIET_SPAN_NS (30 * MILLISECOND)

void tick_loop_init(struct tick_loop *loop, struct selection *selection, struct modules *modules,
		    struct sample_sink *sink, const struct sampler_options *options)
{
	*loop = (struct tick_loop){ .options = *options };
	thread_files_set_fd_budget(fd_ceiling(FD_FOR_SPEED));
	tick_context_init(&loop->context, options->own_child);
	loop->context.choice.asked = options->engine;
	loop->context.kernel_frames = options->kernel_frames;
	loop->context.stop_all = options->stop_all;
	/* No probe falls during a hold, so long calls must be measured; see engine/late_stop.h. */
	loop->context.probes.may_stay = !options->stop_all;
	process_tree_init(&loop->tree, selection, modules, sink, options->subprocesses, options->own_child);
	loop->tree.reads_every_process = options->stop_all;
	loop->tree.walker.reads_locals = options->reads_locals;
	loop->tree.walker.reads_awaiters = options->reads_awaiters;
}

void tick_loop_deinit(struct tick_loop *loop)
{
	tick_context_deinit(&loop->context);
	process_tree_deinit(&loop->tree);
}

static struct moment moment_at(const struct tick_loop *loop, int64_t ns)
{
	return (struct moment){ loop->ticks, ns };
}

static void begin_batch(struct tick_loop *loop, int64_t now_ns)
{
	struct capture_facts *facts = &loop->context.batch.facts;
	loop->batch_start_ns = now_ns;
	loop->batch_start_cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
	facts->rate_hz = loop->options.rate_hz;
	loop->context.batch.stops_all = loop->options.stop_all;
	if (facts->start_ns)
		return;
	/* It stays the same unless the clock is set, so that batches meet on the time axis. */
	int64_t offset_ns = clock_read(CLOCK_REALTIME) - clock_now();
	if (llabs(offset_ns - loop->clock_offset_ns) > SECOND)
		loop->clock_offset_ns = offset_ns;
	loop->context.batch.clock_offset_ns = loop->clock_offset_ns;
	facts->start_ns = now_ns + loop->clock_offset_ns;
}

static void count_ticks(struct tick_loop *loop, int64_t ticks)
{
	loop->context.batch.facts.ticks += ticks;
	loop->ticks += ticks;
	loop->samples += ticks * (int64_t)process_tree_count_threads(&loop->tree);
}

static void count_quiet_ticks(struct tick_loop *loop, int64_t until_ns)
{
	int64_t quiet = schedule_pass_quiet(&loop->schedule, until_ns);
	loop->context.batch.facts.quiet_ticks += quiet;
	count_ticks(loop, quiet);
}

static void end_batch(struct tick_loop *loop, int64_t now_ns)
{
	struct tick_context *context = &loop->context;
	int64_t window_ns = MAX(now_ns - loop->batch_start_ns, 0);
	count_quiet_ticks(loop, now_ns);
	perf_source_read(&loop->perf, context, &loop->tree, now_ns);
	late_stops_settle(context, moment_at(loop, now_ns));
	process_tree_report(&loop->tree, &context->batch, moment_at(loop, now_ns), MAX(window_ns, 1));
	context->batch.facts.duration_ns += window_ns;
	context->batch.facts.accounted_ns += window_ns;
	context->batch.sampler_cpu_ns += clock_read(CLOCK_THREAD_CPUTIME_ID) - loop->batch_start_cpu_ns;
	engine_describe(context, &loop->perf, &context->batch);
}

/* If so, giving up a process does not end the capture. */
static bool has_others_to_sample(const struct tick_loop *loop)
{
	return loop->tree.is_several && process_tree_is_alive(&loop->tree);
}

const char *tick_loop_notice(const struct tick_loop *loop)
{
	return has_others_to_sample(loop) ? "" : loop->context.notice.text;
}

struct batch tick_loop_take(struct tick_loop *loop, bool early)
{
	int64_t now_ns = MIN(clock_now(), loop->deadline_ns);
	struct tick_context *context = &loop->context;
	context->batch.early = early;
	if (loop->sampling)
		end_batch(loop, now_ns);
	struct batch full = context->batch;
	context->batch_number++;
	full.unsupported_python = loop->tree.walker.pythons.builds.unsupported;
	full.refused_descendant = loop->tree.refusal;
	if (has_others_to_sample(loop)) {
		full.given_up = context->notice;
		*context->notice.text = 0;
	}
	context->batch = (struct batch){ 0 };
	if (loop->tree.sink->end_batch)
		loop->tree.sink->end_batch(loop->tree.sink, &full);
	/* A pending sample points into the code store. */
	if (context->unwound == context->pending.count) {
		process_tree_retire(&loop->tree, &full, loop->sampling);
		loop->has_garbage = false;
	}
	if (loop->sampling) {
		process_tree_carry_over(&loop->tree, &full, &context->batch);
		begin_batch(loop, now_ns);
	}
	return full;
}

int64_t tick_loop_garbage_check_ns(const struct tick_loop *loop)
{
	enum { TICKS = 10 };
	return MIN(MAX(TICKS * SECOND / loop->options.rate_hz, GARBAGE_CHECK_NS), SECOND);
}

/* The check takes a system call for each module, so with very many it is made less often. */
static void check_for_garbage(struct tick_loop *loop)
{
	enum { TIME_SHARE = 500 };
	int64_t began_ns = clock_now();
	loop->has_garbage = process_tree_has_garbage(&loop->tree);
	loop->garbage_due_ns =
		began_ns +
		MIN(MAX(tick_loop_garbage_check_ns(loop), TIME_SHARE * (clock_now() - began_ns)), SECOND);
}

/* Dropping a thread that was asked to stop could leave it an EINTR that nobody undoes. */
static void drain(struct tick_context *context)
{
	int64_t deadline_ns = clock_now() + stopper_patience(&context->stopper, false);
	while (requests_awaited(context, 0) && clock_now() < deadline_ns)
		tick_wait(context, deadline_ns);
	tick_wait(context, clock_now());
}

static void update_engine(struct tick_loop *loop)
{
	if (!engine_review(&loop->context, &loop->perf, &loop->tree))
		return;
	drain(&loop->context);
	if (!loop->context.choice.uses_perf)
		loop->context.choice.turned_ns = loop->elapsed_ns;
	engine_change_events(&loop->context, &loop->perf, &loop->tree);
}

static void begin_tick(struct tick_loop *loop, int64_t now_ns)
{
	enum { SMOOTHING = 8 };
	struct tick_context *context = &loop->context;
	int64_t last_ns = context->now.ns, period_ns = SECOND / loop->options.rate_hz;
	if (now_ns - loop->schedule.due_ns > STARVED_NS)
		context->batch.starved_ns += now_ns - loop->schedule.due_ns;
	count_quiet_ticks(loop, now_ns);
	context->now =
		moment_at(loop, schedule_take(&loop->schedule, now_ns, &context->batch.facts.missed_ticks));
	/* A much longer gap means that pidprof was suspended. */
	int64_t gap_ns = MIN(context->now.ns - last_ns, SMOOTHING * context->tick_span_ns);
	context->tick_span_ns += (MAX(gap_ns, period_ns) - context->tick_span_ns) / SMOOTHING;
	context->round_ns += gap_ns;
	context->tick_ns = now_ns;
	CPU_ZERO(&context->taken_cpus);
	context->stopped_queued = false;
	context->queued_before = context->queued;
	context->queued = 0;
	if (now_ns < context->contended_until_ns)
		run_state_read_own_switch(context);
}

static void tick(struct tick_loop *loop)
{
	struct tick_context *context = &loop->context;
	tick_context_begin_busy(context);
	process_tree_update(&loop->tree, &context->batch, context->now);
	tick_context_end_busy(context);
	/* No stack changes during a hold. Ticks that made up for it later would see what came after it. */
	if (loop->options.stop_all)
		schedule_put_off(&loop->schedule, tick_all_at_once(context, &loop->tree.processes));
	else
		tick_each(context, &loop->tree.awake, SECOND / loop->options.rate_hz);
	tick_context_begin_busy(context);
	bool has_new_threads = process_tree_find_new(&loop->tree, context->now);
	tick_context_end_busy(context);
	if (has_new_threads)
		tick_new_threads(context, &loop->tree.processes);
	tick_context_begin_busy(context);
	perf_source_read(&loop->perf, context, &loop->tree, loop->deadline_ns);
	count_ticks(loop, 1);
	process_tree_sweep(&loop->tree, &context->batch, context->now);
	if (context->tick_ns >= loop->garbage_due_ns)
		check_for_garbage(loop);
	probe_schedule_update(&context->probes, priority_is_punctual(&context->priority),
			      loop->options.rate_hz, context->tick_ns);
	tick_context_end_busy(context);
	update_engine(loop);
}

/* CPU totals are read at the real end, so a capture that overran must not claim the planned one. */
static int64_t finish(struct tick_loop *loop, int64_t planned_ns, int64_t since_ns)
{
	drain(&loop->context);
	int64_t end_ns = clock_now() - since_ns > OVERRUN_NS ? clock_now() : planned_ns;
	count_quiet_ticks(loop, end_ns);
	loop->context.batch.facts.missed_ticks += schedule_skip_to(&loop->schedule, end_ns);
	return end_ns;
}

/* A real-time thread that never slept would starve the target of a core, and leave no time for probes. */
static void plan_next_tick(struct tick_loop *loop)
{
	struct schedule *schedule = &loop->schedule;
	int64_t done_ns = clock_now(), took_ns = done_ns - loop->context.tick_ns;
	priority_adjust(&loop->context.priority, took_ns);
	int64_t rest_ns = MAX(MIN(took_ns, loop->context.tick_span_ns) / 4,
			      probe_schedule_least_rest_ns(&loop->context.probes,
							   priority_is_punctual(&loop->context.priority)));
	schedule->due_ns = MAX(schedule->due_ns, done_ns + rest_ns);
	if (engine_is_quiet(&loop->context) && !loop->options.subprocesses)
		schedule_put_off_about(schedule, QUIET_SPAN_NS);
}

static void sleep_until_due(struct tick_loop *loop)
{
	struct tick_context *context = &loop->context;
	if (perf_source_is_open(&loop->perf) && clock_now() >= loop->perf.due_ns) {
		tick_context_begin_busy(context);
		perf_source_read(&loop->perf, context, &loop->tree, loop->deadline_ns);
		tick_context_end_busy(context);
		update_engine(loop);
	}
	int64_t due_ns = MIN(loop->schedule.due_ns, loop->deadline_ns);
	if (perf_source_is_open(&loop->perf))
		due_ns = MIN(due_ns, loop->perf.due_ns);
	probe_schedule_plan(&context->probes, &context->pinning, priority_is_punctual(&context->priority),
			    loop->options.rate_hz, due_ns);
	pending_sleep(context, context->probes.due_ns == NEVER ? due_ns : context->probes.due_ns,
		      SIGNAL_WAKE);
	run_state_note_waking(context, clock_now());
	probe_schedule_note_waking(&context->probes, priority_is_punctual(&context->priority),
				   context->woke_ns);
	/* A probe that is due comes first, and then sees to late threads itself. */
	if (context->stopper.traced.count && context->woke_ns < context->probes.due_ns)
		pending_finish(context);
}

/* Returns the time at which sampling ended. */
static int64_t run_ticks(struct tick_loop *loop, int64_t start_ns, command_server *serve, void *owner)
{
	struct tick_context *context = &loop->context;
	int64_t elapsed_before = loop->elapsed_ns;
	run_state_note_waking(context, start_ns);
	for (context->probes.due_ns = NEVER;; sleep_until_due(loop)) {
		int64_t now_ns = context->woke_ns;
		if (now_ns >= context->probes.due_ns) {
			probe(context, &loop->tree.processes);
		} else if (now_ns >= loop->schedule.due_ns && now_ns < loop->deadline_ns) {
			begin_tick(loop, now_ns);
			loop->elapsed_ns = elapsed_before + now_ns - start_ns;
			tick(loop);
			if (!process_tree_is_alive(&loop->tree))
				return finish(loop, context->now.ns, now_ns);
			plan_next_tick(loop);
		}
		if (!serve(owner) || clock_now() >= loop->deadline_ns) {
			now_ns = MIN(clock_now(), loop->deadline_ns);
			return finish(loop, now_ns, now_ns);
		}
	}
}

static void start_engine(struct tick_loop *loop)
{
	struct tick_context *context = &loop->context;
	int64_t period_ns = SECOND / loop->options.rate_hz;
	context->batch.facts.rate_hz = loop->options.rate_hz;
	context->tick_span_ns = period_ns;
	context->now = moment_at(loop, clock_now());
	run_state_open(context);
	if (loop->options.one_instant)
		loop->perf.wanted_stack_bytes = PERF_MOST_STACK_BYTES;
	update_engine(loop);
	/* Its one tick is to have a sample from the perf events of each running thread. */
	if (perf_source_is_open(&loop->perf) && loop->options.one_instant) {
		struct timespec nap = timespec_of(4 * period_ns);
		nanosleep(&nap, NULL);
	}
}

void tick_loop_begin(struct tick_loop *loop)
{
	process_tree_begin(&loop->tree, moment_at(loop, clock_now()));
	priority_begin(&loop->context.priority, process_tree_count_threads(&loop->tree));
	start_engine(loop);
}

void tick_loop_run(struct tick_loop *loop, command_server *serve, void *owner)
{
	process_tree_start_counting(&loop->tree, moment_at(loop, clock_now()));
	/* Named only now, so that the name tells an onlooker that ticks have begun. */
	pthread_setname_np(pthread_self(), "pidprof sampler");
	int64_t start_ns = clock_now();
	schedule_init(&loop->schedule, start_ns, loop->options.rate_hz);
	if (!loop->deadline_ns)
		loop->deadline_ns =
			loop->options.duration_ns == NEVER ? NEVER : start_ns + loop->options.duration_ns;
	begin_batch(loop, start_ns);
	loop->sampling = true;
	int64_t end_ns = start_ns < loop->deadline_ns ? run_ticks(loop, start_ns, serve, owner) : start_ns;
	tick_context_begin_busy(&loop->context);
	end_batch(loop, end_ns);
	tick_context_end_busy(&loop->context);
	perf_source_close(&loop->perf);
	run_state_close(&loop->context);
	cpu_pinning_release(&loop->context.pinning);
	loop->sampling = false;
}

void tick_loop_end(struct tick_loop *loop, command_server *serve, void *owner)
{
	while (serve(owner))
		tick_wait(&loop->context, clock_now() + SECOND);
	cpu_pinning_end(&loop->context.pinning);
	stopper_drain(&loop->context.stopper, false);
	stopper_deinit(&loop->context.stopper);
	priority_end(&loop->context.priority);
}
