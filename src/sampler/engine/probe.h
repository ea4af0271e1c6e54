/*
 * CPU samples, by stops, of threads that wait or make system calls.
 *
 * A request to stop reaches another CPU as a flag at once, and as an interrupt microseconds later. A thread
 * that makes a system call in between stops there, and the call would be blamed for the code before it. And
 * most threads that look runnable have only been woken, and are still in their waiting call.
 *
 * So the sampler wakes on one of their CPUs, and interrupts whatever runs there. That is a probe.
 * The thread that it has displaced, if any, was using the CPU, and cannot move until the sampler
 * sleeps again.
 */
#pragma once

#include "sampler/engine/tick_context.h"

/* Takes the probe that is due. Call it straight after the sleep. */
void probe(struct tick_context *context, const thread_table_vec *processes);
