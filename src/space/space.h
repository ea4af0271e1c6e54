/* One process's address space: its memory, mappings, modules and data symbols, whatever backend has them. */
#pragma once

#include "base/clock.h"
#include "space/modules.h"

/* An executable mapping. `bias` is what was added to the module's link-time addresses. */
struct region {
	uint64_t start, end, bias;
	const struct module *module;
	/* When a library was first seen here, or NEVER if it has since been missed. 0 for generated code, and
	 * for all that was there when the program was first seen. */
	int64_t found_ns;
};

/* For so long, the code that is found at an address is taken to be what was there before. */
#define SAME_CODE_NS (500 * MICROSECOND)

typedef VEC(struct region) region_vec;

enum { REGION_SET_LIMIT = 32 };

struct region_set {
	const struct region *items[REGION_SET_LIMIT];
	size_t count;
};

static inline bool region_set_has(const struct region_set *set, const struct region *region)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->items[i] == region)
			return true;
	return false;
}

static inline void region_set_add(struct region_set *set, const struct region *region)
{
	if (set->count < REGION_SET_LIMIT && !region_set_has(set, region))
		set->items[set->count++] = region;
}

struct space {
	struct space_backend *backend;
	const struct arch *arch;
	size_t page_bytes;
	struct modules *modules;
	region_vec regions; /* as of the last refresh */
	const struct module *generated;
	uint64_t version; /* goes up when a refresh finds other modules */
	struct region_set confirmed;
	int64_t recheck_due_ns;
	int64_t found_ns; /* the latest of any region */
};

/* Takes over `backend`. It has no regions until the first refresh. */
struct space space_of_backend(struct space_backend *backend, struct modules *modules);
/* A zeroed space may be deinitialised. */
void space_deinit(struct space *space);

/* Memory and mappings; backend.h has their contracts. */

static inline size_t space_gather(const struct space *space, const struct iovec *ranges, size_t count,
				  void *to)
{
	return space->backend->gather(space->backend, ranges, count, to);
}

static inline size_t space_read_some(const struct space *space, uint64_t address, void *to, size_t size)
{
	return backend_read_some(space->backend, address, to, size);
}

must_check static inline bool space_read(const struct space *space, uint64_t address, void *to, size_t size)
{
	return space_read_some(space, address, to, size) == size;
}

static inline size_t space_read_bulk(const struct space *space, uint64_t address, void *to, size_t size)
{
	struct space_backend *backend = space->backend;
	return (backend->read_bulk ? backend->read_bulk : backend_read_some)(backend, address, to, size);
}

must_check static inline bool space_read_maps(const struct space *space, struct maps *maps)
{
	return space->backend->read_maps(space->backend, maps);
}

static inline bool space_list_committed(const struct space *space, struct span range, span_vec *parts)
{
	return space->backend->list_committed(space->backend, range, parts);
}

static inline uint64_t space_list_resident(const struct space *space, struct span range, span_vec *parts)
{
	if (space->backend->list_resident)
		return space->backend->list_resident(space->backend, range, parts);
	vec_push(parts, range);
	return 0;
}

/* Modules */

/* Reads the maps again and opens new modules. Keeps what it had if the process is gone. */
void space_refresh_modules(struct space *space);

/* Unloading gives no sign, so this checks on the deleted modules. Call modules_find_deleted first. */
void space_drop_unloaded(struct space *space);

static inline const struct region *space_find_region(const struct space *space, uint64_t address)
{
	return vec_find_range(&space->regions, address);
}

/* NULL if the program could not be read. */
const struct region *space_find_program(const struct space *space);

/*
 * Are these modules still where they were? One read of their signatures tells, where the maps
 * file would take a hundred times longer. It catches exec, and a library loaded in another's place.
 */
bool space_has_regions(const struct space *space, const struct region_set *set);

/* The same for the space's own regions, but it skips those that have been confirmed since they were last
 * doubted. */
bool space_confirm_regions(struct space *space, const struct region_set *set);

/*
 * Call it while a thread is at rest for a copy of its stack. A library that was loaded a moment ago may be
 * gone as soon, and back by the time of unwinding. To keep the pause short, it checks one region_set at most.
 */
void space_check_new_regions(struct space *space, int64_t now_ns);

/* For regions that have just been confirmed: any that were missed count as found now. */
void space_note_returned_regions(struct space *space, const struct region_set *set);

/* Call it on any sign that the process may have loaded code. */
static inline void space_doubt_regions(struct space *space)
{
	space->confirmed.count = 0;
}

/* Data symbols */

struct variable {
	const char *name; /* NULL if the program cannot have a copy */
	uint64_t address; /* 0 if there is no such variable */
};

/* Turns link-time addresses in `home`'s module into those at which the process keeps the variables. */
void space_locate_variables(const struct space *space, const struct region *home, struct variable *variables,
			    size_t count);
