/*
 * A private copy of a file, each part of which is read when it is first touched. It costs as little
 * as a mapping. But a mapping raises SIGBUS once its file is truncated, and when the file is written
 * over, changes under a parser that has already checked it. Bytes of a copy never change.
 *
 * Parts that are not read yet are inaccessible, and a handler of SIGSEGV reads them. So one thread
 * at a time may use a copy, and its bytes must not be passed to a system call.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

struct lazy_copy {
	char *bytes;
	size_t size;
	volatile bool torn; /* the file changed before some part was read, so that part is zeros */
	size_t chunk_bytes;
	int fd; /* -1 if all has been read */
	struct stat file;
	struct lazy_copy *next;
};

/* Installs the handler. Call before starting any thread that uses a copy. */
void lazy_copy_prepare(void);

/* Takes over `fd`. NULL if that is no file with contents, or there is no room for it. */
struct lazy_copy *lazy_copy_create(int fd);

/* `copy` may be NULL. */
void lazy_copy_destroy(struct lazy_copy *copy);
