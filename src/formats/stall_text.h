/* The statistics' table of the longest stalls. */
#pragma once

#include "profile/view.h"

#include <stdio.h>

/* Nothing if there is none. */
void write_stalls(const struct view *view, size_t limit, FILE *out);
