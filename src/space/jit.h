/* Runtimes that generate code, and how each can be made to name it. */
#pragma once

#include "proc/maps.h"

/* A note for a profile in which that code lacks names; NULL if the process has no runtime that is known. */
const char *jit_naming_advice(const struct maps *maps);
