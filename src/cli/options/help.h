/* Fitting the help of the shared options to one command. */
#pragma once

#include "base/arena.h"

#include <argp.h>

/* For the help of --format: with csv, these can hold any profile. */
#define COMMON_FORMATS                                                                                       \
	"stats, top-down, bottom-up, dot, svg, png, pdf, html, folded, pprof, pstats, callgrind, speedscope"

/* A list of these ends with a NULL name. */
struct own_help {
	const char *name; /* of an option */
	const char *text; /* NULL leaves the option out, for a command that has no use for it */
};

/* A copy of the groups, which lives in the arena. `own` may be NULL. */
const struct argp_child *help_fit(const struct argp_child *groups, const struct own_help *own,
				  struct arena *arena);
