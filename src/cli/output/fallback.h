/* Saving a profile in a temporary directory, when its outputs could not be written. */
#pragma once

#include "profile/profile.h"

/* The files that this run has saved so, oldest first. */
typedef VEC(struct fallback_file {
	char *path;
	size_t bytes;
}) fallback_files;

/* Says where it is, or why it is nowhere. Deletes all but the latest `keep` files; 0 asks for a default. */
must_check bool fallback_save(fallback_files *files, const struct profile *profile, size_t keep);

void fallback_files_deinit(fallback_files *files);
