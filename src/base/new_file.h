/* A file that appears whole or not at all, and never through a link that another user planted. */
#pragma once

#include "base/path_walk.h"

#include <stdio.h>

enum new_file_kind {
	NEW_FILE_NAMED_BY_USER, /* the user's own link is followed; a device or pipe is written in place */
	NEW_FILE_NAMED_BY_US,   /* whatever has the name is replaced, never opened */
	NEW_FILE_PRIVATE,       /* the same, and only its owner can read it */
};

struct new_file {
	FILE *stream;
	const char *path;
	struct path_end end;
	char *temporary; /* its name in end.directory; NULL when written in place */
};

/* Could `path` be written now? Leaves nothing behind. */
must_check bool new_file_check(const char *path, enum new_file_kind kind, struct error *err);

/* Follow with new_file_commit or new_file_abandon. */
must_check bool new_file_open(struct new_file *file, const char *path, enum new_file_kind kind,
			      struct error *err);
must_check bool new_file_commit(struct new_file *file, struct error *err);
void new_file_abandon(struct new_file *file);

/* To be freed. Has random digits in the middle, so that nobody can take the name first. */
char *file_name_unguessable(const char *start, const char *end);

/* Like unlink, but not through a planted link to a directory. */
void file_delete(const char *path);

/* Creates a directory and its missing parents. */
must_check bool directory_create(const char *path, struct error *err);
