/*
 * An option may be shortened to any start that no other has. A new option could make a script's short form
 * ambiguous, so each release's short forms keep their meaning.
 */
#pragma once

#include "base/arena.h"

#include <argp.h>

/* Writes such forms out in full. */
void abbreviations_expand(const char *command, const struct argp *argp, int argc, char **argv,
			  struct arena *arena);
