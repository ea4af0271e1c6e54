/* Giving each Python frame of a snapshot its variables. */
#pragma once

#include "runtimes/python/locals.h"
#include "snapshot/snapshot.h"

/* Call it after snapshot_set_frames, with the same `shown`. */
void snapshot_set_locals(struct snapshot *snapshot, struct snapshot_stack *stack, struct id_list shown,
			 const python_frames *frames, const python_locals *locals);
