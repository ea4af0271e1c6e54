/* One thread at one instant: taken quickly, and made into a raw stack once the thread runs again. */
#pragma once

#include "sampler/threads/thread_table.h"

struct snapshot {
	struct thread *thread;
	struct moment at;
	struct observation observation; /* its stack is filled in by snapshot_resolve */
	bool in_place;                  /* read where it lay, without a stop */
	bool may_stop;                  /* and a stop, for more registers, would do its wait no harm */
	bool begins_watch;              /* its return addresses are for the thread's wait_watch */
	struct moment later_at;         /* a thread that was slow to stop has had this stack ever since */
	enum state later_state;
	struct registers registers;
	struct stack_copy stack;
	struct python_stack python;
};

/* What resolving needs, kept from one snapshot to the next. */
struct resolver {
	struct unwind_cache cache;
	struct native_stack native;
	word_vec raw;
};

enum resolution { RESOLVED, RESOLVED_TAKE_AGAIN, RESOLVED_NEEDS_STOP };

void resolver_init(struct resolver *resolver);
void resolver_deinit(struct resolver *resolver);

/* Copies the stack that the snapshot's registers point to, and the Python frames. See python_stack_take. */
void snapshot_copy(struct snapshot *snapshot, uint64_t thread_pointer, const struct system_call *call);
void snapshot_deinit(struct snapshot *snapshot);

/* Leaves the stack in resolver->raw, and says whether another snapshot would give a better one. */
enum resolution snapshot_resolve(struct snapshot *snapshot, struct resolver *resolver);
