/* The flight recorder: it keeps only the last seconds of a capture, and writes them when something happens.
 */
#pragma once

#include "cli/capture.h"
#include "cli/output/outputs.h"

/* For a capture that has been started. Returns when that ends; false if a set of files could not be written.
 */
must_check bool record_flight(struct capture *capture, const struct options *options,
			      struct outputs *outputs);
