/*
 * The C library's record of a thread, to which a pthread_t points. Each kind is known by a pointer into
 * itself: musl's begins with one, and glibc's has one to its first block of keys.
 */
#pragma once

#include "space/space.h"

enum { THREAD_ID_LIMIT = 1 << 22 }; /* the most that pid_max can be */

bool thread_record_is_glibc(const struct space *space, uint64_t address);
bool thread_record_is_musl(const struct space *space, uint64_t address);

/* The thread's id in its own PID namespace, or 0. */
pid_t thread_record_id(const struct space *space, uint64_t address);

/* 0 if there is none. */
uint64_t thread_record_find(const struct space *space, uint64_t thread_pointer);
