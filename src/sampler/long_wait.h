/*
 * Whether a woken thread has left the call that it waited in.
 *
 * Some calls (recv on a Unix socket, accept, io_getevents) answer a stop with EINTR even after their
 * timeout has fired. That looks just like a stop on the way in, so the call would be restarted and
 * last twice as long (test_a_wait_that_is_ending_is_not_restarted). Such a thread must not be stopped.
 */
#pragma once

#include "sampler/seat.h"
#include "target/thread.h"
#include "unwind/unwinder.h"

#include <sys/uio.h>

/* A wait that began this recently loses too little to matter if its timeout starts afresh. */
#define FRESH_WAIT_NS (20 * MILLISECOND)

enum { WATCHED_RETURNS = 8 };

struct long_wait {
	bool watched;
	int64_t since_ns; /* the earliest that it can have begun */
	struct schedstat asleep;
	size_t count; /* of the innermost return addresses, which stay in place while the call lasts */
	struct iovec slots[WATCHED_RETURNS];
	uint64_t returns[WATCHED_RETURNS];
};

enum wait_stage { WAIT_LEFT, WAIT_ENDING_QUEUED, WAIT_ENDING_RUNNING };

/* For a thread found blocked in `call`. */
void long_wait_begin(struct long_wait *wait, int call, int64_t since_ns, const struct schedstat *asleep);

/* From the same sample, once it is unwound. */
void long_wait_note_returns(struct long_wait *wait, const struct native_stack *native,
			    struct stack_copy *stack);

/* For a runnable thread that is on `cpu` and has `now` for its totals. In doubt, naps on that CPU. */
enum wait_stage long_wait_stage(struct long_wait *wait, struct thread_files *files, struct schedstat now,
				struct seat *seat, int cpu);
