/* The line in the stat file of a process or a thread. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* As proc(5) numbers them. */
enum stat_field {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_MINOR_FAULTS = 10,
	STAT_CHILD_MINOR_FAULTS = 11,
	STAT_MAJOR_FAULTS = 12,
	STAT_CHILD_MAJOR_FAULTS = 13,
	STAT_USER_TIME = 14,
	STAT_SYSTEM_TIME = 15,
	STAT_CHILD_USER_TIME = 16,
	STAT_CHILD_SYSTEM_TIME = 17,
	STAT_THREADS = 20,
	STAT_START_TIME = 22,
	STAT_START_STACK = 28,
	STAT_BLOCKED_SIGNALS = 32,
	STAT_IGNORED_SIGNALS = 33,
	STAT_CPU = 39,
	STAT_REAL_TIME_PRIORITY = 40,
	STAT_POLICY = 41,
};

/* Points into the text. */
struct stat_line {
	const char *name, *fields[STAT_POLICY + 1];
	size_t name_size;
};

must_check bool stat_line_split(struct stat_line *line, const char *text);

uint64_t stat_line_number(const struct stat_line *line, enum stat_field field);

/* For a field that counts clock ticks, which are hundredths of a second. */
int64_t stat_line_ns(const struct stat_line *line, enum stat_field field);
