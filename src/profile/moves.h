/*
 * Finding the functions of one profile in another, when the program has since been moved or edited. Within a
 * profile, a function in another directory or at another line is another function.
 */
#pragma once

#include "profile/profile.h"

/* A function's file and first line. The text belongs to one of the two profiles. */
struct source_place {
	const char *file;
	uint32_t start_line;
};

/* By function of `from`: where `to` has it, or else where it is. To be freed. */
struct source_place *moves_find(const struct profile *to, const struct profile *from);
