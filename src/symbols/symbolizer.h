/* Code addresses in, source frames out. A module's names are loaded when first wanted. */
#pragma once

#include "space/module.h"
#include "symbols/source_frame.h"

struct module_names;

struct symbolizer {
	bool use_debuginfod;
	uint64_t round;
	VEC(struct module_names *) modules; /* by id */
};

void symbolizer_deinit(struct symbolizer *symbolizer);

/* After this, each module's next lookup rereads its perf map, and retries files that were lost. */
static inline void symbolizer_begin_round(struct symbolizer *symbolizer)
{
	symbolizer->round++;
}

/*
 * Fills the empty `frames` with at least one frame. Their file names are valid until the next call.
 * False if names may be missing because the module or its debug file has been written over.
 */
bool symbolizer_describe(struct symbolizer *symbolizer, const struct module *module, uint64_t address,
			 source_frames *frames);

/* A note, to be freed, on names that the module lacked in this round and that the user could supply; or NULL.
 */
char *symbolizer_explain_gaps(const struct symbolizer *symbolizer, const struct module *module);

/* The variable that covers an address, to be freed, or NULL. `offset` is the address's within it. */
char *symbolizer_name_variable(struct symbolizer *symbolizer, const struct module *module, uint64_t address,
			       uint64_t *offset);

/* Call before the module is released. */
void symbolizer_forget(struct symbolizer *symbolizer, const struct module *module);
