/* The descriptions of types that every Go program holds, with the names and offsets of structures' fields. */
#pragma once

#include "space/space.h"

struct go_field {
	char name[24]; /* "" if it is longer */
	uint64_t type, offset, bytes;
};

typedef VEC(struct go_field) go_fields;

/* Fills the empty `fields`. False unless `type` describes a structure whose fields are in order and fit. */
must_check bool go_type_read_fields(const struct space *space, uint64_t type, go_fields *fields);

/* What a pointer type points to, or 0. */
uint64_t go_type_pointee(const struct space *space, uint64_t type);

/* NULL if there is none of that name. */
const struct go_field *go_fields_find(const go_fields *fields, const char *name);
