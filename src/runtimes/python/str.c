#include "runtimes/python/str.h"

#include <limits.h>
#include <wchar.h>

enum { LENGTH_LIMIT = 512, TYPE_IS_BYTES = 1 << 27, TYPE_IS_UNICODE = 1 << 28 };

struct string_shape string_shape_of(struct reader *reader, uint64_t string)
{
	const struct layout *layout = reader->layout;
	struct string_shape shape = { .length = read_word(reader, string, layout->object_length) };
	if (layout->version == 207) {
		shape.width = reader->build->unicode_width;
		shape.data = read_word(reader, string, layout->object_length + 8);
		return shape;
	}
	int32_t state = read_int(reader, string, layout->string_state);
	shape.width = state >> layout->string_kind_bit & 7;
	shape.compact = state >> layout->string_compact_bit & 1;
	shape.ascii = state >> layout->string_ascii_bit & 1;
	shape.data = shape.compact ? at_offset(string, shape.ascii ? layout->string_ascii_size
								   : layout->string_compact_size)
				   : read_word(reader, string, layout->string_compact_size);
	return shape;
}

static bool shape_of_text(struct reader *reader, uint64_t string, struct string_shape *shape)
{
	const struct layout *layout = reader->layout;
	uint64_t type = type_of(reader, string);
	bool usual =
		type == reader->symbols[layout->version == 207 ? SYMBOL_BYTES_TYPE : SYMBOL_UNICODE_TYPE];
	uint64_t flags = usual ? 0 : read_word(reader, type, layout->type_flags);
	if (layout->version == 207 && (usual || flags & TYPE_IS_BYTES))
		*shape = (struct string_shape){ read_word(reader, string, layout->object_length),
						at_offset(string, layout->bytes_data), 1, true, true };
	else if (usual || flags & TYPE_IS_UNICODE)
		*shape = string_shape_of(reader, string);
	else
		return false;
	return shape->width == 1 || shape->width == 2 || shape->width == 4;
}

static void append_character(byte_vec *text, uint32_t character)
{
	char bytes[MB_LEN_MAX];
	/* A lone surrogate in this range stands for a byte of a file name that was not UTF-8. */
	bool is_byte = character < 0x80 || (character >= 0xdc80 && character <= 0xdcff);
	size_t length = is_byte ? 0 : wcrtomb(bytes, (wchar_t)character, &(mbstate_t){ 0 });
	if (is_byte || length > sizeof bytes)
		vec_push(text, is_byte ? (uint8_t)character : '?');
	for (size_t i = 0; length <= sizeof bytes && i < length; i++)
		vec_push(text, (uint8_t)bytes[i]);
}

bool string_append(struct reader *reader, uint64_t string, byte_vec *text)
{
	struct string_shape shape;
	uint8_t data[4 * LENGTH_LIMIT];
	if (!shape_of_text(reader, string, &shape))
		return false;
	size_t width = (size_t)shape.width, size = MIN(shape.length, LENGTH_LIMIT) * width;
	if (!reader->read(reader, shape.data, data, size))
		return false;
	for (size_t at = 0; at < size; at += width) {
		uint32_t character = data[at];
		if (width > 1)
			memcpy(&character, data + at, width);
		if (character && shape.ascii)
			vec_push(text, (uint8_t)character);
		else if (character)
			append_character(text, character);
	}
	vec_push(text, 0);
	return true;
}

bool string_equals(struct reader *reader, uint64_t string, const char *ascii)
{
	scoped_vec byte_vec text = { 0 };
	return read_word(reader, string, reader->layout->object_length) == strlen(ascii) &&
	       string_append(reader, string, &text) && strcmp((char *)text.items, ascii) == 0;
}

char *c_string_read(struct reader *reader, uint64_t address)
{
	char text[LENGTH_LIMIT];
	for (size_t i = 0; i < sizeof text && address && reader->read(reader, address + i, text + i, 1); i++)
		if (!text[i])
			return text_copy(text);
	return NULL;
}
