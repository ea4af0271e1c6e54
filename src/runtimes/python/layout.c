#include "runtimes/python/layout.h"

#include "base/alloc.h"

#include <string.h>

static const struct layout layouts[] = {
#include "runtimes/python/layouts.inc"
};

const struct layout *layout_find(int version, bool free_threaded, uint64_t runtime_size)
{
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (layouts[i].version == version && layouts[i].free_threaded == free_threaded &&
		    (!layouts[i].runtime_size || (uint64_t)layouts[i].runtime_size == runtime_size))
			return &layouts[i];
	return NULL;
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
