#include "sampler/sampler.h"

#include "base/file.h"
#include "base/priority.h"
#include "base/worker.h"
#include "sampler/engine/tick.h"
#include "sampler/tick_loop.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

enum command { COMMAND_NONE, COMMAND_TAKE, COMMAND_STOP };

struct sampler {
	struct tick_loop loop;
	bool taking_early;
	int done_fd;
	bool started, perf_refused;
	pthread_t thread;
	_Atomic enum command command;
	sem_t answered;
	struct batch answer;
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
	sampler->done_fd = eventfd(0, EFD_CLOEXEC);
	sem_init(&sampler->answered, 0, 0);
	tick_loop_init(&sampler->loop, selection, modules, sink, options);
	return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
	sampler_stop(sampler);
	tick_loop_deinit(&sampler->loop);
	sem_destroy(&sampler->answered);
	fd_release(&sampler->done_fd);
	free(sampler);
}

static bool serve_command(void *owner)
{
	struct sampler *sampler = owner;
	if (sampler->command == COMMAND_TAKE) {
		tick_context_begin_busy(&sampler->loop.context);
		sampler->answer = tick_loop_take(&sampler->loop, sampler->taking_early);
		tick_context_end_busy(&sampler->loop.context);
		sampler->command = COMMAND_NONE;
		sem_post(&sampler->answered);
	}
	return sampler->command != COMMAND_STOP;
}

static void *run(void *argument)
{
	struct sampler *sampler = argument;
	tick_loop_begin(&sampler->loop);
	sampler->perf_refused = *sampler->loop.context.choice.refusal.text;
	if (sampler->loop.options.engine == ENGINE_PERF)
		sem_post(&sampler->answered);
	tick_loop_run(&sampler->loop, serve_command, sampler);
	if (sampler->command != COMMAND_STOP)
		eventfd_write(sampler->done_fd, 1);
	tick_loop_end(&sampler->loop, serve_command, sampler);
	return NULL;
}

bool sampler_start(struct sampler *sampler, struct error *err)
{
	sampler->command = COMMAND_NONE;
	sampler->started = worker_start(&sampler->thread, run, sampler, err);
	priority_leave_to_sampler();
	if (!sampler->started || sampler->loop.options.engine != ENGINE_PERF)
		return sampler->started;
	while (sem_wait(&sampler->answered))
		continue;
	if (!sampler->perf_refused)
		return true;
	sampler_stop(sampler);
	*err = sampler->loop.context.choice.refusal;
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
		return tick_loop_take(&sampler->loop, sampler->taking_early);
	send(sampler, COMMAND_TAKE);
	while (sem_wait(&sampler->answered))
		continue;
	return sampler->answer;
}

int64_t sampler_garbage_check_ns(const struct sampler *sampler)
{
	return tick_loop_garbage_check_ns(&sampler->loop);
}

bool sampler_has_garbage(const struct sampler *sampler)
{
	return sampler->loop.has_garbage;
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
	return (struct sampler_progress){ sampler->loop.elapsed_ns, sampler->loop.ticks,
					  sampler->loop.samples };
}

const char *sampler_notice(const struct sampler *sampler)
{
	return tick_loop_notice(&sampler->loop);
}

bool sampler_target_exited(const struct sampler *sampler)
{
	return !sampler->loop.tree.processes.count && !sampler->loop.tree.follows &&
	       !*sampler_notice(sampler);
}
