/* From raw samples to a profile: addresses get names, and threads and states become labels. */
#pragma once

#include "sampler/batch.h"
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

/* Names the raw stacks of one batch into one profile, each address once. */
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

enum { IDENTITY_LABEL_LIMIT = 4 };

/* Returns how many labels it wrote. */
size_t identity_labels(const struct identity *identity, struct profile *profile, struct label *labels);

/* Both leave the profile with the columns of a capture, and nothing else. */
void time_profile_init(struct profile *profile);
void time_profile_reset(struct profile *profile);

void symbolize_batch(struct stack_symbolizer *symbolizer, const struct batch *batch, struct profile *profile);
