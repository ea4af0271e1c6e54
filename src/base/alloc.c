#include "base/alloc.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *present(void *block)
{
	if (!block) {
		fputs("pidprof: out of memory\n", stderr);
		_exit(EXIT_FAILURE);
	}
	return block;
}

void *allocate(size_t count, size_t size)
{
	return present(calloc(count ? count : 1, size ? size : 1));
}

void *reallocate(void *block, size_t count, size_t size)
{
	return present(reallocarray(block, count ? count : 1, size));
}

char *text_copy(const char *text)
{
	return present(strdup(text));
}

char *text_format_list(const char *format, va_list arguments)
{
	char *text = NULL;
	return present(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = text_format_list(format, arguments);
	va_end(arguments);
	return text;
}
