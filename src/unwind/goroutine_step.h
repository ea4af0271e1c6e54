/*
 * Go runs its collector, C and the vDSO on the thread's system stack. This is the step from there back to the
 * goroutine for which they run.
 */
#pragma once

#include "unwind/cursor.h"

enum goroutine_step {
	GOROUTINE_STEP_NOT_NEEDED, /* the caller is on the same stack */
	GOROUTINE_STEP_TAKEN,
	GOROUTINE_STEP_AT_ROOT, /* the thread has put the goroutine aside */
	GOROUTINE_STEP_FAILED,
};

/* `scheduling` if the walk has passed a frame whose role is GO_SCHEDULES. */
enum goroutine_step goroutine_step(struct cursor *cursor, bool scheduling);

/* What is left of the kernel's chain from the frame's FP on. Empty if the chain does not pass there. */
struct frame_chain goroutine_chain(const struct cursor *cursor);
