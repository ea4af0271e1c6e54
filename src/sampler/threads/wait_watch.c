#include "sampler/threads/wait_watch.h"

#include "base/clock.h"

/* Leaving a call takes microseconds, but a virtual CPU's stall of milliseconds counts as run time. */
#define AMPLE_CPU_NS (100 * MILLISECOND)
#define LIKELY_CPU_NS (5 * MILLISECOND)

/* AMPLE_CPU_NS doubles each time that a stop finds the thread in the same call, so that any timeout fires in
 * the end. */
enum { REPEAT_LIMIT = 16 };

/* Only a thread that runs through several of the sampler's naps in a row, on the same CPU, has surely left
 * the call. */
#define BUSY_NAP_NS (25 * MICROSECOND)
enum { BUSY_NAPS = 5 };

#define USUAL_STAT_READ_NS (10 * MICROSECOND)
enum { SLOWNESS_LIMIT = 50 };

enum { WATCHED_STACK_BYTES = 256 << 10 };

bool wait_watch_resume(struct wait_watch *watch, const struct wait_facts *wait,
		       const struct registers *registers, const struct schedstat *before,
		       uint64_t blocked_signals)
{
	bool same_place = registers->value[REGISTER_SP] == watch->registers.value[REGISTER_SP] &&
			  registers->value[REGISTER_PC] == watch->registers.value[REGISTER_PC];
	if (!same_place)
		watch->returns.count = 0;
	watch->repeats = same_place ? MIN(watch->repeats + 1, REPEAT_LIMIT) : 0;
	watch->registers = *registers;
	watch->asleep = *before;
	watch->blocked_signals = blocked_signals;
	return watch->watching = syscall_is_at_risk_while_waking(&wait->call, wait->cost);
}

void wait_watch_begin(struct wait_watch *watch, const struct wait_facts *wait,
		      const struct registers *registers, const struct schedstat *asleep,
		      const struct thread_stat *stat)
{
	watch->watching = wait_watch_resume(watch, wait, registers, asleep, stat->blocked_signals) &&
			  stat->state != 'D';
	watch->repeats = 0;
}

void wait_watch_deinit(struct wait_watch *watch)
{
	vec_deinit(&watch->returns);
}

/* A call pushes it at the top of the callee's frame, but a function may save its link register anywhere. */
static uint64_t find_return_slot(const struct native_frame *caller, const struct stack_copy *stack)
{
	enum { SEARCH_BYTES = 1024 };
	uint64_t word;
	if (!arch_has_link_register(stack->space->arch))
		return caller->sp - sizeof word;
	for (uint64_t at = caller[-1].sp; at < MIN(caller->sp, caller[-1].sp + SEARCH_BYTES);
	     at += sizeof word)
		if (stack_part_read(&stack->parts[0], at, &word) &&
		    (word - caller->code) % MIN_PAGE_BYTES == 1)
			return at;
	return 0;
}

void wait_watch_note_returns(struct wait_watch *watch, const struct native_stack *native,
			     const struct stack_copy *stack)
{
	watch->returns.count = 0;
	for (size_t i = 1; watch->watching && i < native->frames.count; i++) {
		struct return_slot slot = { .address = find_return_slot(&native->frames.items[i], stack) };
		if (slot.address - watch->registers.value[REGISTER_SP] < WATCHED_STACK_BYTES &&
		    stack_part_read(&stack->parts[0], slot.address, &slot.value))
			vec_push(&watch->returns, slot);
	}
	/* Without its link register the walk may end at once. The caller's frame record is as a rule just
	 * above SP. */
	enum { NEARBY_WORDS = 4 };
	if (!watch->watching || watch->returns.count || !arch_has_link_register(stack->space->arch))
		return;
	struct return_slot slot = { .address = watch->registers.value[REGISTER_SP] };
	for (; watch->returns.count < NEARBY_WORDS &&
	       stack_part_read(&stack->parts[0], slot.address, &slot.value);
	     slot.address += sizeof slot.value)
		vec_push(&watch->returns, slot);
}

/* Only the thread's own code overwrites a return address, and nearly any code soon does. */
static bool stack_is_unchanged(const struct wait_watch *watch, const struct thread_stat *stat)
{
	if (!watch->returns.count || stat->blocked_signals != watch->blocked_signals)
		return false;
	struct stack_part now = { .start = watch->registers.value[REGISTER_SP] };
	size_t size = vec_last(&watch->returns).address + sizeof(uint64_t) - now.start;
	vec_reserve(&now.bytes, size);
	now.bytes.count = space_read_some(watch->space, now.start, now.bytes.items, size);
	bool same = true;
	uint64_t value;
	vec_each (slot, &watch->returns)
		same = same && stack_part_read(&now, slot->address, &value) && value == slot->value;
	vec_deinit(&now.bytes);
	return same;
}

bool wait_watch_holds(struct wait_watch *watch, const struct schedstat *now, const struct thread_stat *stat)
{
	watch->watching = watch->watching &&
			  now->cpu_ns - watch->asleep.cpu_ns < AMPLE_CPU_NS << watch->repeats &&
			  stack_is_unchanged(watch, stat);
	return watch->watching;
}

/* False if, during the nap, the thread has slept again or gone on to other code. */
static bool stayed(const struct wait_watch *watch, struct thread_files *files, struct schedstat *now)
{
	int64_t timeslices = now->timeslices;
	struct thread_stat stat;
	return thread_read_schedstat(files, now) && now->timeslices <= timeslices + 1 &&
	       thread_read_stat(files, &stat) && stat.state == 'R' && stack_is_unchanged(watch, &stat);
}

/* How many times slower than usual the kernel's code runs here, as it does under emulation. */
static int64_t slowness(const struct thread_files *files)
{
	return MIN(1 + files->stat_read_ns / USUAL_STAT_READ_NS, SLOWNESS_LIMIT);
}

/* From another CPU, a thread's run time shows only at the scheduler's ticks. */
static enum wait_verdict judge_from_afar(const struct wait_watch *watch, struct thread_files *files,
					 struct schedstat *now)
{
	struct timespec nap = timespec_of(BUSY_NAPS * BUSY_NAP_NS * slowness(files));
	nanosleep(&nap, NULL);
	if (!stayed(watch, files, now))
		return WAIT_INSIDE;
	return now->cpu_ns - watch->asleep.cpu_ns < LIKELY_CPU_NS * slowness(files) ? WAIT_UNKNOWN
										    : WAIT_LEFT;
}

/* A thread that was leaving the call is gone within a nap or two, unless it waits for the CPU throughout. */
static enum wait_verdict judge(const struct wait_watch *watch, struct thread_files *files,
			       struct schedstat *now, struct cpu_pinning *pinning, int cpu)
{
	for (int busy = 0; busy < BUSY_NAPS; busy++) {
		int64_t before_ns = now->cpu_ns;
		if (!cpu_pinning_nap_on(pinning, cpu, slowness(files)))
			return judge_from_afar(watch, files, now);
		if (!stayed(watch, files, now))
			return busy < 2 ? WAIT_INSIDE : WAIT_UNKNOWN;
		if (now->cpu_ns - before_ns < BUSY_NAP_NS * slowness(files))
			return busy ? WAIT_UNKNOWN : WAIT_INSIDE;
	}
	return WAIT_LEFT;
}

enum wait_verdict wait_watch_judge(struct wait_watch *watch, struct thread_files *files,
				   struct schedstat *now, struct cpu_pinning *pinning, int cpu)
{
	enum wait_verdict verdict = judge(watch, files, now, pinning, cpu);
	watch->watching = verdict != WAIT_LEFT;
	return verdict;
}
