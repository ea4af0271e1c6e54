/* The processes being sampled: the target and, if asked, its descendants. */
#pragma once

#include "sampler/engine/tick.h"

struct family {
	struct modules *modules;
	struct pythons pythons;
	bool subprocesses, newborn;
	roster_vec rosters;
	struct table refused; /* PIDs that may not be sampled */
	struct error refusal; /* why the first of them was refused, or "" */
	int64_t searched_ns;
};

/* Takes over `process`. */
void family_init(struct family *family, struct process process, struct modules *modules, bool subprocesses,
		 bool newborn);
void family_deinit(struct family *family);

/* Starts counting from now, as at an attach. */
void family_begin(struct family *family, struct moment now);

/* Before a tick: finds new and ended threads. */
void family_update(struct family *family, struct batch *batch, struct moment now);
size_t family_count_threads(const struct family *family);

/* The threads and processes that only the looks of a tick give away. True if there are any. */
bool family_find_newcomers(struct family *family, struct moment now);

/* After a tick: moves the processes that have ended into the batch. */
void family_sweep(struct family *family, struct batch *batch, struct moment now);

bool family_is_alive(const struct family *family);

void family_flush(struct family *family, struct batch *batch, struct moment now);

/* Would family_retire find anything? Costs a system call for each module. */
bool family_has_garbage(struct family *family);

/* Gives a flushed batch the modules and the Python code that later batches do not need. */
void family_retire(struct family *family, struct batch *batch, bool sampling);

/* Gives the next batch the stacks that threads still stand in. */
void family_carry_over(struct family *family, const struct batch *from, struct batch *to);
