/* The stack of a thread that waits in the stub, by the same means as a sample's. */
#pragma once

#include "heap/allocation_table.h"
#include "heap/hooks/allocator.h"
#include "stack/capture.h"

struct allocation_stacks {
	const struct process *target;
	struct stack_walker walker;
	struct stack_process process;
	struct table threads; /* a thread pointer and id -> struct allocating_thread */
	struct stack_capture capture;
};

/* `target` must stay in place. */
void allocation_stacks_init(struct allocation_stacks *stacks, const struct process *target,
			    struct modules *modules);
void allocation_stacks_deinit(struct allocation_stacks *stacks);

/* The modules that the process has unloaded, for allocation_table_release_modules. */
module_vec allocation_stacks_retire_modules(struct allocation_stacks *stacks);

/* NO_ID if the call is the allocator's own, or the message makes no sense. */
uint32_t allocation_stacks_find_site(struct allocation_stacks *stacks, const struct allocator *allocator,
				     const struct mailbox_message *message,
				     struct allocation_table *allocations);
