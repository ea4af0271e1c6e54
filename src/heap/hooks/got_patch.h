/* Pointing the target's calls at the stub, and back. Every state on the way is a working one. */
#pragma once

#include "heap/hooks/got_plan.h"
#include "profile/profile.h"

struct slots {
	struct holder *holder;
	struct capture_facts *facts; /* which get the pauses */
	struct slot_plan plan;
	int64_t planned_ns, checked_ns, tried_ns;
	struct table omissions; /* a path -> enum omission, of all plans so far */
	struct table delays;    /* a path -> how long its slots have waited for a safe moment */
};

void slots_init(struct slots *slots, struct holder *holder, struct capture_facts *facts,
		struct allocator *allocator, const struct installation *installation, struct code_map *code);
void slots_deinit(struct slots *slots);

enum slots_direction { SLOTS_TO_STUB, SLOTS_BACK };

/* Waits a little for a moment at which every thread can be stopped, if some slot needs that. */
void slots_rewrite(struct slots *slots, enum slots_direction direction);

/* Call often: hooks the libraries that have come, and those that have had to wait. */
void slots_update(struct slots *slots, pid_t tid);

/* Says which modules' calls are missing. */
void slots_add_notes(const struct slots *slots, struct profile *profile);

/* After SLOTS_BACK: the path of a module whose calls still pass through the stub, or NULL. */
const char *slots_left_hooked(const struct slots *slots);
