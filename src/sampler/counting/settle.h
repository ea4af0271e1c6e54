/* From a thread's sums of samples to the times of its stacks. */
#pragma once

#include "sampler/counting/accumulator.h"

/* Gives that CPU time to the samples in waiting calls, since those come in proportion to the wakeups from
 * each. With none, it goes to the thread's only wait, or is [unsampled]. */
void accumulator_settle_switches(struct accumulator *accumulator, struct batch *batch,
				 struct switch_cost cost);

/*
 * Shares the CPU time that was not measured among the CPU samples by their weights, and gives each stand-in's
 * wall time to the stacks that it stands for. What has no stack to go to gets an [unsampled] one.
 */
void accumulator_settle(struct accumulator *accumulator, struct batch *batch);
