/*
 * Hiding a stop from the system call that it interrupted. The kernel treats a request to stop like
 * a signal, and some calls answer that in ways that the target would notice.
 */
#pragma once

#include "ptrace/stop.h"

/*
 * For a thread that has just stopped. Returns the first step of what must follow: RERUN_ENTERING if its call
 * has been undone and will start over, so that it would never end if each tick stopped it. Safe in a signal
 * handler.
 */
enum rerun call_repair(struct stop *stop);

/* A seccomp filter that lists only the program's own calls kills it for restart_syscall. */
bool call_must_avoid_restart_syscall(const struct stop *stop);

/* Whether the stop shows that the thread makes calls which stops can change in spite of any repair. */
bool call_is_disturbed_by_stops(const struct stop *stop);
