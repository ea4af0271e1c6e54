/*
 * Whether a runnable thread has a CPU or waits for one. /proc shows both as "R", but the scheduler counts a
 * timeslice when a thread gets a CPU and a switch when it leaves, so the first count leads while it runs.
 *
 * A thread that the sampler's own waking has taken off its CPU counts as running. The scheduler stamps both
 * with the time of that switch.
 */
#pragma once

#include "sampler/engine/tick_context.h"

/* Opens the sampler's own sched file. On a kernel that has none, no thread can be probed. */
void run_state_open(struct tick_context *context);
void run_state_close(struct tick_context *context);

/* Call it first thing after a sleep. */
void run_state_note_waking(struct tick_context *context, int64_t now_ns);

/* Reads the time of the sampler's own switch, which stands only until its first system call on its CPU clock.
 */
void run_state_read_own_switch(struct tick_context *context);

/* How long after its timer was due the sampler got the CPU. */
int64_t run_state_switch_delay(struct tick_context *context, int64_t due_ns);

bool run_state_was_displaced(const struct tick_context *context, const struct sched_details *details);

/* Call it at each visit, with the time that the thread has spent waiting for a CPU since the last. */
void run_state_note_queueing(struct tick_context *context, struct thread *thread, int64_t queued_ns);

/* It has been running, and nothing has lately competed with it. */
bool run_state_is_steady(const struct tick_context *context, const struct thread *thread);

/* For a runnable thread whose stat file has just been read, and its schedstat too unless it is steady. */
enum state run_state_of(struct tick_context *context, struct thread *thread);

/* Whether it has left its CPU for a wait since this was last asked, or since run_state_of. */
bool run_state_has_waited(struct thread *thread);

/* Call it at each visit. Has it waited since the last, though both found it runnable? Only for probed
 * threads. */
bool run_state_hides_wait(struct thread *thread, bool has_switched);
