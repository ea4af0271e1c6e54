/* Python's strings, as UTF-8. */
#pragma once

#include "runtimes/python/reader.h"

struct string_shape {
	uint64_t length, data;
	int width;
	bool compact, ascii;
};

/* For a str of Python 3 or a unicode of Python 2, or an instance of a subclass. */
struct string_shape string_shape_of(struct reader *reader, uint64_t string);

/* Appends the start of a string, NULs left out, and then a NUL. Fails for any other object. */
must_check bool string_append(struct reader *reader, uint64_t string, byte_vec *text);

must_check bool string_equals(struct reader *reader, uint64_t string, const char *ascii);

/* To be freed; NULL if it is not readable. */
char *c_string_read(struct reader *reader, uint64_t address);
