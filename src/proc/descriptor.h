/* The target's open files, as far as they decide what a stop does to a call on them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* True if a blocked read or accept on it is known to have no timeout, and to hold no partial input. */
bool descriptor_waits_without_limit(pid_t pid, int fd);

/* Takes the error, if any, that a blocking socket keeps for the next call. Safe in a signal handler. */
void descriptor_clear_error(pid_t pid, int fd);
