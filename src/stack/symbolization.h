/* From raw samples to a profile: addresses get names, and threads and states become labels. */
#pragma once

#include "sampler/batch.h"
#include "symbols/symbolizer.h"

struct namer {
	struct modules *modules;
	struct symbolizer symbolizer;
	struct profile *saved; /* holds the frames that RAW_SAVED stands for; NULL if none */
};

void namer_deinit(struct namer *namer);

/* Closes retired modules, and all that was opened to name them. Empties the list. */
void namer_release(struct namer *namer, module_vec *retired);

/* Names an address now, for a stack that will outlive its module. Returns the raw frame to use instead. */
code_address namer_save(struct namer *namer, code_address raw);

/* Names the raw stacks of one batch into one profile, each address once. */
struct naming {
	struct namer *namer;
	struct profile *profile;
	struct table frames; /* a raw frame -> where its frames lie in `frame_ids` */
	id_vec frame_ids, mappings, stack;
	bool mappings_may_overlap; /* not in a heap profile, whose legacy format has only addresses */
};

void naming_init(struct naming *naming, struct namer *namer, struct profile *profile);
void naming_deinit(struct naming *naming);
uint32_t naming_stack(struct naming *naming, const struct table *raw_stacks, uint32_t id);

enum { IDENTITY_LABEL_LIMIT = 4 };

/* Returns how many labels it wrote. */
size_t identity_labels(const struct identity *identity, struct profile *profile, struct label *labels);

/* Both leave the profile with the columns of a capture, and nothing else. */
void time_profile_init(struct profile *profile);
void time_profile_reset(struct profile *profile);

void name_batch(struct namer *namer, const struct batch *batch, struct profile *profile);
