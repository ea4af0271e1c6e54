/* Which module's code lies at which address in one process. */
#pragma once

#include "proc/process.h"
#include "space/module.h"

struct region {
	uint64_t start, end, bias;
	const struct module *module;
};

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

struct code_map {
	struct modules *modules;
	VEC(struct region) regions;
	const struct module *generated;
	uint64_t version; /* goes up when a refresh finds other modules */
	struct region_set confirmed;
	int64_t recheck_due_ns;
};

void code_map_deinit(struct code_map *map);

/* Reads the maps again and opens new modules. Keeps what it had if the thread is gone. */
void code_map_refresh(struct code_map *map, pid_t tid);

/* Unloading gives no sign, so this checks on the deleted modules. Call modules_find_deleted first. */
void code_map_drop_unloaded(struct code_map *map, const struct process *process);

static inline const struct region *code_map_find(const struct code_map *map, uint64_t address)
{
	return vec_find_range(&map->regions, address);
}

/*
 * Are these modules still where the map says? One read of their signatures tells, where the maps
 * file would take a hundred times longer. It catches exec, and a library loaded in another's place.
 */
bool regions_current(const struct region_set *set, pid_t tid);

/* The same for the map's own regions, but reads only those that have not been confirmed since the last doubt.
 */
bool code_map_confirm(struct code_map *map, const struct region_set *set, pid_t tid);

/* Call it on any sign that the process may have loaded code. */
static inline void code_map_doubt(struct code_map *map)
{
	map->confirmed.count = 0;
}
