/* Which GOT entries to rewrite, and to what. Planning only reads. */
#pragma once

#include "heap/hooks/unload_lock.h"

/* Why a module's calls are not followed. */
enum omission { OMITTED_OTHER_ALLOCATOR, OMITTED_UNCERTAIN_BINDING, OMITTED_OTHER_NAMESPACE };

/* As a rewrite's path: it is of one of pymalloc's pointers, which are treated like GOT entries in variables.
 */
#define PYMALLOC_PATH "Python's allocator"

struct rewrite {
	uint64_t hook; /* first, to sort by: the releasing functions come before the allocating ones */
	uint64_t address, from, to;
	uint32_t path; /* of its module */
	bool unloadable;
	/* The target may assign to it, or unload it with no lock to stop that. */
	bool needs_all_held;
};

struct got_plan {
	struct allocator *allocator;
	const struct installation *installation;
	struct space *space;
	struct unload_lock unload_lock;
	bool restores;
	bool pymalloc_replaced;       /* by something that pidprof does not know, so it cannot be hooked */
	VEC(struct rewrite) rewrites; /* in the order in which to make them */
	struct table paths;
	struct table omissions;    /* a path -> enum omission */
	struct read_log basis;     /* all that the plan rests on */
	struct read_log last_link; /* the end of the dynamic linker's list, where a new library goes */
	struct table unbound;      /* a GOT entry's address -> what it held before its first call */
};

void got_plan_init(struct got_plan *plan, struct allocator *allocator,
		   const struct installation *installation, struct space *space);
void got_plan_deinit(struct got_plan *plan);

/* Replaces the plan with one for the target as it is now. */
void got_plan_make(struct got_plan *plan);
