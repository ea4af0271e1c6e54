/* Reading a live process's memory; all but ptrace/ go through space/. Any live thread's id serves; an exited
 * main thread's does not. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

static inline struct iovec remote_range(uint64_t address, size_t size)
{
	return (struct iovec){ (void *)(uintptr_t)address, size };
}

/* Reads the ranges one after another into `to`. Returns the bytes read before the first fault. */
size_t memory_gather(pid_t tid, const struct iovec *ranges, size_t count, void *to);
must_check bool memory_read(pid_t tid, uint64_t address, void *to, size_t size);

/* /proc/PID/mem, for reading. */
int memory_open(pid_t tid);

/*
 * Brings the kernel's code for these reads into the CPU's caches, which makes the next a microsecond quicker.
 * It reads pidprof's own memory, since a target that is forking would keep a reader waiting.
 */
void memory_warm_up(void);
