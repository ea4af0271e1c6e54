/* What a program calls a lock: the variable or attribute that holds it. */
#pragma once

#include "runtimes/python/frames.h"
#include "runtimes/python/types.h"

/* Is it the standard library's code for locks, whose own variables would tell the user nothing? */
bool frame_implements_locks(const struct python_frame *frame);

/* To be freed: "journal_lock" or "self.lock". NULL if nothing near these frames holds the object. */
char *lock_name_find(struct types *types, const python_frames *frames, uint64_t object);
