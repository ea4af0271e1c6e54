/* Keeping the samples of very many ended processes in little room. */
#pragma once

#include "profile/profile.h"

/* Adds the samples without their ids and addresses, so that the runs of one program coincide. Both must have
 * the same columns. */
void profile_pool(struct profile *to, const struct profile *from);
