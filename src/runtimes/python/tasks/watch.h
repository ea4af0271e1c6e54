/*
 * Telling whether what was read from a running process was all true at one instant. Tasks that alternate
 * between two waits reuse the same addresses, so two slow readings can agree on a mixture of both. A watch
 * notes the bytes that a conclusion rests on, and reads them again several times within a few microseconds.
 */
#pragma once

#include "runtimes/python/reader.h"
#include "space/space.h"

struct watched_read {
	uint64_t address;
	uint32_t size, span;
};

struct watch {
	struct reader reader; /* whatever is read through this is watched */
	struct reader *source;
	VEC(struct watched_read) reads;
	byte_vec bytes, again;
	span_vec spans; /* around the reads, since each range costs the kernel more than its bytes do */
	VEC(struct iovec) ranges;
};

/* Forgets all reads. */
struct reader *watch_begin(struct watch *watch, struct reader *source);
void watch_deinit(struct watch *watch);

bool watch_holds(struct watch *watch, const struct space *space);

/* The same for two readings that saw the same. */
uint64_t watch_hash(const struct watch *watch);
