/* The tables of the statistics that sum by something other than functions. One with no rows is left out. */
#pragma once

#include "formats/stats_sheet.h"

void sheet_write_threads(const struct sheet *sheet);
void sheet_write_states(const struct sheet *sheet);

/* `limit` is of rows; 0 for all. */
void sheet_write_types(const struct sheet *sheet, size_t limit);
void sheet_write_heaps(const struct sheet *sheet, size_t limit);
