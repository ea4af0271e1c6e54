/* A stack before naming: an array of words, outermost first, each a code address or a marker. */
#pragma once

#include "target/module.h"

/* In the place of a module id. */
enum { RAW_MARKER = MODULE_LIMIT };

enum marker { MARKER_TRUNCATED, MARKER_OMITTED, MARKER_UNSAMPLED, MARKER_KERNEL_WORKER };

static inline code_address raw_marker(enum marker marker)
{
	return code_address_of(RAW_MARKER, marker);
}
