/* Pointing the target's calls at the stub, and back. Every state on the way is a working one. */
#pragma once

#include "heap/install.h"

#include <sys/uio.h>

struct slots {
	const struct process *process;
	struct allocator *allocator;
	const struct installation *installation;
	struct code_map *code;
	VEC(struct iovec) watched; /* the slots, and the dynamic linker's list */
	uint64_t watched_hash;
	uint64_t last_link, last_link_hash; /* the end of that list, where a new library goes */
	int64_t planned_ns, checked_ns;
	struct table originals; /* a slot's address -> what it held */
	struct table foreign;   /* the paths of modules whose calls go to some other allocator */
};

void slots_init(struct slots *slots, const struct process *process, struct allocator *allocator,
		const struct installation *installation, struct code_map *code);
void slots_deinit(struct slots *slots);

/* One read: has a library come or gone, or a slot been rewritten, since slots_hook? */
bool slots_changed(struct slots *slots, pid_t tid);

/* Both return how long the target was paused. */
int64_t slots_hook(struct slots *slots);
int64_t slots_restore(struct slots *slots);
