/*
 * Hiding a stop from the system call that it interrupted. The kernel treats a request to stop like
 * a signal, and some calls answer that in ways that the target would notice.
 */
#pragma once

#include "ptrace/stop.h"

/*
 * For a thread that has just stopped. True if its call has been undone and will start over, so that
 * it would never end if each tick stopped it. Safe in a signal handler.
 */
bool call_repair(struct stop *stop);

/* Whether the stop shows that the thread makes calls which stops can change in spite of any repair. */
bool call_is_disturbed_by_stops(const struct stop *stop);
