#include "profile/paths.h"

#include "base/alloc.h"
#include "base/text.h"

const char *path_tail(const char *path, int depth)
{
	for (const char *at = path + strlen(path); at > path; at--)
		if (at[-1] == '/' && !--depth)
			return at;
	return path;
}

int path_telling_depth(const char *a, const char *b)
{
	int depth = 1;
	while (depth < PATH_DEPTH_LIMIT && text_equal(path_tail(a, depth), path_tail(b, depth)))
		depth++;
	return depth;
}

size_t path_directory_length(const char *path, size_t length)
{
	if (length)
		length--;
	while (length && path[length - 1] != '/')
		length--;
	return length;
}

char *path_normalized(const char *path)
{
	char *plain = allocate(strlen(path) + 2, 1);
	size_t length = *path == '/', fixed = length; /* no ".." undoes the fixed part */
	if (*path == '/')
		plain[0] = '/';
	for (size_t size; *(path += strspn(path, "/")); path += size) {
		size = strcspn(path, "/");
		bool up = size == 2 && text_starts(path, "..");
		if (up && length > fixed) {
			length = path_directory_length(plain, length);
		} else if (size != 1 || *path != '.') {
			memcpy(plain + length, path, size);
			length += size;
			plain[length++] = '/';
			fixed = up ? length : fixed;
		}
	}
	plain[length > 1 ? length - 1 : length] = 0;
	return plain;
}
