/* A snapshot's waits and deadlocks, in words. */
#pragma once

#include "snapshot/snapshot.h"

#include <stdio.h>

/* As in `12 "audit"`. A core file has no names for most threads. Returns the width. */
int write_id_and_name(pid_t id, const char *name, FILE *out);

/* As in "waits for mutex journal_lock at 0x4040, held by 12 "audit"", without a timeout. */
void write_wait_text(const struct snapshot_wait *wait, FILE *out);

void write_deadlocks(const struct snapshot *snapshot, FILE *out);
