/* Reading files, some of which the target chose. */
#pragma once

#include "base/vec.h"

#include <errno.h>
#include <sys/types.h>
#include <time.h>
#include <unistd.h>

static inline void fd_release(int *fd)
{
	int cause = errno;
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = cause;
}

#define scoped_fd scoped(fd_release) int

/* Moves a descriptor out of its scope. */
static inline int fd_take(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}

static inline bool timespec_equal(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* Reads to the end and adds an uncounted NUL. Sets errno on failure: EFBIG past `limit` bytes. */
must_check bool fd_read_all(int fd, size_t limit, byte_vec *bytes);

/* The file's text, to be freed, or NULL with errno set. */
char *file_read_text(int directory, const char *path, size_t limit);

/*
 * Opens `path` as a process whose root is `root` would see it (AT_FDCWD: as pidprof does).
 * Only a regular file is opened: a FIFO would hang pidprof, and a device could do anything.
 */
int file_open_regular(int root, const char *path);

/* Lifts the soft limit on descriptors to the hard one, and returns it. */
int fd_limit_raise(void);
