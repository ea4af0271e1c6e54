/* Grouping memory into components, by a policy in the format of Chromium's Deep Memory Profiler. */
#pragma once

#include "base/pattern.h"
#include "profile/profile.h"

/* For what no rule matches. */
#define COMPONENT_OTHER "unclassified"

enum criterion { BY_FUNCTIONS, BY_FILES, BY_MAPPED_PATH, BY_PERMISSIONS, BY_TYPE, CRITERIA };

struct policy_rule {
	char *component, *allocator;
	struct pattern patterns[CRITERIA];
};

struct policy {
	struct table components;
	VEC(struct policy_rule) rules;
};

/* The error names the file, the rule and the cause. Deinitialise the policy even after a failure. */
must_check bool policy_read(struct policy *policy, const char *path, struct error *err);
void policy_deinit(struct policy *policy);

/* Gives every sample a component label, in the place of any that it had. A failure changes no sample. */
must_check bool policy_apply(const struct policy *policy, struct profile *profile, struct error *err);
