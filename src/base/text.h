/* Text from untrusted bytes, and small string helpers. Needs a UTF-8 LC_CTYPE. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/*
 * A copy, to be freed, that is valid UTF-8 and safe on a terminal: other bytes become \xNN.
 * Cleaning twice changes nothing.
 */
char *text_clean(const char *bytes, size_t size);

/* A copy, to be freed, without the white space at either end. */
char *text_trimmed(const char *bytes, size_t size);

/* How many bytes of `text` make its first `characters` characters. */
size_t text_prefix_bytes(const char *text, size_t characters);

static inline bool text_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool text_starts(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static inline bool text_ends(const char *text, const char *end)
{
	size_t length = strlen(text), end_length = strlen(end);
	return length >= end_length && text_equal(text + length - end_length, end);
}

static inline const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

/* To be freed. */
char *text_hex(const void *bytes, size_t size);

/* To be freed: at a depth of 1, "vector<pair<>>::push" for "vector<pair<int, int>>::push". */
char *text_to_template_depth(const char *name, int kept_depth);

/* To be freed: "vector<>::push" for "vector<int>::push". */
static inline char *text_without_template_arguments(const char *name)
{
	return text_to_template_depth(name, 0);
}
