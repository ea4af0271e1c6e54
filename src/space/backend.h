/* Where an address space's contents come from: a live process, a core file, or an array in a unit test. */
#pragma once

#include "arch/arch.h"
#include "base/span.h"
#include "proc/maps.h"
#include "proc/memory.h"
#include "proc/root.h"

#include <time.h>

/* Whose perf map may name a process's generated code. */
struct code_owner {
	pid_t inner_pid; /* the process's id in its own namespace */
	uid_t uid;
	time_t started;
};

struct space_backend {
	const struct arch *arch;
	size_t page_bytes;

	/* Reads the ranges one after another into `to`. Returns the bytes read before the first fault. */
	size_t (*gather)(struct space_backend *self, const struct iovec *ranges, size_t count, void *to);
	/* Fails once the process is gone. Deinitialise `maps` in any case. */
	bool (*read_maps)(struct space_backend *self, struct maps *maps);
	/* Appends the parts of `range` that lie on pages in memory or in swap. Call read_maps first. */
	bool (*list_committed)(struct space_backend *self, struct span range, span_vec *parts);

	/* The directory that the paths in the maps start from. */
	struct root *(*open_root)(struct space_backend *self);
	/* The file behind a mapping, even a deleted one, or -1. The caller checks that it is the right one.
	 */
	int (*open_mapped_file)(struct space_backend *self, struct span mapping, bool is_program);
	/* Both take a path as the maps show it. The second is far cheaper than the maps, and may wrongly say
	 * no. */
	bool (*is_program)(struct space_backend *self, const char *path);
	bool (*still_maps)(struct space_backend *self, struct span mapping, const char *path);
	bool (*read_owner)(struct space_backend *self, struct code_owner *owner);

	void (*destroy)(struct space_backend *self);

	/* Its memory never changes but has holes, and only open_mapped_file can tell which file is right. */
	bool is_core;

	/*
	 * For reading much of the memory; NULL if `gather` serves. That pins each page, and before the kernel
	 * pins one that is shared since a fork, it gives the process a copy of its own, for good.
	 */
	size_t (*read_bulk)(struct space_backend *self, uint64_t address, void *to, size_t size);
	/* As list_committed, but leaves out what is in swap and returns its size. NULL if nothing ever is. */
	uint64_t (*list_resident)(struct space_backend *self, struct span range, span_vec *parts);
};

static inline size_t backend_read_some(struct space_backend *backend, uint64_t address, void *to, size_t size)
{
	struct iovec range = remote_range(address, size);
	return backend->gather(backend, &range, 1, to);
}
