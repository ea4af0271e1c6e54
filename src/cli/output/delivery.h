/* Writing a profile to its outputs, and making up for those that fail. */
#pragma once

#include "cli/output/outputs.h"

/*
 * Writes all that it can, and says what it wrote and what failed.
 * After a failure it still prints the statistics, and saves the whole profile somewhere.
 */
must_check bool outputs_write(struct outputs *outputs, const struct profile *profile);

/* The same remedy, for a command whose own printing has failed. */
void outputs_recover(struct outputs *outputs, const struct profile *profile);

/* The top of the statistics, as suits standard output. The caller flushes it. */
void outputs_print_summary(const struct report *report);
