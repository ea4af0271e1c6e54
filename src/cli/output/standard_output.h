/* Standard output, whose reader may go away. */
#pragma once

#include "base/error.h"

must_check bool flush_standard_output(struct error *err);

/* Its reader has gone, as head does. */
bool standard_output_is_unread(void);
