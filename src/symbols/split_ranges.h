/* The addresses of a split unit's entries. libdw gives them only for a unit whose file it has opened itself.
 */
#pragma once

#include "base/span.h"
#include "symbols/split_unit.h"

struct section_bytes {
	const uint8_t *at;
	size_t size;
};

/* The parts of the two files that one unit's entries refer to. */
struct split_ranges {
	struct section_bytes addresses, lists;
	uint64_t base_address;
	Dwarf_Half version;
};

struct split_ranges split_ranges_of(struct split_unit *unit);

/* Appends the code that an entry covers. */
void split_ranges_read(const struct split_ranges *ranges, Dwarf_Die *die, span_vec *spans);
