/*
 * Copying a Python process at one instant. Only the threads that can touch an object are stopped: the GIL's
 * holder or, in a free-threaded build, those that are attached to the interpreter.
 */
#pragma once

#include "census/python/memory.h"
#include "proc/process.h"

struct pause_facts {
	int64_t held_ns;    /* 0 if no thread ran Python meanwhile */
	bool escaped;       /* one did, and could not be stopped */
	bool lacked_thread; /* pidprof could not start the one that stops it */
};

/* SIGCHLD must be blocked. */
must_check bool copy_in_pause(struct census_memory *memory, const struct process *process,
			      struct pause_facts *facts);
