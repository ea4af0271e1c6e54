#include "census/pause.h"

#include "base/clock.h"
#include "base/worker.h"
#include "proc/memory.h"
#include "ptrace/stop_policy.h"
#include "ptrace/stopper.h"
#include "runtimes/python/threads.h"

enum { ATTEMPTS = 20 };

#define STOP_WAIT_NS (250 * MILLISECOND)

struct pause {
	struct reader live;
	struct census_memory *memory;
	const struct process *process;
	uint64_t interpreter;
	struct stopper stopper;
	struct stop stop;
	int attempts;
	int64_t pause_ns;
	bool copied, escaped;
};

static bool read_live(struct reader *reader, uint64_t address, void *to, size_t size)
{
	return memory_read(((struct pause *)reader)->memory->tid, address, to, size);
}

static pid_t thread_with_state(struct pause *pause, uint64_t state)
{
	uint64_t handle = read_word(&pause->live, state, pause->live.layout->thread_id);
	return process_thread_by_inner_id(pause->process, thread_id_of_handle(&pause->live, handle));
}

static void await_stop(struct pause *pause)
{
	for (int64_t deadline_ns = clock_now() + STOP_WAIT_NS;
	     !stopper_poll(&pause->stopper) && pause->stop.phase != STOP_NONE && clock_now() < deadline_ns;)
		stopper_sleep(&pause->stopper, deadline_ns - clock_now(), 0);
}

static void release(struct pause *pause)
{
	if (pause->stop.phase != STOP_HELD)
		return;
	stopper_release(&pause->stopper, &pause->stop);
	pause->pause_ns += clock_now() - pause->stop.began_ns;
}

/* An idle process needs no stop; this is called again in case one of its threads wakes. */
static void hold_the_holder(void *argument)
{
	struct pause *pause = argument;
	for (uint64_t state;
	     pause->stop.phase == STOP_NONE && (state = gil_holder(&pause->live, pause->interpreter));) {
		if (pause->attempts++ >= ATTEMPTS) {
			pause->escaped = true;
			break;
		}
		scoped(thread_files_deinit) struct thread_files files;
		thread_files_init(&files, pause->process, thread_with_state(pause, state));
		enum stop_ease ease = stop_ease_of(&files);
		/* One that is blocked with the GIL, or is dumping core, changes no object meanwhile. */
		if (files.tid && ease < EASE_NEEDS_REPAIR) {
			pause->attempts--;
			break;
		}
		if (!files.tid || !stopper_ask(&pause->stopper, &pause->stop, &files))
			continue;
		await_stop(pause);
		if (gil_holder(&pause->live, pause->interpreter) != state)
			release(pause);
	}
	stopper_poll(&pause->stopper);
}

static void *run(void *argument)
{
	struct pause *pause = argument;
	stopper_init(&pause->stopper, 0);
	hold_the_holder(pause);
	pause->copied = census_memory_read_maps(pause->memory) &&
			census_memory_copy(pause->memory, hold_the_holder, pause);
	release(pause);
	stopper_drain(&pause->stopper, true);
	stopper_deinit(&pause->stopper);
	return NULL;
}

bool copy_in_pause(struct census_memory *memory, const struct process *process, struct pause_facts *facts)
{
	struct pause pause = { .live = memory->reader, .memory = memory, .process = process };
	pause.live.read = read_live;
	pause.interpreter = main_interpreter(&pause.live);
	/* In a thread of its own, whose end releases even a thread that never stopped. */
	pthread_t thread;
	bool started = worker_start(&thread, run, &pause, &(struct error){ 0 });
	if (started)
		pthread_join(thread, NULL);
	*facts = (struct pause_facts){ pause.pause_ns, pause.escaped, !started };
	return pause.copied;
}
