/* From raw stacks to a profile's: addresses get functions, files and lines. */
#pragma once

#include "profile/profile.h"
#include "space/modules.h"
#include "stack/raw_stack.h"
#include "symbols/symbolizer.h"

struct stack_symbolizer {
	struct modules *modules;
	struct symbolizer native;
	struct profile *saved; /* holds the frames that RAW_SAVED stands for; NULL if none */
};

void stack_symbolizer_deinit(struct stack_symbolizer *symbolizer);

/* Closes retired modules, and all that was opened to name them. Empties the list. */
void stack_symbolizer_release(struct stack_symbolizer *symbolizer, module_vec *retired);

/* Names an address now, for a stack that will outlive its module. Returns the raw frame to use instead. */
code_address stack_symbolizer_save(struct stack_symbolizer *symbolizer, code_address raw);

/* Names raw stacks into one profile, each address once. */
struct symbolization {
	struct stack_symbolizer *symbolizer;
	struct profile *profile;
	struct table frames; /* a raw frame -> where its frames lie in `frame_ids` */
	id_vec frame_ids, mappings, stack;
	bool mappings_may_overlap; /* not in a heap profile, whose legacy format has only addresses */
};

void symbolization_init(struct symbolization *symbolization, struct stack_symbolizer *symbolizer,
			struct profile *profile);
void symbolization_deinit(struct symbolization *symbolization);
uint32_t symbolize_stack(struct symbolization *symbolization, const struct table *raw_stacks, uint32_t id);

/* The file or lock at the end of a raw stack, as a text of the profile; NO_TEXT if it has none. */
uint32_t symbolize_wait_object(struct symbolization *symbolization, const struct table *raw_stacks,
			       uint32_t id);
