/* The stack of a thread that waits in the stub, by the same means as a sample's. */
#pragma once

#include "heap/allocation_table.h"
#include "heap/hooks/allocator.h"
#include "stack/capture.h"

struct allocation_stacks {
	struct pythons pythons;
	struct thread_table *table;
	struct table threads; /* a thread pointer and id -> struct thread */
	struct resolver resolver;
	struct snapshot snapshot;
};

/* Takes over `process`. */
void allocation_stacks_init(struct allocation_stacks *stacks, struct process process,
			    struct modules *modules);
void allocation_stacks_deinit(struct allocation_stacks *stacks);

/* The modules that the process has unloaded, for allocation_table_release_modules. */
module_vec allocation_stacks_retire_modules(struct allocation_stacks *stacks);

/* NO_ID if the call is the allocator's own, or the letter makes no sense. */
uint32_t allocation_stacks_find_site(struct allocation_stacks *stacks, const struct allocator *allocator,
				     const struct mailbox_message *message,
				     struct allocation_table *allocations);
