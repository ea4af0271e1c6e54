/* Waits on descriptors: files and their locks, pipes, sockets, and sets of them. These need a live process.
 */
#pragma once

#include "snapshot/waits/inquiry.h"

/* Leaves the wait as it is if the thread is in no such call. */
void descriptor_wait_explain(struct inquiry *inquiry, const struct waiter *waiter,
			     struct snapshot_wait *wait);
