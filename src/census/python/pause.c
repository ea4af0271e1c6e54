#include "census/python/pause.h"

#include "base/clock.h"
#include "ptrace/hold.h"
#include "runtimes/python/page_cache.h"
#include "runtimes/python/threads.h"

enum { ATTEMPTS = 20 };

struct pause {
	struct reader live;
	struct census_memory *memory;
	struct hold *hold;
	uint64_t interpreter;
	struct stop *stop; /* the latest, or NULL */
	struct table held; /* without the GIL: a thread's state -> its stop, or NULL */
	struct page_cache cache;
	page_plan state_pages;
	int64_t next_search_ns;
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
	stopper_tend(&pause->hold->stopper);
}

static bool is_attached(struct reader *reader, uint64_t state)
{
	enum { STATUS_AT = 32, ACTIVE = 1 << 4 };
	return read_byte(reader, state, STATUS_AT) & ACTIVE;
}

static void stop_if_attached(struct pause *pause, uint64_t state)
{
	struct stop **stop = table_put(&pause->held, &state, sizeof state, NULL);
	for (int attempts = 0; (!*stop || (*stop)->phase == STOP_NONE) && is_attached(&pause->live, state);
	     attempts++) {
		if (attempts == ATTEMPTS) {
			pause->escaped = true;
			return;
		}
		pid_t tid = thread_with_state(pause, state);
		if (tid && !(*stop = hold_thread(pause->hold, tid)))
			return;
	}
}

/* With many threads a search takes longer than a step of the copy, and so is left out at some steps. */
static void stop_attached(void *argument)
{
	enum { COPYING_PER_SEARCH = 4 };
	struct pause *pause = argument;
	if (clock_now() >= pause->next_search_ns) {
		int64_t began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
		struct reader *states = page_cache_begin(&pause->cache, &pause->live,
							 pause->memory->bulk.space, &pause->state_pages);
		for (struct thread_state_cursor cursor = { 0 }; thread_state_next(states, &cursor);)
			if (is_attached(states, cursor.state))
				stop_if_attached(pause, cursor.state);
		pause->next_search_ns =
			clock_now() + COPYING_PER_SEARCH * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns);
	}
	stopper_tend(&pause->hold->stopper);
}

static void release_attached(struct pause *pause)
{
	for (uint32_t id = 0; id < table_count(&pause->held); id++) {
		struct stop *stop = *(struct stop **)table_value(&pause->held, id);
		int64_t held_ns =
			stop && stop->phase == STOP_HELD ? stopper_release(&pause->hold->stopper, stop) : 0;
		pause->pause_ns = MAX(pause->pause_ns, held_ns);
	}
}

static void copy(struct hold *hold, void *argument)
{
	struct pause *pause = argument;
	pause->hold = hold;
	void (*stop)(void *) = pause->live.layout->free_threaded ? stop_attached : stop_gil_holder;
	stop(pause);
	pause->copied =
		census_memory_read_maps(pause->memory) && bulk_copy(&pause->memory->bulk, stop, pause);
	release(pause);
	release_attached(pause);
}

bool copy_in_pause(struct census_memory *memory, const struct process *process, struct pause_facts *facts)
{
	struct pause pause = { .live = memory->reader, .memory = memory, .held = TABLE_OF(struct stop *) };
	pause.live.read = read_live;
	pause.interpreter = main_interpreter(&pause.live);
	scoped(holder_deinit) struct holder holder;
	holder_init(&holder, process);
	hold_process(&holder, HOLD_CHOSEN, copy, &pause);
	table_deinit(&pause.held);
	page_cache_deinit(&pause.cache);
	vec_deinit(&pause.state_pages);
	*facts = (struct pause_facts){ pause.pause_ns, pause.escaped, *holder.failure.text };
	return pause.copied;
}
