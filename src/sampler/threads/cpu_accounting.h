/* Enters each thread's samples in a batch, with the CPU time that the kernel says it used. */
#pragma once

#include "base/clock.h"
#include "sampler/threads/thread_table.h"

/* Less than this is only the lag between readings, or a long-lived thread's last moments. */
#define CPU_NOISE_NS (20 * MILLISECOND)

/* Balances the thread's account so far, by the kernel's totals. Returns its CPU time. */
int64_t cpu_accounting_settle(struct thread *thread);

/*
 * For a thread that has ended. A short-lived one that was sampled stands for the many like it that
 * were not, so they share a tally and all the CPU time that no other thread explains.
 */
void cpu_accounting_close(struct thread *thread, struct batch *batch, struct moment now);

/* Enters the living threads and the shared tallies. */
void cpu_accounting_flush(struct thread_table *table, struct batch *batch, struct moment now, bool ended);
