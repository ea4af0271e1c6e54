/* The stack of a thread that waits in the stub, by the same means as a sample's. */
#pragma once

#include "heap/allocation_table.h"
#include "heap/hooks/allocator.h"
#include "stack/capture.h"

struct callers {
	struct pythons pythons;
	struct roster *roster;
	struct table threads; /* a thread pointer and id -> struct thread */
	struct resolver resolver;
	struct snapshot snapshot;
};

/* Takes over `process`. */
void callers_init(struct callers *callers, struct process process, struct modules *modules);
void callers_deinit(struct callers *callers);

/* The modules that the process has unloaded, for ledger_release_modules. */
module_vec callers_retire_modules(struct callers *callers);

/* NO_ID if the call is the allocator's own, or the letter makes no sense. */
uint32_t callers_account(struct callers *callers, const struct allocator *allocator,
			 const struct mailbox_letter *letter, struct ledger *ledger);
