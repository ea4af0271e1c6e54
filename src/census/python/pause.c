#include "census/python/pause.h"

#include "ptrace/hold.h"
#include "runtimes/python/threads.h"

enum { ATTEMPTS = 20 };

struct pause {
	struct reader live;
	struct census_memory *memory;
	struct hold *hold;
	uint64_t interpreter;
	struct stop *stop; /* the latest, or NULL */
	int attempts;
	int64_t pause_ns;
	bool copied, escaped;
};

static bool read_live(struct reader *reader, uint64_t address, void *to, size_t size)
{
	return space_read(((struct pause *)reader)->memory->bulk.space, address, to, size);
}

static pid_t thread_with_state(struct pause *pause, uint64_t state)
{
	uint64_t handle = read_word(&pause->live, state, pause->live.layout->thread_id);
	return process_thread_by_inner_id(pause->hold->holder->process,
					  thread_id_of_handle(&pause->live, handle));
}

static void release(struct pause *pause)
{
	if (pause->stop && pause->stop->phase == STOP_HELD)
		pause->pause_ns += stopper_release(&pause->hold->stopper, pause->stop);
}

/* An idle process needs no stop; this is called again in case one of its threads wakes. */
static void stop_gil_holder(void *argument)
{
	struct pause *pause = argument;
	for (uint64_t state; (!pause->stop || pause->stop->phase == STOP_NONE) &&
			     (state = gil_holder(&pause->live, pause->interpreter));) {
		if (pause->attempts++ >= ATTEMPTS) {
			pause->escaped = true;
			break;
		}
		pid_t tid = thread_with_state(pause, state);
		if (!tid)
			continue;
		/* One that is blocked with the GIL, or is dumping core, changes no object meanwhile. */
		if (!(pause->stop = hold_thread(pause->hold, tid))) {
			pause->attempts--;
			break;
		}
		if (gil_holder(&pause->live, pause->interpreter) != state)
			release(pause);
	}
	stopper_poll(&pause->hold->stopper);
}

static void copy(struct hold *hold, void *argument)
{
	struct pause *pause = argument;
	pause->hold = hold;
	stop_gil_holder(pause);
	pause->copied = census_memory_read_maps(pause->memory) &&
			bulk_copy(&pause->memory->bulk, stop_gil_holder, pause);
	release(pause);
}

bool copy_in_pause(struct census_memory *memory, const struct process *process, struct pause_facts *facts)
{
	struct pause pause = { .live = memory->reader, .memory = memory };
	pause.live.read = read_live;
	pause.interpreter = main_interpreter(&pause.live);
	scoped(holder_deinit) struct holder holder;
	holder_init(&holder, process);
	hold_process(&holder, HOLD_CHOSEN, copy, &pause);
	*facts = (struct pause_facts){ pause.pause_ns, pause.escaped, *holder.failure.text };
	return pause.copied;
}
