#include "runtimes/go/types.h"

#include "base/text.h"

enum { KIND_MASK = 31, KIND_POINTER = 22, KIND_STRUCT = 25, FIELD_LIMIT = 256 };

/* The runtime's _type, and what follows it for a pointer or a structure. */
struct type {
	uint64_t bytes, pointer_bytes;
	uint32_t hash;
	uint8_t flags, alignment, field_alignment, kind;
	uint64_t equal, collector_data;
	uint32_t name, pointer_type;
	uint64_t pointee; /* of a structure, its package */
	uint64_t fields, field_count;
};

struct field {
	uint64_t name, type, offset;
};

static bool read_type(const struct space *space, uint64_t address, int kind, struct type *type)
{
	return space_read(space, address, type, sizeof *type) && (type->kind & KIND_MASK) == kind;
}

static bool read_field(const struct space *space, const struct field *raw, struct go_field *field)
{
	struct {
		uint8_t flags, length;
		char text[sizeof field->name - 1];
	} name;
	*field = (struct go_field){ .type = raw->type, .offset = raw->offset };
	if (!space_read(space, raw->name, &name, sizeof name))
		return false;
	if (name.length <= sizeof name.text)
		memcpy(field->name, name.text, name.length);
	return space_read(space, raw->type, &field->bytes, sizeof field->bytes);
}

static bool fields_fit(const go_fields *fields, uint64_t bytes)
{
	uint64_t end = 0;
	vec_each (field, fields) {
		if (field->offset < end || field->offset > bytes || field->bytes > bytes - field->offset)
			return false;
		end = field->offset + field->bytes;
	}
	return true;
}

bool go_type_read_fields(const struct space *space, uint64_t type, go_fields *fields)
{
	struct type head;
	struct field raw[FIELD_LIMIT];
	if (!read_type(space, type, KIND_STRUCT, &head) || head.field_count > FIELD_LIMIT ||
	    !space_read(space, head.fields, raw, head.field_count * sizeof *raw))
		return false;
	vec_extend(fields, head.field_count);
	for (size_t i = 0; i < head.field_count; i++)
		if (!read_field(space, &raw[i], &fields->items[i]))
			return false;
	if (fields_fit(fields, head.bytes))
		return true;
	/* Go 1.18 keeps a flag in the lowest bit. */
	vec_each (field, fields)
		field->offset >>= 1;
	return fields_fit(fields, head.bytes);
}

uint64_t go_type_pointee(const struct space *space, uint64_t type)
{
	struct type head;
	return read_type(space, type, KIND_POINTER, &head) ? head.pointee : 0;
}

const struct go_field *go_fields_find(const go_fields *fields, const char *name)
{
	vec_each (field, fields)
		if (text_equal(field->name, name))
			return field;
	return NULL;
}
