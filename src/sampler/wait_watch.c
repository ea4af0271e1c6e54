#include "sampler/wait_watch.h"

#include "base/clock.h"
#include "target/memory.h"

/* Leaving a call takes microseconds, but a virtual CPU may stall for milliseconds, which count as run time.
 */
#define AMPLE_CPU_NS (100 * MILLISECOND)
#define LIKELY_CPU_NS (5 * MILLISECOND)

/* So only running through several naps in a row, on the same CPU as the sampler, is proof. */
#define BUSY_NAP_NS (25 * MICROSECOND)
enum { BUSY_NAPS = 5 };

void wait_watch_begin(struct wait_watch *watch, const struct system_call *call,
		      const struct registers *registers, const struct schedstat *asleep)
{
	if (registers->value[RSP] != watch->registers.value[RSP] ||
	    registers->value[RIP] != watch->registers.value[RIP])
		watch->count = 0;
	watch->watching = syscall_is_repeatable(call->number) && !syscall_ignores_stop(call);
	watch->registers = *registers;
	watch->asleep = *asleep;
}

void wait_watch_note_returns(struct wait_watch *watch, const struct native_stack *native,
			     struct stack_copy *stack)
{
	watch->count = 0;
	for (size_t i = 1; watch->watching && i < native->frames.count && watch->count < WATCHED_RETURNS;
	     i++) {
		uint64_t slot = native->frames.items[i].sp - sizeof(uint64_t);
		if (stack_read_word(stack, slot, &watch->returns[watch->count]))
			watch->slots[watch->count++] = remote_range(slot, sizeof(uint64_t));
	}
}

/* Only the thread's own code overwrites a return address, and nearly any code soon does. */
static bool returns_are_in_place(const struct wait_watch *watch, pid_t tid)
{
	uint64_t returns[WATCHED_RETURNS];
	size_t size = memory_gather(tid, watch->slots, watch->count, returns);
	return size && memcmp(returns, watch->returns, size) == 0;
}

bool wait_watch_holds(struct wait_watch *watch, pid_t tid, const struct schedstat *now)
{
	watch->watching = watch->watching && now->cpu_ns - watch->asleep.cpu_ns < AMPLE_CPU_NS &&
			  returns_are_in_place(watch, tid);
	return watch->watching;
}

/* From another CPU, a thread's run time shows only at the scheduler's ticks. */
static enum wait_verdict judge_from_afar(const struct wait_watch *watch, struct thread_files *files,
					 struct schedstat *now)
{
	struct timespec nap = timespec_of(BUSY_NAPS * BUSY_NAP_NS);
	nanosleep(&nap, NULL);
	struct thread_stat stat;
	if (!thread_read_schedstat(files, now) || !thread_read_stat(files, &stat) || stat.state != 'R' ||
	    !returns_are_in_place(watch, files->tid))
		return WAIT_INSIDE;
	return now->cpu_ns - watch->asleep.cpu_ns < LIKELY_CPU_NS ? WAIT_UNKNOWN : WAIT_LEFT;
}

static enum wait_verdict judge(const struct wait_watch *watch, struct thread_files *files,
			       struct schedstat *now, struct seat *seat, int cpu)
{
	for (int nap = 0; nap < BUSY_NAPS; nap++) {
		int64_t before_ns = now->cpu_ns;
		if (!seat_take(seat, cpu))
			return judge_from_afar(watch, files, now);
		if (!thread_read_schedstat(files, now) || now->cpu_ns - before_ns < BUSY_NAP_NS ||
		    !returns_are_in_place(watch, files->tid))
			return WAIT_INSIDE;
	}
	return WAIT_LEFT;
}

enum wait_verdict wait_watch_judge(struct wait_watch *watch, struct thread_files *files,
				   struct schedstat *now, struct seat *seat, int cpu)
{
	enum wait_verdict verdict = judge(watch, files, now, seat, cpu);
	watch->watching = verdict != WAIT_LEFT;
	return verdict;
}
