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

/* In order of address. */
struct usages {
	VEC(struct usage) all;
	char *text; /* holds their paths, or is NULL */
};

void usages_deinit(struct usages *usages);

/* Whether it is private memory that is no file's and no stack. */
bool usage_is_anonymous(const struct usage *usage);

/* Shared memory, which no file on a disk backs. */
bool usage_is_shared(const struct usage *usage);

/* A process's labels, with those by which a policy knows a mapping. */
uint32_t usage_labels(const struct mapping *mapping, uint32_t process_labels, struct profile *profile);

/* Adds a sample whose stack is the mapping's kind, and then the mapping itself; none if it is empty. */
void usage_add_to_profile(const struct usage *usage, uint32_t process_labels, struct profile *profile);
