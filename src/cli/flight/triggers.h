/* Telling when the flight recorder is to write. One event fires once. */
#pragma once

#include "cli/options/options.h"
#include "proc/process.h"
#include "profile/stalls.h"

struct cpu_use {
	int64_t cpu_ns, duration_ns;
};

struct triggers {
	struct stall_finder stalls;
	const struct options *options;
	struct selection *selection;
	bool is_last;
	int64_t fired_us;         /* the end of the last stall; one that overlaps it is of the same event */
	int64_t told_shortest_ns; /* the shortest stall that is sure to be seen, as the user was last told */
	VEC(struct cpu_use) cpu_uses; /* of the latest stretches */
	bool cpu_is_high, size_is_high;
	char *reason;
};

void triggers_init(struct triggers *triggers, const struct options *options, struct selection *selection);
void triggers_deinit(struct triggers *triggers);

/* Takes each stretch of the capture in turn. Returns why to write now, until the next call; or NULL. */
const char *triggers_check(struct triggers *triggers, const struct profile *stretch, bool is_last);
