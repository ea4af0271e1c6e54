/* A file that appears whole or not at all. Devices and pipes are written in place. */
#pragma once

#include "base/error.h"

#include <stdio.h>

struct new_file {
	FILE *stream;
	const char *name;
	char *destination, *draft; /* NULL when written in place */
};

/* Could `name` be written now? Leaves nothing behind. */
must_check bool new_file_check(const char *name, struct error *err);

/* Follow with new_file_commit or new_file_abandon. */
must_check bool new_file_open(struct new_file *file, const char *name, struct error *err);
must_check bool new_file_commit(struct new_file *file, struct error *err);
void new_file_abandon(struct new_file *file);

/* Creates a directory and its missing parents. */
must_check bool directory_create(const char *path, struct error *err);
