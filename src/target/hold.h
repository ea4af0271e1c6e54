/* Holding a process still for a moment, to change it. Threads blocked in the kernel are left asleep. */
#pragma once

#include "target/process.h"
#include "target/stopper.h"

struct hold {
	const struct process *process;
	struct stopper stopper;
	VEC(struct stop *) stops;
	int memory; /* /proc/PID/mem */
};

/*
 * Stops the running threads, calls `work`, and lets them go. All of it happens in a thread whose
 * end releases even a thread that never stopped. Returns how long it took. SIGCHLD must be blocked.
 */
int64_t hold_process(const struct process *process, void (*work)(struct hold *hold, void *context),
		     void *context);

/* A held thread that can be made to run a system call, stopping a blocked one if need be; or NULL. */
struct stop *hold_borrow_thread(struct hold *hold);

/* Writes even where the target may not. `size` is a multiple of 8. */
must_check bool hold_write(struct hold *hold, uint64_t address, const void *bytes, size_t size);
