/* A profile's notes on which of its numbers are uncertain, and on what sampling cost the target. */
#pragma once

#include "sampler/counting/counts.h"

void sampling_notes_add(const struct counts *counts, struct batch *batch, struct profile *profile);
