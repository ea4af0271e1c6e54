/*
 * The thread states that one thread runs. It has one in each interpreter that it has entered, and each holds
 * a part of its stack.
 */
#pragma once

#include "runtimes/python/frames.h"

enum { STATES_PER_THREAD = 8, COPIED_PARTS = 2 };

struct thread_states {
	struct held_state {
		uint64_t address;
		/* A sub-interpreter's first state keeps its creator's id, whichever thread runs it. */
		bool may_be_lent;
	} items[STATES_PER_THREAD];
	size_t count;
};

/* What is known of the thread while it is at rest. */
struct resting_thread {
	uint64_t handle;                        /* its pthread_t */
	struct copied_part stack[COPIED_PARTS]; /* the first begins at the stack pointer */
};

bool has_subinterpreters(struct reader *reader);

/* Searches every interpreter, unless the state `likely` has frames. True if the states are not as before. */
bool thread_states_find(struct reader *reader, const struct resting_thread *thread, uint64_t likely,
			struct thread_states *states);

/*
 * Gives the frames of all the states as one chain, and the states that are in use, innermost first.
 * False if the chain is broken.
 */
must_check bool thread_states_walk(struct reader *reader, const struct resting_thread *thread,
				   const struct thread_states *states, python_frames *frames,
				   struct thread_states *used);
