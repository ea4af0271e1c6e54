#include "runtimes/python/layout.h"

#include "base/alloc.h"

#include <string.h>

static const struct layout layouts[] = {
#include "runtimes/python/layouts.inc"
};

/* The GIL has two mutexes. Nothing else that is read lies after it, or after another mutex. */
static struct layout with_mutexes_of(struct layout layout, int bytes)
{
	int *moved[] = { &layout.gil_size, &layout.runtime_size, &layout.runtime_current_thread,
			 layout.interpreter_gil ? &layout.interpreter_size : &(int){ 0 } };
	for (size_t i = 0; i < COUNT_OF(moved); i++)
		*moved[i] += *moved[i] ? 2 * (bytes - USUAL_MUTEX_BYTES) : 0;
	layout.mutex_bytes = bytes;
	return layout;
}

bool layout_find(int version, bool free_threaded, uint64_t runtime_size, int mutex_bytes,
		 struct layout *layout)
{
	for (size_t i = 0; i < COUNT_OF(layouts); i++) {
		*layout = with_mutexes_of(layouts[i], mutex_bytes);
		if (layout->version == version && layout->free_threaded == free_threaded &&
		    (!layout->runtime_size || (uint64_t)layout->runtime_size == runtime_size))
			return true;
	}
	return false;
}

bool layout_adopt(struct layout *layout, const uint8_t published[DEBUG_OFFSETS_BYTES])
{
	enum { OFFSET_LIMIT = 16 << 20 };
	for (size_t i = 0; i < COUNT_OF(layout->debug) && layout->debug[i].field; i++) {
		uint64_t offset;
		memcpy(&offset, published + layout->debug[i].position, sizeof offset);
		if (offset > OFFSET_LIMIT)
			return false;
		*(int *)((char *)layout + layout->debug[i].field) = (int)offset;
	}
	return true;
}
