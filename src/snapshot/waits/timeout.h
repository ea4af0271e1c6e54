/* The timeout in a blocked call's arguments. */
#pragma once

#include "snapshot/waits/inquiry.h"

/* Sets the wait's two fields for it. In a core file a deadline says nothing, since the time then is not
 * known. */
void timeout_explain(const struct inquiry *inquiry, const struct waiter *waiter, struct snapshot_wait *wait);
