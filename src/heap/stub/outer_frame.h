/* A hook may run inside a call that one of Python's hooks has made. */
#pragma once

#include "countdown.h"

/* The frame of the Python hook that this call comes from, or `frame`. Another thread's is never so near. */
FAST struct frame outermost(struct frame frame)
{
	const struct countdown *own = own_countdown();
	struct frame above = { (const word *)own->python_frame, own->python_caller_sp };
	return (word)above.record - (word)frame.record < LEAST_PAGE_BYTES &&
			       above.caller_sp - frame.caller_sp < LEAST_PAGE_BYTES
		       ? above
		       : frame;
}

FAST void note_python_frame(struct frame frame)
{
	own_countdown()->python_caller_sp = frame.caller_sp;
	own_countdown()->python_frame = (word)frame.record;
}
