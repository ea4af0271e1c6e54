/* What is known about each code address that a stack has passed through. Worked out once. */
#pragma once

#include "base/table.h"
#include "unwind/code_walk.h"
#include "unwind/debug_frame.h"
#include "unwind/eh_frame.h"

enum site_kind {
	SITE_UNDESCRIBED,
	SITE_TABLE,
	SITE_IRREGULAR,
	SITE_WALKED, /* the rule comes from the instructions, so its result needs checking */
	SITE_SIGNAL,
	SITE_OUTERMOST,
	SITE_UNREADABLE, /* for now: its module has been written over */
};

struct site {
	enum site_kind kind;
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

struct sites {
	struct table table;
	struct eh_frame *eh_frame;
	VEC(struct debug_frame) debug_frames; /* by module id */
	struct recent_site {
		uint64_t key;
		struct site *site;
	} recent[1024];
};

void sites_init(struct sites *sites);
void sites_deinit(struct sites *sites);

/* `address` is where the thread goes on in the frame; `returned_to` if it is a return address. */
struct site *sites_find(struct sites *sites, const struct module *module, uint64_t address, bool returned_to);

struct frame_depths site_depths(struct site *site, const struct module *module, uint64_t address);

/* Call before the modules are released. It ends the life of every site. */
void sites_forget(struct sites *sites, const module_vec *retired);

/* Empties a cache that has grown too large, which ends the life of every site. */
void sites_trim(struct sites *sites);
