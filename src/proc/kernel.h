/* What the running kernel's version means for pidprof. */
#pragma once

#include "base/error.h"

bool kernel_is_at_least(int major, int minor);

/* Fails, naming the risk, on a kernel older than the oldest that pidprof supports. */
must_check bool kernel_check_supported(struct error *err);
