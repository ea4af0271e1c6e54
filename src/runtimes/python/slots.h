/* The slots at the end of a frame: its variables, then its stack of values, whose unused part is stale. */
#pragma once

#include "runtimes/python/types.h"

struct frame_slots {
	uint64_t start, end;
	uint64_t live_end; /* while the frame runs, only its variables are known to be live */
};

struct frame_slots frame_slots_of(struct reader *reader, uint64_t frame);

/* From 3.11: where the objects of this type have room for a frame. Otherwise 0. */
static inline int embedded_frame_offset(const struct layout *layout, const struct python_type *type)
{
	return type->shape == SHAPE_GENERATOR ? layout->generator_frame
	       : type->shape == SHAPE_FRAME   ? layout->frame_object_data
					      : 0;
}
