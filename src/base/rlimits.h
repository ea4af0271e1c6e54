/*
 * Living within ulimit -n and ulimit -v. The kernel hands out the lowest free descriptor, so if only
 * low ones are kept open, the highest are always free for files that are read and closed at once.
 */
#pragma once

#include "base/error.h"

/* Why a descriptor would be kept open. Each may use more of the limit than the one before. */
enum fd_use {
	FD_FOR_SPEED,
	FD_FOR_SAFETY, /* the file can be opened again, unless it is deleted first */
	FD_NEEDED,
};

/* What a result lacks because of a limit. */
enum shortage {
	SHORTAGE_PROCESSES,
	SHORTAGE_FILES,
	SHORTAGE_MEMORY,
	SHORTAGE_MODULE_IDS,
	SHORTAGE_CODE_STORE,
	SHORTAGE_COUNT
};

/* Call before any thread is started. Fails if the limits leave too little to work with. */
must_check bool limits_prepare(bool reads_target, struct error *err);

/* Descriptors below this may be kept open. The first call lifts the soft limit to the hard one, and should
 * come before any thread is started. */
int fd_ceiling(enum fd_use use);

/* False when little address space is left. Then do without whatever the result can spare. */
bool address_space_has_room(void);

/* Any thread may report a shortage. It holds for the rest of the run. */
void shortage_report(enum shortage shortage);

/* The note that the result needs, or NULL if there was no such shortage. */
const char *shortage_note(enum shortage shortage);
