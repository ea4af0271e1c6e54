/* A process's memory by mapping and by kind, from /proc/PID/smaps. Only reads. */
#pragma once

#include "proc/process.h"
#include "profile/profile.h"

void profile_add_mapping_columns(struct profile *profile);

/* Adds a sample for each mapping: its kind, then itself. */
must_check bool smaps_add_to_profile(const struct process *process, uint32_t labels, struct profile *profile,
				     struct error *err);
