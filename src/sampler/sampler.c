#include "sampler/sampler.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/rlimits.h"
#include "base/worker.h"
#include "sampler/engine/stop_request.h"
#include "sampler/scheduling/schedule.h"
#include "sampler/threads/process_tree.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#define OVERRUN_NS (50 * MILLISECOND)

enum command { COMMAND_NONE, COMMAND_TAKE, COMMAND_STOP };

struct sampler {
	struct sampler_options options;
	struct family family;
	struct observer observer;
	int64_t deadline_ns, batch_start_ns, garbage_due_ns;
	_Atomic bool has_garbage;
	bool taking_early, cumulative;
	int done_fd;
	bool started, sampling;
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

struct sampler *sampler_create(struct process process, struct modules *modules,
			       const struct sampler_options *options)
{
	struct sampler *sampler = allocate(1, sizeof *sampler);
	sampler->options = *options;
	sampler->done_fd = eventfd(0, EFD_CLOEXEC);
	sem_init(&sampler->answered, 0, 0);
	thread_files_set_fd_budget(fd_ceiling(FD_FOR_SPEED));
	observer_init(&sampler->observer, options->own_child ? process.pid : 0);
	family_init(&sampler->family, process, modules, options->subprocesses, options->own_child);
	return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
	sampler_stop(sampler);
	observer_deinit(&sampler->observer);
	family_deinit(&sampler->family);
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
	struct capture_facts *facts = &sampler->observer.batch.facts;
	sampler->batch_start_ns = now_ns;
	facts->rate_hz = sampler->options.rate_hz;
	if (!facts->start_ns)
		facts->start_ns = clock_read(CLOCK_REALTIME);
}

static void end_batch(struct sampler *sampler, int64_t now_ns)
{
	family_flush(&sampler->family, &sampler->observer.batch, moment_at(sampler, now_ns));
	sampler->observer.batch.facts.duration_ns += MAX(now_ns - sampler->batch_start_ns, 0);
}

static struct batch hand_over(struct sampler *sampler)
{
	int64_t now_ns = MIN(clock_now(), sampler->deadline_ns);
	struct observer *observer = &sampler->observer;
	observer->batch.early = sampler->taking_early;
	if (sampler->sampling)
		end_batch(sampler, now_ns);
	struct batch full = observer->batch;
	full.unsupported_python = sampler->family.pythons.builds.unsupported;
	full.refused_descendant = sampler->family.refusal;
	observer->batch = EMPTY_BATCH;
	/* A snapshot that is not resolved yet points into the code store. */
	if (observer->resolved == observer->taken.count) {
		family_retire(&sampler->family, &full, sampler->sampling);
		sites_forget(&observer->resolver.sites, &full.retired);
		sampler->has_garbage = false;
	}
	if (full.early || sampler->cumulative)
		batch_inherit_identities(&observer->batch, &full);
	if (full.early) {
		observer->batch.cpu_ns = full.cpu_ns;
		observer->batch.fleeting_cpu_ns = full.fleeting_cpu_ns;
	}
	if (sampler->sampling) {
		family_carry_over(&sampler->family, &full, &observer->batch);
		begin_batch(sampler, now_ns);
	}
	return full;
}

/* The check takes a system call for each module, so with very many it is made less often. */
static void check_for_garbage(struct sampler *sampler)
{
	enum { TIME_SHARE = 500 };
	int64_t began_ns = clock_now();
	sampler->has_garbage = family_has_garbage(&sampler->family);
	sampler->garbage_due_ns =
		began_ns + MIN(MAX(GARBAGE_CHECK_NS, TIME_SHARE * (clock_now() - began_ns)), SECOND);
}

static void tick(struct sampler *sampler, struct schedule *schedule, int64_t now_ns)
{
	struct observer *observer = &sampler->observer;
	observer->now =
		moment_at(sampler, schedule_take(schedule, now_ns, &observer->batch.facts.missed_ticks));
	observer->tick_ns = observer->woke_ns = now_ns;
	observer_begin_busy(observer);
	family_update(&sampler->family, &observer->batch, observer->now);
	size_t threads = family_count_threads(&sampler->family);
	observer_end_busy(observer);
	if (sampler->options.stop_all)
		tick_all_at_once(observer, &sampler->family.rosters);
	else
		tick_each(observer, &sampler->family.rosters, SECOND / sampler->options.rate_hz);
	observer_begin_busy(observer);
	bool has_newcomers = family_find_newcomers(&sampler->family, observer->now);
	observer_end_busy(observer);
	if (has_newcomers)
		tick_newcomers(observer, &sampler->family.rosters);
	observer_begin_busy(observer);
	family_sweep(&sampler->family, &observer->batch, observer->now);
	if (now_ns >= sampler->garbage_due_ns)
		check_for_garbage(sampler);
	observer_end_busy(observer);
	observer->batch.facts.ticks++;
	sampler->ticks++;
	sampler->samples += (int64_t)threads;
}

/* False if told to stop. */
static bool obey(struct sampler *sampler)
{
	if (sampler->command == COMMAND_TAKE) {
		observer_begin_busy(&sampler->observer);
		sampler->answer = hand_over(sampler);
		observer_end_busy(&sampler->observer);
		sampler->command = COMMAND_NONE;
		sem_post(&sampler->answered);
	}
	return sampler->command != COMMAND_STOP;
}

/* Dropping a thread that was asked to stop could leave it an EINTR that nobody undoes. */
static void drain(struct observer *observer)
{
	int64_t deadline_ns = clock_now() + stopper_patience(&observer->stopper, false);
	while (requests_awaited(observer, 0) && clock_now() < deadline_ns)
		tick_wait(observer, deadline_ns);
	tick_wait(observer, clock_now());
}

/* CPU totals are read at the real end, so a capture that overran must not claim the planned one. */
static int64_t finish(struct sampler *sampler, struct schedule *schedule, int64_t planned_ns,
		      int64_t since_ns)
{
	drain(&sampler->observer);
	int64_t end_ns = clock_now() - since_ns > OVERRUN_NS ? clock_now() : planned_ns;
	sampler->observer.batch.facts.missed_ticks += schedule_skip_to(schedule, end_ns);
	return end_ns;
}

/* Returns the time at which sampling ended. */
static int64_t sample(struct sampler *sampler, int64_t start_ns)
{
	struct schedule schedule;
	schedule_init(&schedule, start_ns, sampler->options.rate_hz);
	int64_t elapsed_before = sampler->elapsed_ns;
	for (bool first = true;; first = false) {
		bool go_on = obey(sampler);
		int64_t now_ns = clock_now();
		if (!first && (!go_on || now_ns >= sampler->deadline_ns)) {
			now_ns = MIN(now_ns, sampler->deadline_ns);
			return finish(sampler, &schedule, now_ns, now_ns);
		}
		if (now_ns >= schedule.due_ns) {
			tick(sampler, &schedule, now_ns);
			sampler->elapsed_ns = elapsed_before + now_ns - start_ns;
			if (!family_is_alive(&sampler->family))
				return finish(sampler, &schedule, sampler->observer.now.ns, now_ns);
			/* A real-time thread that never slept would starve the target of a core. */
			int64_t done_ns = clock_now();
			priority_adjust(&sampler->observer.priority, done_ns - now_ns);
			schedule.due_ns =
				MAX(schedule.due_ns,
				    done_ns + MIN(done_ns - now_ns, SECOND / sampler->options.rate_hz) / 4);
		}
		if (sampler->command == COMMAND_NONE)
			tick_wait(&sampler->observer, MIN(schedule.due_ns, sampler->deadline_ns));
	}
}

static void *run(void *argument)
{
	struct sampler *sampler = argument;
	pthread_setname_np(pthread_self(), "pidprof sampler");
	family_begin(&sampler->family, moment_at(sampler, clock_now()));
	priority_begin(&sampler->observer.priority, family_count_threads(&sampler->family));
	int64_t start_ns = clock_now();
	if (!sampler->deadline_ns)
		sampler->deadline_ns = sampler->options.duration_ns == NEVER
					       ? NEVER
					       : start_ns + sampler->options.duration_ns;
	begin_batch(sampler, start_ns);
	sampler->sampling = true;
	int64_t end_ns = start_ns < sampler->deadline_ns ? sample(sampler, start_ns) : start_ns;
	observer_begin_busy(&sampler->observer);
	end_batch(sampler, end_ns);
	observer_end_busy(&sampler->observer);
	sampler->sampling = false;
	if (sampler->command != COMMAND_STOP)
		eventfd_write(sampler->done_fd, 1);
	while (obey(sampler))
		tick_wait(&sampler->observer, clock_now() + SECOND);
	seat_give_up(&sampler->observer.seat);
	stopper_drain(&sampler->observer.stopper, false);
	stopper_deinit(&sampler->observer.stopper);
	return NULL;
}

bool sampler_start(struct sampler *sampler, struct error *err)
{
	sampler->command = COMMAND_NONE;
	return sampler->started = worker_start(&sampler->thread, run, sampler, err);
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

void sampler_set_cumulative(struct sampler *sampler)
{
	sampler->cumulative = true;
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
	return sampler->observer.notice.text;
}

bool sampler_target_exited(const struct sampler *sampler)
{
	return !sampler->family.rosters.count && !*sampler_notice(sampler);
}
