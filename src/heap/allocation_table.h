/* Amounts of memory by raw stack and thread, and their naming into a profile. */
#pragma once

#include "stack/identity.h"
#include "stack/symbolization.h"

#include <pthread.h>

enum heap_value { HEAP_ALLOCATIONS, HEAP_ALLOCATED, HEAP_COUNT, HEAP_BYTES, HEAP_COMMITTED, HEAP_VALUES };

struct allocation_site {
	uint32_t stack, identity;
	uint32_t mapping; /* "PERMISSIONS PATH" for a mapping, "" if not known; NO_ID for a block */
	uint32_t type;    /* NO_ID but in a table that is about to be named */
};

struct allocation_table {
	struct table stacks, identities, mappings, types;
	struct code_store code;  /* of the stacks, which outlive the store that they were taken with */
	struct table sites;      /* struct allocation_site -> a double for each column */
	size_t rewritten_frames; /* since sites were last merged */
};

#define EMPTY_ALLOCATION_TABLE                                                                               \
	((struct allocation_table){ .code = EMPTY_CODE_STORE, .sites = TABLE_OF(double[HEAP_VALUES]) })

void allocation_table_deinit(struct allocation_table *allocations);

/* `mapping` as in struct allocation_site; NULL for a block. */
uint32_t allocation_table_site(struct allocation_table *allocations, const void *stack, size_t stack_bytes,
			       struct identity identity, const char *mapping);

/* The same stack and thread in another table. */
uint32_t allocation_table_copy_site(struct allocation_table *to, const struct allocation_table *from,
				    uint32_t site, const char *mapping);

/* The same site, for the blocks of one C++ type. */
uint32_t allocation_table_typed_site(struct allocation_table *allocations, uint32_t site, const char *type);

/* Adds every site's values. Returns each one's id in `to`, to be freed. */
uint32_t *allocation_table_add_all(struct allocation_table *to, const struct allocation_table *from);

static inline double *allocation_table_values(const struct allocation_table *allocations, uint32_t site)
{
	return table_value(&allocations->sites, site);
}

/*
 * Keeps the names of frames in retired modules, and releases those. Naming is slow, so it runs with
 * `lock`, which guards the table, released. `lock` may be NULL.
 */
void allocation_table_release_modules(struct allocation_table *allocations, pthread_mutex_t *lock,
				      struct stack_symbolizer *symbolizer, module_vec *retired);

/*
 * A library that is loaded again and again leaves equal stacks each time that it is released. Once there may
 * be many, this merges their sites and returns each old site's new id, to be freed; until then, NULL.
 */
uint32_t *allocation_table_merge_sites(struct allocation_table *allocations);

/* Fills as many columns as the profile has. */
void allocation_table_symbolize(const struct allocation_table *allocations,
				struct stack_symbolizer *symbolizer, struct profile *profile);

void profile_add_heap_columns(struct profile *profile);
void profile_note_older_memory(struct profile *profile, int64_t anonymous_bytes);
