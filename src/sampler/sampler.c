#include "sampler/sampler.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/rlimits.h"
#include "base/worker.h"
#include "sampler/engine/engine.h"
#include "sampler/engine/pending.h"
#include "sampler/engine/probe.h"
#include "sampler/engine/run_state.h"
#include "sampler/engine/stop_request.h"
#include "sampler/engine/tick.h"
#include "sampler/scheduling/schedule.h"
#include "sampler/threads/process_tree.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#define OVERRUN_NS (50 * MILLISECOND)

/* Between ticks, while engine_is_quiet. Waking costs more than a sample from a perf event does. */
#define QUIET_SPAN_NS (30 * MILLISECOND)

enum command { COMMAND_NONE, COMMAND_TAKE, COMMAND_STOP };

struct sampler {
	struct sampler_options options;
	struct process_tree tree;
	struct tick_context context;
	struct perf_source perf;
	struct schedule schedule;
	int64_t deadline_ns, batch_start_ns, garbage_due_ns, clock_offset_ns;
	_Atomic bool has_garbage;
	bool taking_early;
	int done_fd;
	bool started, sampling, perf_refused;
	pthread_t thread;
	_Atomic enum command command;
	sem_t answered;
	struct batch answer;
	_Atomic int64_t elapsed_ns, ticks, samples;
};

void sampler_block_signals(void)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGNAL_WAKE);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

struct sampler *sampler_create(struct selection *selection, struct modules *modules, struct sample_sink *sink,
			       const struct sampler_options *options)
{
	struct sampler *sampler = allocate(1, sizeof *sampler);
	sampler->options = *options;
	sampler->done_fd = eventfd(0, EFD_CLOEXEC);
	sem_init(&sampler->answered, 0, 0);
	thread_files_set_fd_budget(fd_ceiling(FD_FOR_SPEED));
	tick_context_init(&sampler->context, options->own_child);
	sampler->context.choice.asked = options->engine;
	sampler->context.kernel_frames = options->kernel_frames;
	sampler->context.stop_all = options->stop_all;
	process_tree_init(&sampler->tree, selection, modules, sink, options->subprocesses,
			  options->own_child);
	sampler->tree.reads_every_process = options->stop_all;
	sampler->tree.walker.reads_locals = options->reads_locals;
	sampler->tree.walker.reads_awaiters = options->reads_awaiters;
	return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
	sampler_stop(sampler);
	tick_context_deinit(&sampler->context);
	process_tree_deinit(&sampler->tree);
	sem_destroy(&sampler->answered);
	fd_release(&sampler->done_fd);
	free(sampler);
}

static struct moment moment_at(const struct sampler *sampler, int64_t ns)
{
	return (struct moment){ sampler->ticks, ns };
}

static void begin_batch(struct sampler *sampler, int64_t now_ns)
{
	struct capture_facts *facts = &sampler->context.batch.facts;
	sampler->batch_start_ns = now_ns;
	facts->rate_hz = sampler->options.rate_hz;
	if (facts->start_ns)
		return;
	/* It stays the same unless the clock is set, so that batches meet on the time axis. */
	int64_t offset_ns = clock_read(CLOCK_REALTIME) - clock_now();
	if (llabs(offset_ns - sampler->clock_offset_ns) > SECOND)
		sampler->clock_offset_ns = offset_ns;
	sampler->context.batch.clock_offset_ns = sampler->clock_offset_ns;
	facts->start_ns = now_ns + sampler->clock_offset_ns;
}

static void count_ticks(struct sampler *sampler, int64_t ticks)
{
	sampler->context.batch.facts.ticks += ticks;
	sampler->ticks += ticks;
	sampler->samples += ticks * (int64_t)process_tree_count_threads(&sampler->tree);
}

static void count_quiet_ticks(struct sampler *sampler, int64_t until_ns)
{
	int64_t quiet = schedule_pass_quiet(&sampler->schedule, until_ns);
	sampler->context.batch.facts.quiet_ticks += quiet;
	count_ticks(sampler, quiet);
}

static void end_batch(struct sampler *sampler, int64_t now_ns)
{
	struct tick_context *context = &sampler->context;
	int64_t window_ns = MAX(now_ns - sampler->batch_start_ns, 0);
	count_quiet_ticks(sampler, now_ns);
	perf_source_read(&sampler->perf, context, &sampler->tree, now_ns);
	process_tree_report(&sampler->tree, &context->batch, moment_at(sampler, now_ns), MAX(window_ns, 1));
	context->batch.facts.duration_ns += window_ns;
	context->batch.facts.accounted_ns += window_ns;
	engine_describe(context, &sampler->perf, &context->batch);
}

/* If so, giving up a process does not end the capture. */
static bool has_others_to_sample(const struct sampler *sampler)
{
	return sampler->tree.is_several && process_tree_is_alive(&sampler->tree);
}

static struct batch hand_over(struct sampler *sampler)
{
	int64_t now_ns = MIN(clock_now(), sampler->deadline_ns);
	struct tick_context *context = &sampler->context;
	context->batch.early = sampler->taking_early;
	if (sampler->sampling)
		end_batch(sampler, now_ns);
	struct batch full = context->batch;
	context->batch_number++;
	full.unsupported_python = sampler->tree.walker.pythons.builds.unsupported;
	full.refused_descendant = sampler->tree.refusal;
	if (has_others_to_sample(sampler)) {
		full.given_up = context->notice;
		*context->notice.text = 0;
	}
	context->batch = (struct batch){ 0 };
	if (sampler->tree.sink->end_batch)
		sampler->tree.sink->end_batch(sampler->tree.sink, &full);
	/* A pending sample points into the code store. */
	if (context->unwound == context->pending.count) {
		process_tree_retire(&sampler->tree, &full, sampler->sampling);
		sampler->has_garbage = false;
	}
	if (sampler->sampling) {
		process_tree_carry_over(&sampler->tree, &full, &context->batch);
		begin_batch(sampler, now_ns);
	}
	return full;
}

/* The check takes a system call for each module, so with very many it is made less often. */
static void check_for_garbage(struct sampler *sampler)
{
	enum { TIME_SHARE = 500 };
	int64_t began_ns = clock_now();
	sampler->has_garbage = process_tree_has_garbage(&sampler->tree);
	sampler->garbage_due_ns =
		began_ns +
		MIN(MAX(sampler_garbage_check_ns(sampler), TIME_SHARE * (clock_now() - began_ns)), SECOND);
}

/* Dropping a thread that was asked to stop could leave it an EINTR that nobody undoes. */
static void drain(struct tick_context *context)
{
	int64_t deadline_ns = clock_now() + stopper_patience(&context->stopper, false);
	while (requests_awaited(context, 0) && clock_now() < deadline_ns)
		tick_wait(context, deadline_ns);
	tick_wait(context, clock_now());
}

static void update_engine(struct sampler *sampler)
{
	if (!engine_review(&sampler->context, &sampler->perf, &sampler->tree))
		return;
	drain(&sampler->context);
	engine_change_events(&sampler->context, &sampler->perf, &sampler->tree);
}

static void begin_tick(struct sampler *sampler, int64_t now_ns)
{
	enum { SMOOTHING = 8 };
	struct tick_context *context = &sampler->context;
	int64_t last_ns = context->now.ns, period_ns = SECOND / sampler->options.rate_hz;
	count_quiet_ticks(sampler, now_ns);
	context->now = moment_at(
		sampler, schedule_take(&sampler->schedule, now_ns, &context->batch.facts.missed_ticks));
	context->tick_span_ns +=
		(MIN(MAX(context->now.ns - last_ns, period_ns), SMOOTHING * context->tick_span_ns) -
		 context->tick_span_ns) /
		SMOOTHING;
	context->tick_ns = now_ns;
	CPU_ZERO(&context->taken_cpus);
	context->stopped_queued = false;
	context->queued_before = context->queued;
	context->queued = 0;
	if (now_ns < context->contended_until_ns)
		run_state_read_own_switch(context);
}

static void tick(struct sampler *sampler)
{
	struct tick_context *context = &sampler->context;
	tick_context_begin_busy(context);
	process_tree_update(&sampler->tree, &context->batch, context->now);
	tick_context_end_busy(context);
	if (sampler->options.stop_all)
		tick_all_at_once(context, &sampler->tree.processes);
	else
		tick_each(context, &sampler->tree.awake, SECOND / sampler->options.rate_hz);
	tick_context_begin_busy(context);
	bool has_new_threads = process_tree_find_new(&sampler->tree, context->now);
	tick_context_end_busy(context);
	if (has_new_threads)
		tick_new_threads(context, &sampler->tree.processes);
	tick_context_begin_busy(context);
	perf_source_read(&sampler->perf, context, &sampler->tree, sampler->deadline_ns);
	count_ticks(sampler, 1);
	process_tree_sweep(&sampler->tree, &context->batch, context->now);
	if (context->tick_ns >= sampler->garbage_due_ns)
		check_for_garbage(sampler);
	tick_context_end_busy(context);
	probe_schedule_update(&context->probes, sampler->options.rate_hz, context->tick_ns);
	update_engine(sampler);
}

/* False if told to stop. */
static bool serve_command(struct sampler *sampler)
{
	if (sampler->command == COMMAND_TAKE) {
		tick_context_begin_busy(&sampler->context);
		sampler->answer = hand_over(sampler);
		tick_context_end_busy(&sampler->context);
		sampler->command = COMMAND_NONE;
		sem_post(&sampler->answered);
	}
	return sampler->command != COMMAND_STOP;
}

/* CPU totals are read at the real end, so a capture that overran must not claim the planned one. */
static int64_t finish(struct sampler *sampler, int64_t planned_ns, int64_t since_ns)
{
	drain(&sampler->context);
	int64_t end_ns = clock_now() - since_ns > OVERRUN_NS ? clock_now() : planned_ns;
	count_quiet_ticks(sampler, end_ns);
	sampler->context.batch.facts.missed_ticks += schedule_skip_to(&sampler->schedule, end_ns);
	return end_ns;
}

/* A real-time thread that never slept would starve the target of a core, and leave no time for probes. */
static void plan_next_tick(struct sampler *sampler)
{
	struct schedule *schedule = &sampler->schedule;
	int64_t done_ns = clock_now(), took_ns = done_ns - sampler->context.tick_ns;
	priority_adjust(&sampler->context.priority, took_ns);
	schedule->due_ns = MAX(schedule->due_ns, done_ns + MIN(took_ns, sampler->context.tick_span_ns) / 4);
	if (engine_is_quiet(&sampler->context) && !sampler->options.subprocesses)
		schedule_put_off(schedule, QUIET_SPAN_NS);
}

static void sleep_until_due(struct sampler *sampler)
{
	struct tick_context *context = &sampler->context;
	if (perf_source_is_open(&sampler->perf) && clock_now() >= sampler->perf.due_ns) {
		tick_context_begin_busy(context);
		perf_source_read(&sampler->perf, context, &sampler->tree, sampler->deadline_ns);
		tick_context_end_busy(context);
		update_engine(sampler);
	}
	int64_t due_ns = MIN(sampler->schedule.due_ns, sampler->deadline_ns);
	if (perf_source_is_open(&sampler->perf))
		due_ns = MIN(due_ns, sampler->perf.due_ns);
	probe_schedule_plan(&context->probes, &context->pinning, sampler->options.rate_hz, due_ns);
	pending_sleep(context, context->probes.due_ns == NEVER ? due_ns : context->probes.due_ns,
		      SIGNAL_WAKE);
	run_state_note_waking(context, clock_now());
	/* A probe that is due comes first, and then sees to late threads itself. */
	if (context->stopper.traced.count && context->woke_ns < context->probes.due_ns)
		pending_finish(context);
}

/* Returns the time at which sampling ended. */
static int64_t sample(struct sampler *sampler, int64_t start_ns)
{
	struct tick_context *context = &sampler->context;
	int64_t elapsed_before = sampler->elapsed_ns;
	run_state_note_waking(context, start_ns);
	for (context->probes.due_ns = NEVER;; sleep_until_due(sampler)) {
		int64_t now_ns = context->woke_ns;
		if (now_ns >= context->probes.due_ns) {
			probe(context, &sampler->tree.processes);
		} else if (now_ns >= sampler->schedule.due_ns && now_ns < sampler->deadline_ns) {
			begin_tick(sampler, now_ns);
			tick(sampler);
			sampler->elapsed_ns = elapsed_before + now_ns - start_ns;
			if (!process_tree_is_alive(&sampler->tree))
				return finish(sampler, context->now.ns, now_ns);
			plan_next_tick(sampler);
		}
		if (!serve_command(sampler) || clock_now() >= sampler->deadline_ns) {
			now_ns = MIN(clock_now(), sampler->deadline_ns);
			return finish(sampler, now_ns, now_ns);
		}
	}
}

static void start_engine(struct sampler *sampler)
{
	struct tick_context *context = &sampler->context;
	int64_t period_ns = SECOND / sampler->options.rate_hz;
	context->batch.facts.rate_hz = sampler->options.rate_hz;
	context->tick_span_ns = period_ns;
	context->now = moment_at(sampler, clock_now());
	run_state_open(context);
	if (sampler->options.one_instant)
		sampler->perf.wanted_stack_bytes = PERF_MOST_STACK_BYTES;
	update_engine(sampler);
	/* Its one tick is to have a sample from the perf events of each running thread. */
	if (perf_source_is_open(&sampler->perf) && sampler->options.one_instant) {
		struct timespec nap = timespec_of(4 * period_ns);
		nanosleep(&nap, NULL);
	}
}

static void *run(void *argument)
{
	struct sampler *sampler = argument;
	process_tree_begin(&sampler->tree, moment_at(sampler, clock_now()));
	priority_begin(&sampler->context.priority, process_tree_count_threads(&sampler->tree));
	start_engine(sampler);
	sampler->perf_refused = *sampler->context.choice.refusal.text;
	if (sampler->options.engine == ENGINE_PERF)
		sem_post(&sampler->answered);
	process_tree_start_counting(&sampler->tree, moment_at(sampler, clock_now()));
	/* Named only now, so that the name tells an onlooker that ticks have begun. */
	pthread_setname_np(pthread_self(), "pidprof sampler");
	int64_t start_ns = clock_now();
	schedule_init(&sampler->schedule, start_ns, sampler->options.rate_hz);
	if (!sampler->deadline_ns)
		sampler->deadline_ns = sampler->options.duration_ns == NEVER
					       ? NEVER
					       : start_ns + sampler->options.duration_ns;
	begin_batch(sampler, start_ns);
	sampler->sampling = true;
	int64_t end_ns = start_ns < sampler->deadline_ns ? sample(sampler, start_ns) : start_ns;
	tick_context_begin_busy(&sampler->context);
	end_batch(sampler, end_ns);
	tick_context_end_busy(&sampler->context);
	perf_source_close(&sampler->perf);
	run_state_close(&sampler->context);
	cpu_pinning_release(&sampler->context.pinning);
	sampler->sampling = false;
	if (sampler->command != COMMAND_STOP)
		eventfd_write(sampler->done_fd, 1);
	while (serve_command(sampler))
		tick_wait(&sampler->context, clock_now() + SECOND);
	cpu_pinning_end(&sampler->context.pinning);
	stopper_drain(&sampler->context.stopper, false);
	stopper_deinit(&sampler->context.stopper);
	priority_end(&sampler->context.priority);
	return NULL;
}

bool sampler_start(struct sampler *sampler, struct error *err)
{
	sampler->command = COMMAND_NONE;
	sampler->started = worker_start(&sampler->thread, run, sampler, err);
	if (!sampler->started || sampler->options.engine != ENGINE_PERF)
		return sampler->started;
	while (sem_wait(&sampler->answered))
		continue;
	if (!sampler->perf_refused)
		return true;
	sampler_stop(sampler);
	*err = sampler->context.choice.refusal;
	return false;
}

static void send(struct sampler *sampler, enum command command)
{
	sampler->command = command;
	pthread_kill(sampler->thread, SIGNAL_WAKE);
}

void sampler_stop(struct sampler *sampler)
{
	if (!sampler->started)
		return;
	send(sampler, COMMAND_STOP);
	pthread_join(sampler->thread, NULL);
	sampler->started = false;
}

struct batch sampler_take(struct sampler *sampler)
{
	if (!sampler->started)
		return hand_over(sampler);
	send(sampler, COMMAND_TAKE);
	while (sem_wait(&sampler->answered))
		continue;
	return sampler->answer;
}

int64_t sampler_garbage_check_ns(const struct sampler *sampler)
{
	enum { TICKS = 10 };
	return MIN(MAX(TICKS * SECOND / sampler->options.rate_hz, GARBAGE_CHECK_NS), SECOND);
}

bool sampler_has_garbage(const struct sampler *sampler)
{
	return sampler->has_garbage;
}

struct batch sampler_take_early(struct sampler *sampler)
{
	sampler->taking_early = true;
	struct batch batch = sampler_take(sampler);
	sampler->taking_early = false;
	return batch;
}

int sampler_done_fd(const struct sampler *sampler)
{
	return sampler->done_fd;
}

struct sampler_progress sampler_progress(const struct sampler *sampler)
{
	return (struct sampler_progress){ sampler->elapsed_ns, sampler->ticks, sampler->samples };
}

const char *sampler_notice(const struct sampler *sampler)
{
	return has_others_to_sample(sampler) ? "" : sampler->context.notice.text;
}

bool sampler_target_exited(const struct sampler *sampler)
{
	return !sampler->tree.processes.count && !sampler->tree.follows && !*sampler_notice(sampler);
}
