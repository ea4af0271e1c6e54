/* A process's memory by mapping and by kind, from /proc/PID/smaps. Only reads. */
#pragma once

#include "maps/usage.h"
#include "proc/process.h"

void profile_add_mapping_columns(struct profile *profile);

must_check bool smaps_read(const struct process *process, struct usages *usages, struct error *err);
