/* Which module's static data an address of the target lies in. */
#pragma once

#include "space/space.h"

/* As a module and a link-time address; 0 for memory that is no module's, such as the heap. */
static inline code_address static_data_address(const struct space *space, uint64_t address)
{
	vec_each (region, &space->regions)
		vec_each (segment, &region->module->image.segments)
			if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
			    address - region->bias - segment->p_vaddr < segment->p_memsz)
				return code_address_of(region->module->id, address - region->bias);
	return 0;
}
