/* One field of a file in /proc, read without allocating, so that a signal handler may ask. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/*
 * Copies what follows `key` on its line of /proc/ID/NAME, or "" if there is no such key.
 * Fails if the file cannot be read, or is too long to tell.
 */
must_check bool proc_read_field(pid_t id, const char *name, const char *key, char *value, size_t size);

/* A size in KiB, as bytes. 0 if no address space is so large. */
int64_t proc_parse_kib(const char *text);
