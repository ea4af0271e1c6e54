/* An object's __slots__, and the fields that a type written in C declares. */
#pragma once

#include "runtimes/python/reader.h"

struct member_cursor {
	struct reader *reader;
	uint64_t object, type, next;
	int bases, members;
};

struct member {
	uint64_t name;  /* the address of a C string */
	uint64_t value; /* 0 if it is not set */
	int offset;
};

struct member_cursor members_open(struct reader *reader, uint64_t type, uint64_t object);

/* Gives only those that hold objects. */
must_check bool member_next(struct member_cursor *cursor, struct member *member);
