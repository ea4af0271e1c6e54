/* The frames of suspended greenlets. They are in no thread's chain, and the collector does not see them. */
#pragma once

#include "runtimes/python/frames.h"
#include "runtimes/python/types.h"

struct greenlet_frames {
	struct table stacks; /* a greenlet's address -> python_frames, whose `code` is NULL */
	size_t bytes, unread;
};

void greenlet_frames_init(struct greenlet_frames *greenlets);
/* A zeroed one may be deinitialised. */
void greenlet_frames_deinit(struct greenlet_frames *greenlets);

/* As the census comes to each greenlet. */
void greenlet_frames_add(struct greenlet_frames *greenlets, uint64_t greenlet);

/* After that. */
void greenlet_frames_read(struct greenlet_frames *greenlets, struct reader *reader);

/* NULL for one that the census has not come to. */
const python_frames *greenlet_frames_of(const struct greenlet_frames *greenlets, uint64_t greenlet);
