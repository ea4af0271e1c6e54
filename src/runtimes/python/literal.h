/* Strings and bytes in quotes, as repr writes them. */
#pragma once

#include "runtimes/python/str.h"

#include <stdio.h>

/*
 * Writes at most `limit` characters, and "..." after the quotes if there are more. `shape.ascii` escapes all
 * that is not ASCII. If it fails, it has written nothing.
 */
must_check bool literal_write(struct reader *reader, const char *prefix, struct string_shape shape,
			      size_t limit, FILE *out);
