/* The line in the stat file of a process or a thread. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* As proc(5) numbers them. */
enum stat_field {
	STAT_STATE = 3,
	STAT_FLAGS = 9,
	STAT_MINOR_FAULTS = 10,
	STAT_MAJOR_FAULTS = 12,
	STAT_THREADS = 20,
	STAT_START_TIME = 22,
	STAT_START_STACK = 28,
	STAT_BLOCKED_SIGNALS = 32,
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
