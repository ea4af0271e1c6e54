/* A process's tasks as text, with those that share a stack and a state grouped, the largest group first. */
#pragma once

#include "snapshot/snapshot.h"

#include <stdio.h>

void write_task_text(const struct snapshot_process *process, FILE *out);
