/* Finding the caller when no table says how. Each guess is checked against the target's code. */
#pragma once

#include "unwind/cursor.h"

/* Works out the frame pointer of a blocked thread, which /proc does not show. */
must_check bool recover_frame_pointer(struct cursor *cursor);

/* Steps out of generated code, or code with no unwind table. */
must_check bool recover_caller(struct cursor *cursor);
