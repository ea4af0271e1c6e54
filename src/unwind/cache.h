/* What is known about each code address that a stack has passed through. Worked out once. */
#pragma once

#include "base/table.h"
#include "unwind/code_walk.h"
#include "unwind/debug_frame.h"

enum unwind_entry_kind {
	ENTRY_UNDESCRIBED,
	ENTRY_TABLE,
	ENTRY_IRREGULAR,
	ENTRY_WALKED, /* the rule comes from the instructions, so its result needs checking */
	ENTRY_SIGNAL,
	ENTRY_OUTERMOST,
	ENTRY_UNREADABLE, /* for now: its module has been written over */
};

struct unwind_entry {
	enum unwind_entry_kind kind;
	bool exact;        /* the address is that of an instruction, not the one after a call */
	bool follows_call; /* so it may be a return address */
	bool after_clone;  /* where a new thread begins, as well as its parent goes on */
	bool studied, depths_known;
	struct rule rule;
	uint64_t callee;   /* of that call, if it is a direct one */
	uint64_t function; /* the start of the function, or 0 */
	struct frame_depths depths;
	/* From the last time that this frame was seen with its frame pointer. */
	uint64_t seen_depth, seen_return;
};

struct unwind_cache {
	struct table table;
	VEC(struct debug_frame) debug_frames; /* by module id */
	struct recent_entry {
		uint64_t key;
		struct unwind_entry *entry;
	} recent[1024];
};

void unwind_cache_init(struct unwind_cache *cache);
void unwind_cache_deinit(struct unwind_cache *cache);

/* `address` is where the thread goes on in the frame; `returned_to` if it is a return address. */
struct unwind_entry *unwind_cache_find(struct unwind_cache *cache, const struct module *module,
				       uint64_t address, bool returned_to);

struct frame_depths unwind_entry_depths(struct unwind_entry *entry, const struct module *module,
					uint64_t address);

/* Call before the modules are released. It ends the life of every site. */
void unwind_cache_forget(struct unwind_cache *cache, const module_vec *retired);

/* Empties a cache that has grown too large, which ends the life of every site. */
void unwind_cache_trim(struct unwind_cache *cache);
