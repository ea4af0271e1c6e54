/* Cycles among the waits of a snapshot. */
#pragma once

#include "snapshot/snapshot.h"

/*
 * Fills in the deadlocks, from the waits that only their holders can end. A process that holds something can
 * release it from any thread, so it is stuck only if all of them are.
 */
void snapshot_find_deadlocks(struct snapshot *snapshot);
