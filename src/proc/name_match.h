/* Whether a process has the name, or the command line, that the user has asked for. */
#pragma once

#include "base/pattern.h"
#include "proc/process.h"

/* Adds pidprof's parent, and so on upward. */
void list_own_ancestors(pid_vec *ancestors);

/* The command lines that only pass the pattern on to a pidprof, such as sudo's, do not count. */
bool process_matches_name(pid_t pid, const struct pattern *pattern, const pid_vec *own_ancestors);
