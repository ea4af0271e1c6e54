/* Copying a Python process at one instant. Only the GIL's holder is stopped: no other thread can touch an
 * object. */
#pragma once

#include "census/memory.h"
#include "target/process.h"

/* `pause_ns` gets how long a thread was held, which is 0 if none ran Python meanwhile. SIGCHLD must be
 * blocked. */
must_check bool copy_in_pause(struct census_memory *memory, const struct process *process, int64_t *pause_ns);
