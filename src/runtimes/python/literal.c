#include "runtimes/python/literal.h"

#include <limits.h>
#include <wchar.h>
#include <wctype.h>

enum { LENGTH_LIMIT = 512, LAST_CHARACTER = 0x10ffff };

/* The C library takes odd spaces, format characters and private ones for printable, and Python does not. */
static bool is_printable(uint32_t character)
{
	static const uint32_t hidden[][2] = { { 0x7f, 0xa0 },
					      { 0xad, 0xad },
					      { 0x600, 0x605 },
					      { 0x61c, 0x61c },
					      { 0x6dd, 0x6dd },
					      { 0x70f, 0x70f },
					      { 0x1680, 0x1680 },
					      { 0x180e, 0x180e },
					      { 0x2000, 0x200f },
					      { 0x2028, 0x202f },
					      { 0x205f, 0x206f },
					      { 0x3000, 0x3000 },
					      { 0xd800, 0xf8ff },
					      { 0xfeff, 0xfeff },
					      { 0xfff9, 0xfffb },
					      { 0xe0000, 0xe007f },
					      { 0xf0000, LAST_CHARACTER } };
	for (size_t i = 0; i < COUNT_OF(hidden) && character >= hidden[i][0]; i++)
		if (character <= hidden[i][1])
			return false;
	return iswprint(character);
}

static void write_character(uint32_t character, char quote, bool ascii, FILE *out)
{
	char bytes[MB_LEN_MAX];
	size_t length = is_printable(character) && (character < 0x80 || !ascii)
				? wcrtomb(bytes, (wchar_t)character, &(mbstate_t){ 0 })
				: SIZE_MAX;
	if (character == '\\' || character == (uint32_t)quote)
		fprintf(out, "\\%c", (int)character);
	else if (character == '\t' || character == '\n' || character == '\r')
		fputs(character == '\t' ? "\\t" : character == '\n' ? "\\n" : "\\r", out);
	else if (length <= sizeof bytes)
		fwrite(bytes, 1, length, out);
	else if (character <= UINT8_MAX)
		fprintf(out, "\\x%02x", character);
	else if (character <= UINT16_MAX)
		fprintf(out, "\\u%04x", character);
	else
		fprintf(out, "\\U%08x", character);
}

bool literal_write(struct reader *reader, const char *prefix, struct string_shape shape, size_t limit,
		   FILE *out)
{
	uint32_t characters[LENGTH_LIMIT] = { 0 };
	uint8_t data[sizeof characters];
	size_t count = MIN(MIN(shape.length, limit), LENGTH_LIMIT), width = (size_t)shape.width;
	if ((width != 1 && width != 2 && width != 4) || shape.length >> 48 ||
	    (count && !reader->read(reader, shape.data, data, count * width)))
		return false;
	bool has_single = false, has_double = false;
	for (size_t i = 0; i < count; i++) {
		memcpy(&characters[i], data + i * width, width);
		if (characters[i] > LAST_CHARACTER)
			return false;
		has_single |= characters[i] == '\'';
		has_double |= characters[i] == '"';
	}
	char quote = has_single && !has_double ? '"' : '\'';
	fprintf(out, "%s%c", prefix, quote);
	for (size_t i = 0; i < count; i++)
		write_character(characters[i], quote, shape.ascii, out);
	fprintf(out, "%c%s", quote, count < shape.length ? "..." : "");
	return true;
}
