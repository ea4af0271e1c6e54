/*
 * From a futex to the lock object behind it. No header has these structures, so nothing is believed unless it
 * leads back to the futex.
 */
#pragma once

#include "runtimes/python/frames.h"
#include "runtimes/python/types.h"

/* What the thread sleeps on: a semaphore, or from 3.13 perhaps the byte that it is parked at. */
struct lock_core {
	uint64_t address;
	bool parked;
};

struct lock_core lock_core_of(struct reader *reader, uint64_t futex);

/* Does the field at this address hold the core, or point to it? */
bool lock_core_is_in(struct reader *reader, struct lock_core core, uint64_t field);

/* The pthread_t that follows such a field in a recursive lock; 0 if the lock is free. */
uint64_t lock_core_owner(struct reader *reader, struct lock_core core, uint64_t field);

struct lock_object {
	uint64_t address; /* 0 if none was found */
	const char *kind;
	uint64_t owner; /* a pthread_t, or 0 */
};

/* `frame` is the thread's innermost, or NULL. */
struct lock_object lock_object_find(struct types *types, struct lock_core core,
				    const struct python_frame *frame);

/* The pthread_t of the thread whose end releases this lock or core, or 0. */
uint64_t lock_joined_thread(struct reader *reader, struct lock_core core, uint64_t lock);
