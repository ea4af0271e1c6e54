/* Running other programs. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

enum { INHERIT_FD = -1 };

/* Starts a program found on PATH, with no signal blocked. Sets errno on failure. */
must_check bool program_start(char *const arguments[], int input, int output, pid_t *pid);

/*
 * The same for a helper that Ctrl-C must not reach. Its messages go to `output` too, and it inherits the
 * `kept` descriptors under their own numbers.
 */
must_check bool program_start_apart(char *const arguments[], int input, int output, const int *kept,
				    size_t kept_count, pid_t *pid);

/* Its exit status, or 128 plus the signal that ended it, as a shell reports it. */
int program_wait(pid_t pid);

bool program_on_path(const char *name);
