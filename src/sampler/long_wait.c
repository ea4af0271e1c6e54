#include "sampler/long_wait.h"

#include "base/clock.h"
#include "target/memory.h"

/* Leaving takes microseconds, but a virtual CPU may stall for milliseconds, which count as run time. */
#define AMPLE_CPU_NS (100 * MILLISECOND)
enum { AMPLE_TURNS = 6 };

void long_wait_begin(struct long_wait *wait, int call, int64_t since_ns, const struct schedstat *asleep)
{
	*wait = (struct long_wait){ .watched = syscall_is_repeatable(call),
				    .since_ns = since_ns,
				    .asleep = *asleep };
}

void long_wait_note_returns(struct long_wait *wait, const struct native_stack *native,
			    struct stack_copy *stack)
{
	wait->count = 0;
	for (size_t i = 1; wait->watched && i < native->frames.count && wait->count < WATCHED_RETURNS; i++) {
		uint64_t slot = native->frames.items[i].sp - sizeof(uint64_t);
		if (stack_read_word(stack, slot, &wait->returns[wait->count]))
			wait->slots[wait->count++] = remote_range(slot, sizeof(uint64_t));
	}
}

/* Only the thread's own code overwrites a return address, and nearly any code soon does. */
static bool has_called_since(const struct long_wait *wait, pid_t tid)
{
	uint64_t returns[WATCHED_RETURNS];
	return memcmp(returns, wait->returns, memory_gather(tid, wait->slots, wait->count, returns)) != 0;
}

/* For a loop that calls nothing, or only the same function from the same place. */
static bool has_run_long(const struct long_wait *wait, const struct schedstat *now)
{
	return now->turns - wait->asleep.turns >= AMPLE_TURNS ||
	       now->cpu_ns - wait->asleep.cpu_ns >= AMPLE_CPU_NS;
}

/* Each nap on the thread's CPU gives it a turn, unless others are ahead of it or it sleeps again. */
static enum wait_stage watch_it_leave(const struct long_wait *wait, struct thread_files *files,
				      struct schedstat now, struct seat *seat, int cpu)
{
	for (int nap = 0; nap < AMPLE_TURNS && seat_take(seat, cpu); nap++) {
		struct schedstat before = now;
		if (!thread_read_schedstat(files, &now) || schedstat_equal(&before, &now))
			return nap ? WAIT_ENDING_RUNNING : WAIT_ENDING_QUEUED;
		if (has_called_since(wait, files->tid))
			break;
		if (has_run_long(wait, &now))
			return WAIT_LEFT;
	}
	return WAIT_ENDING_RUNNING;
}

enum wait_stage long_wait_stage(struct long_wait *wait, struct thread_files *files, struct schedstat now,
				struct seat *seat, int cpu)
{
	if (!wait->watched || clock_now() - wait->since_ns < FRESH_WAIT_NS || has_run_long(wait, &now) ||
	    has_called_since(wait, files->tid)) {
		wait->watched = false;
		return WAIT_LEFT;
	}
	return now.turns == wait->asleep.turns ? WAIT_ENDING_QUEUED
					       : watch_it_leave(wait, files, now, seat, cpu);
}
