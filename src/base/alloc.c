#include "base/alloc.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

void out_of_memory(void)
{
	struct rlimit space;
	const char *message =
		getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY
			? "pidprof: out of memory under the limit on address space; raise ulimit -v\n"
			: "pidprof: out of memory; free some, or raise ulimit -d\n";
	(void)!write(STDERR_FILENO, message, strlen(message));
	_exit(EXIT_FAILURE);
}

static void *present(void *block)
{
	if (!block)
		out_of_memory();
	return block;
}

void *allocate(size_t count, size_t size)
{
	return present(calloc(count ? count : 1, size ? size : 1));
}

void *allocate_large(size_t count, size_t size)
{
	enum { HUGE_PAGE_BYTES = 2 << 20 };
	char *block = allocate(count, size);
	size_t skipped = round_up((uintptr_t)block, HUGE_PAGE_BYTES) - (uintptr_t)block;
	if (count * size > skipped + HUGE_PAGE_BYTES)
		madvise(block + skipped, (count * size - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES,
			MADV_HUGEPAGE);
	return block;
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
