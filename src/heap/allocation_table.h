/* Amounts of memory by raw stack and thread, and their naming into a profile. */
#pragma once

#include "stack/symbolization.h"

#include <pthread.h>

enum heap_value { HEAP_ALLOCATIONS, HEAP_ALLOCATED, HEAP_COUNT, HEAP_BYTES, HEAP_COMMITTED, HEAP_VALUES };

struct account {
	uint32_t stack, identity;
	uint32_t mapping; /* "PERMISSIONS PATH" for a mapping, "" if not known; NO_ID for a block */
};

struct ledger {
	struct table stacks, identities, mappings;
	struct code_store code;  /* of the stacks, which outlive the store that they were taken with */
	struct table accounts;   /* struct account -> a double for each column */
	size_t rewritten_frames; /* since accounts were last merged */
};

#define EMPTY_LEDGER ((struct ledger){ .code = EMPTY_CODE_STORE, .accounts = TABLE_OF(double[HEAP_VALUES]) })

void ledger_deinit(struct ledger *ledger);

/* `mapping` as in struct account; NULL for a block. */
uint32_t ledger_account(struct ledger *ledger, const void *stack, size_t stack_bytes,
			struct identity identity, const char *mapping);

/* The same stack and thread in another ledger. */
uint32_t ledger_copy_account(struct ledger *to, const struct ledger *from, uint32_t account,
			     const char *mapping);

/* Adds every account's values. Returns each one's id in `to`, to be freed. */
uint32_t *ledger_add_all(struct ledger *to, const struct ledger *from);

static inline double *ledger_values(const struct ledger *ledger, uint32_t account)
{
	return table_value(&ledger->accounts, account);
}

/*
 * Keeps the names of frames in retired modules, and releases those. Naming is slow, so it runs with
 * `lock`, which guards the ledger, released. `lock` may be NULL.
 */
void ledger_release_modules(struct ledger *ledger, pthread_mutex_t *lock, struct namer *namer,
			    module_vec *retired);

/*
 * A library that is loaded again and again leaves equal stacks each time that it is released. Once there may
 * be many, this merges their accounts and returns each old account's new id, to be freed; until then, NULL.
 */
uint32_t *ledger_merge_accounts(struct ledger *ledger);

/* Fills as many columns as the profile has. */
void ledger_name(const struct ledger *ledger, struct namer *namer, struct profile *profile);

void profile_add_heap_columns(struct profile *profile);
void profile_note_older_memory(struct profile *profile, int64_t anonymous_bytes);
