/* Python's numbers. */
#pragma once

#include "runtimes/python/types.h"

/* To be freed: the digits of an int, or of a long in 2.7; or its size, if they are too many. NULL if it is
 * damaged. */
char *long_text(struct reader *reader, uint64_t object);

/* The low 64 bits of an integer of any kind, which may be a pthread_t. 0 for another object. */
uint64_t integer_bits(struct types *types, uint64_t object);

/* To be freed: as repr gives it, with the fewest digits that read back the same. */
char *float_text(double value);
