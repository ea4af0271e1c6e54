#include "runtimes/python/line_table.h"

#include <stdbool.h>

/* Up to 3.9: pairs of steps, in bytes and in lines. */
static int64_t line_in_steps(const uint8_t *table, size_t size, int64_t line, int64_t position,
			     bool signed_lines)
{
	for (size_t at = 0; at + 1 < size && (position -= table[at]) >= 0; at += 2)
		line += signed_lines ? (int8_t)table[at + 1] : table[at + 1];
	return line;
}

/* 3.10: pairs of a range's length and its line's step. */
static int64_t line_in_ranges(const uint8_t *table, size_t size, int64_t line, int64_t position)
{
	for (size_t at = 0; at + 1 < size; at += 2) {
		bool has_line = (int8_t)table[at + 1] != INT8_MIN;
		line += has_line ? (int8_t)table[at + 1] : 0;
		if ((position -= table[at]) < 0)
			return has_line ? line : 0;
	}
	return 0;
}

static int64_t signed_varint(const uint8_t *table, size_t size, size_t at)
{
	int64_t value = 0;
	for (int shift = 0; at < size && shift < 36; shift += 6) {
		value |= (int64_t)(table[at] & 63) << shift;
		if (!(table[at++] & 64))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: entries whose first byte alone has its top bit set, and holds a kind and a length. */
static int64_t line_in_locations(const uint8_t *table, size_t size, int64_t line, int64_t position)
{
	enum { SAME_LINE = 10, VARINT = 13, NO_LINE = 15 };
	for (size_t at = 0; at < size; at++) {
		if (!(table[at] & 128))
			continue;
		int kind = table[at] >> 3 & 15;
		if (kind >= SAME_LINE && kind != NO_LINE)
			line += kind < VARINT ? kind - SAME_LINE : signed_varint(table, size, at + 1);
		if ((position -= (table[at] & 7) + 1) < 0)
			return kind == NO_LINE ? 0 : line;
	}
	return 0;
}

int line_at(int version, const uint8_t *table, size_t size, int first_line, int64_t position)
{
	int64_t line = position < 0     ? first_line
		       : version >= 311 ? line_in_locations(table, size, first_line, position)
		       : version == 310 ? line_in_ranges(table, size, first_line, 2 * position)
					: line_in_steps(table, size, first_line, position, version > 207);
	return line > 0 && line <= INT32_MAX ? (int)line : 0;
}
