/* Holds take turns, though each process has its own tracker. */
#pragma once

#include "ptrace/hold.h"

/* As hold_process. Two at once would take each other's SIGCHLD, and leave a stopped thread waiting. */
int64_t hold_process_alone(struct holder *holder, enum hold_scope scope,
			   void (*work)(struct hold *hold, void *context), void *context);
