/* Where dump's results go, and which threads they show. */
#pragma once

#include "cli/options/options.h"

/* -o, -f, --thread and --locals. It exits on bad usage. */
extern const struct argp snapshot_argp;

/* Says what it wrote, and what failed. */
must_check bool snapshot_outputs_write(const struct output_options *options, struct snapshot *snapshot);
