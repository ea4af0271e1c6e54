/* A copy of a profile in which the samples have other stacks. */
#pragma once

#include "profile/profile.h"

/* Fills the empty `frames`. It may add frames to `to`, where those of the original have their old ids. */
typedef void stack_rewriter(const void *context, struct profile *to, struct id_list stack, id_vec *frames);

/* Initialises `to`. `kept` has a flag for each sample, or is NULL for all. The time axis follows. */
void profile_init_restacked(struct profile *to, const struct profile *from, const bool *kept,
			    stack_rewriter *rewrite, const void *context);
