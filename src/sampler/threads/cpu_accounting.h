/*
 * Checking a process's CPU clock against the run times of its threads.
 *
 * If the active threads explain the clock, no idle thread has run, and none of them need be read. What no
 * thread explains was used by threads that have ended, some of which lived between two ticks.
 */
#pragma once

#include "sampler/threads/thread_table.h"

/* After thread_table_begin. All the CPU time of a process that `is_new` counts; otherwise only that from now
 * on. */
void cpu_accounting_begin(struct thread_table *table, bool is_new, struct moment now);

/* Updates and returns `dormant`. The clock shows a thread that has begun to run at the kernel's next tick. */
bool cpu_accounting_check_dormant(struct thread_table *table);

/* Before each tick. Now and then it reads the clock, and makes idle threads that have run active again. */
void cpu_accounting_check(struct thread_table *table, struct batch *batch, struct moment now);

/* Before thread_table_report: brings every total up to date. */
void cpu_accounting_settle(struct thread_table *table, struct batch *batch, struct moment now);

/*
 * After an ended process's last report. Its parent's figures will include all of its use once it has been
 * waited for, and only the part that no report has covered must count then.
 */
void cpu_accounting_pass_on(const struct thread_table *child, struct thread_table *parent);
