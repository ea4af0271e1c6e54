/* Waits for a futex: a lock of Python's or of the C library's, or another thread's end. */
#pragma once

#include "snapshot/waits/inquiry.h"

/* Leaves the wait as it is if the thread is in no such call. */
void lock_wait_explain(struct inquiry *inquiry, const struct waiter *waiter, struct snapshot_wait *wait);
