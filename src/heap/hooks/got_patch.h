/* Pointing the target's calls at the stub, and back. Every state on the way is a working one. */
#pragma once

#include "heap/hooks/got_plan.h"
#include "profile/profile.h"

struct got_patcher {
	struct holder *holder;
	struct capture_facts *facts; /* which get the pauses */
	struct got_plan plan;
	bool met_replaced_pymalloc;
	int64_t planned_ns, checked_ns, tried_ns;
	struct table omissions; /* a path -> enum omission, of all plans so far */
	struct table delays;    /* a path -> how long its GOT entries have waited for a safe moment */
};

void got_patcher_init(struct got_patcher *got, struct holder *holder, struct capture_facts *facts,
		      struct allocator *allocator, const struct installation *installation,
		      struct space *space);
void got_patcher_deinit(struct got_patcher *got);

enum got_direction { GOT_TO_STUB, GOT_RESTORED };

/* Waits a little for a moment at which every thread can be stopped, if some GOT entry needs that. */
void got_patcher_rewrite(struct got_patcher *got, enum got_direction direction);

/* Call often: hooks the libraries that have come, and those that have had to wait. */
void got_patcher_update(struct got_patcher *got);

/* Says which calls are missing. `runs_python` is as of now. */
void got_patcher_add_notes(const struct got_patcher *got, bool runs_python, struct profile *profile);

/* After GOT_RESTORED: the path of a module whose calls still pass through the stub, or NULL. */
const char *got_patcher_left_hooked(const struct got_patcher *got);
