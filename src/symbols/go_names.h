/* Names for Go's code, from its own table: the same whether the program is stripped or not. */
#pragma once

#include "space/go_table.h"
#include "symbols/source_frame.h"

/* Fills the empty `frames`. False if the address is not in Go's code. */
bool go_names_describe(const struct go_table *table, uint64_t address, source_frames *frames);
