/* What a thread has used between two visits, which decides how it is to be sampled. */
#pragma once

#include "sampler/engine/tick_context.h"

/* Call it at the end of each visit. */
void account_visit(struct tick_context *context, struct thread *thread);
