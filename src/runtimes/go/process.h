/* What is known of the Go runtime in one process. */
#pragma once

#include "runtimes/go/layout.h"

/* A thread's own stacks. Goroutines have theirs. */
struct go_thread {
	struct span system_stack, signal_stack;
	uint64_t address; /* of its m */
};

enum { GO_WAIT_REASON_BYTES = 48 };

/* Start it zeroed. */
struct go_process {
	bool is_go, is_readable;
	bool is_loading;      /* so it has no goroutines yet */
	struct error refusal; /* why it is Go but not readable */
	struct go_layout layout;
	uint64_t searched_version; /* of the address space, plus 1 */
	uint64_t home_serial, home_bias;
	int64_t retry_due_ns;
	char (*wait_reasons)[GO_WAIT_REASON_BYTES]; /* by number, as they are met */
	VEC(struct go_thread) threads;              /* see threads.h */
	int64_t threads_due_ns;
};

void go_process_deinit(struct go_process *process);

/* Looks for a runtime, if the modules have changed. Returns `is_readable`. */
bool go_process_update(struct go_process *process, const struct space *space);

/* Far cheaper than an update, which looks into every library too. */
bool go_is_program_of(const struct space *space);

/* False once the process has ended or called exec, which the modules may not show yet. */
bool go_process_is_in_place(const struct go_process *process, const struct space *space);

/* As Go's tracebacks word it; "" if there is none, or it is unknown. Valid until the next update. */
const char *go_process_wait_reason(struct go_process *process, const struct space *space, uint8_t number);
