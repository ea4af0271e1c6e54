/* The parts of stacks that only calls which have returned have used. Their pointers would hide leaks. */
#pragma once

#include "census/native/threads.h"
#include "space/bulk.h"

/* A fiber's stack may be an array on a thread's, and then what lies below the stack pointer is in use. */
bool stacks_may_have_fibers(const struct space *space);

/* The same holds while a thread runs a signal handler on such an array. */
bool stack_may_be_nested(struct bulk *bulk, const struct mapping *mapping, uint64_t sp);

/* Is the mapping this thread's stack, with nothing else below that? */
bool stack_is_whole(const struct maps *maps, const struct mapping *mapping,
		    const struct thread_roots *thread);

/* Appends the stacks that glibc keeps for reuse. `threads` must be all that there are. */
void stacks_list_of_exited(struct bulk *bulk, const thread_roots_vec *threads, span_vec *stacks);
