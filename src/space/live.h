/* The address space of a running process. */
#pragma once

#include "proc/process.h"
#include "space/space.h"

/* `process` must stay in place until space_deinit. */
struct space space_of_process(const struct process *process, struct modules *modules);

/* The thread that the last successful read went through. */
pid_t space_live_thread(const struct space *space);
