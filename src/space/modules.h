/*
 * All the modules of a capture, each opened once however many
 * processes map it. One thread opens modules and retires those that no process maps any more. Another
 * may read them, and releases the retired ones once it has named their frames. Their ids are then reused.
 */
#pragma once

#include "space/module.h"
#include "space/placement.h"

struct modules {
	struct module *_Atomic *items; /* by id, NULL where that is free */
	module_vec known;              /* those that are not retired */
	uint64_t serial;
	uint64_t copied_from_core; /* bytes */
};

void modules_init(struct modules *modules);
void modules_deinit(struct modules *modules);

/* NULL if there is no room for another module. A new one takes over the placement's image. */
const struct module *modules_open(struct modules *modules, struct space_backend *backend,
				  struct placement *placement);
const struct module *modules_add_generated(struct modules *modules, struct space_backend *backend,
					   const struct maps *maps);

/* A module that is held is not retired. */
void module_hold(struct modules *modules, const struct module *module);
void module_drop(struct modules *modules, const struct module *module);

/* Updates `deleted`, with a system call for each module. */
void modules_find_deleted(struct modules *modules);

/* For a deleted module: a check that is far cheaper than the maps, and may wrongly say no. */
bool module_still_mapped(const struct module *module, struct space_backend *backend, struct span mapping);

/* Is there anything to retire? A module that may well be run again is kept for a while. */
bool modules_any_expired(const struct modules *modules);

/* The modules that have expired, or with `at_once` all that are not held. They stay readable. */
module_vec modules_retire(struct modules *modules, bool at_once);

/* Closes retired modules, and empties the list. */
void modules_release(struct modules *modules, module_vec *retired);
