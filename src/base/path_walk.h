/*
 * Resolves a path one name at a time, and refuses the symbolic links that another user could have planted:
 * through one, root would overwrite any file. Each step holds a descriptor, so what was checked is what is
 * used.
 */
#pragma once

#include "base/alloc.h"

#include <sys/stat.h>

enum path_goal {
	PATH_FILE,          /* follows a link at the last name too */
	PATH_NAME,          /* leaves alone whatever has the last name */
	PATH_DIRECTORY,     /* every name is a directory */
	PATH_NEW_DIRECTORY, /* and the missing ones are created */
};

/* The descriptors are O_PATH ones. */
struct path_end {
	int directory;
	char *name;           /* in the directory; NULL if the path ends in the directory itself */
	int file;             /* for PATH_FILE, what has that name; otherwise -1 */
	struct stat status;   /* of the file */
	struct error refusal; /* or "" */
};

/* On failure sets either `refusal` or errno. Call path_end_deinit in any case. */
must_check bool path_walk(struct path_end *end, const char *path, enum path_goal goal);
void path_end_deinit(struct path_end *end);
#define scoped_path_end scoped(path_end_deinit) struct path_end

/* Root, the user who runs pidprof, or the one who ran sudo for it. */
bool user_is_trusted(uid_t user);
