/* From a position in a code object's bytecode to a line, in each version's encoding. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `position` is in the version's own units. 0 if the instruction has no line. */
int line_at(int version, const uint8_t *table, size_t size, int first_line, int64_t position);
