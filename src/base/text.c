#include "base/text.h"

#include "base/alloc.h"

#include <ctype.h>
#include <stdio.h>
#include <wchar.h>
#include <wctype.h>

static bool reorders_text(wchar_t c)
{
	return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/* The length of the printable character at `bytes`, or 0. */
static size_t printable_length(const char *bytes, size_t size)
{
	if (*bytes >= ' ' && *bytes <= '~')
		return 1;
	wchar_t c;
	size_t length = mbrtowc(&c, bytes, size, &(mbstate_t){ 0 });
	return length <= size && iswprint((wint_t)c) && !reorders_text(c) ? length : 0;
}

char *text_clean(const char *bytes, size_t size)
{
	char *clean = reallocate(NULL, size + 1, sizeof "\\xNN"), *to = clean;
	for (size_t at = 0; at < size;) {
		size_t length = printable_length(bytes + at, size - at);
		if (!length)
			to += sprintf(to, "\\x%02x", (unsigned char)bytes[at++]);
		while (length--)
			*to++ = bytes[at++];
	}
	*to = 0;
	return reallocate(clean, (size_t)(to - clean) + 1, 1);
}

size_t text_prefix_bytes(const char *text, size_t characters)
{
	size_t at = 0;
	for (; text[at]; at++)
		if ((text[at] & 0xc0) != 0x80 && !characters--)
			break;
	return at;
}

char *text_hex(const void *bytes, size_t size)
{
	char *hex = allocate(2 * size + 1, 1);
	for (size_t i = 0; i < size; i++)
		sprintf(hex + 2 * i, "%02x", ((const unsigned char *)bytes)[i]);
	return hex;
}

/* A demangler puts a space between these operators and their arguments. */
static bool follows_less_than(const char *name, const char *at)
{
	return (at - name >= 10 && text_starts(at - 10, "operator< ")) ||
	       (at - name >= 11 && text_starts(at - 11, "operator<< "));
}

char *text_to_template_depth(const char *name, int kept_depth)
{
	char *brief = text_copy(name), *to = brief;
	int depth = 0;
	for (const char *c = name; *c; c++) {
		bool opens = *c == '<' && (depth || follows_less_than(name, c) ||
					   (c > name && !strchr(" .:<", c[-1]) &&
					    !(c - name >= 8 && text_starts(c - 8, "operator"))));
		if (*c == '>' && depth && c[-1] != '-')
			depth--;
		if (depth <= kept_depth)
			*to++ = *c;
		depth += opens;
	}
	*to = 0;
	return depth ? memcpy(brief, name, strlen(name) + 1) : brief;
}

char *text_trimmed(const char *bytes, size_t size)
{
	for (; size && isspace((unsigned char)*bytes); size--)
		bytes++;
	while (size && isspace((unsigned char)bytes[size - 1]))
		size--;
	return text_format("%.*s", (int)size, bytes);
}
