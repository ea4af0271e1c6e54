/* What is known about each code address that a stack has passed through. Worked out once. */
#pragma once

#include "base/table.h"
#include "unwind/code_walk.h"
#include "unwind/debug_frame.h"
#include "unwind/go_frames.h"

enum unwind_entry_kind {
	ENTRY_UNDESCRIBED, /* no rule; see recover.h */
	ENTRY_TABLE,       /* the rule comes from .eh_frame, Go's table or .debug_frame */
	ENTRY_IRREGULAR,   /* in .eh_frame, but no rule can hold it; see libunwind_step.h */
	ENTRY_WALKED,      /* the rule comes from the instructions, so its result needs checking */
	ENTRY_SIGNAL,      /* the code that a signal handler returns to */
	ENTRY_OUTERMOST,
	ENTRY_UNREADABLE, /* its module's file has been written over; tried again at the next lookup */
};

struct unwind_entry {
	enum unwind_entry_kind kind;
	enum go_role go_role;
	bool exact;        /* the address is that of an instruction, not the one after a call */
	bool follows_call; /* so it may be a return address */
	bool after_clone;  /* just after a clone system call, where a new thread has no caller */
	bool resolved, depths_known;
	struct rule rule;
	uint64_t callee;   /* of that call, if it is a direct one */
	uint64_t function; /* the start of the function, or 0 */
	struct frame_depths depths;
	/* FP - SP and the return address when FP was last known here, to guess a blocked thread's by. */
	uint64_t seen_depth, seen_return;
	/* The link register as it was last recovered here, and the caller's return address that told. */
	struct recovered_link {
		uint64_t address, outer_return;
		uint32_t depth;
		bool is_one_of_several; /* calls that the caller makes alike */
	} link;
};

/* The tables that are read through a module's sections. */
struct module_frames {
	struct go_frames go;
	struct debug_frame debug;
};

struct unwind_cache {
	struct table table;
	VEC(struct module_frames) modules; /* by module id */
	struct recent_entry {
		uint64_t key;
		struct unwind_entry *entry;
	} recent[1024]; /* direct-mapped, in front of the table */
};

void unwind_cache_init(struct unwind_cache *cache);
void unwind_cache_deinit(struct unwind_cache *cache);

/* `address` is the frame's PC; `returned_to` if that is a return address, not an interrupted instruction. */
struct unwind_entry *unwind_cache_find(struct unwind_cache *cache, const struct module *module,
				       uint64_t address, bool returned_to);

/* code_walk_from_entry for the entry's function, worked out once. */
struct frame_depths unwind_entry_depths(struct unwind_entry *entry, const struct module *module,
					uint64_t address);

/* Call before the modules are released. Every pointer to an entry becomes invalid. */
void unwind_cache_forget(struct unwind_cache *cache, const module_vec *retired);

/* Empties the cache if it has grown too large. Every pointer to an entry may become invalid. */
void unwind_cache_trim(struct unwind_cache *cache);
