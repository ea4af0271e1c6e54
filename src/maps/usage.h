/* One mapping's row in a profile, wherever its figures come from. */
#pragma once

#include "proc/maps.h"
#include "profile/profile.h"

enum { USAGE_VALUE_LIMIT = 5 };

/* For a mapping that may or may not be a file's. */
#define USAGE_UNKNOWN_PATH "unknown"

struct usage {
	struct mapping mapping;
	int64_t values[USAGE_VALUE_LIMIT]; /* by column */
	bool is_stack;
	bool no_huge_pages; /* as MAP_STACK asks, since Linux 6.7 */
};

/* Adds a sample whose stack is the mapping's kind, and then the mapping itself. */
void usage_add_to_profile(const struct usage *usage, uint32_t process_labels, struct profile *profile);
