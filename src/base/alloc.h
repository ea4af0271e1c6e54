/* Allocation that cannot fail. Running out of memory ends pidprof, which releases the target. */
#pragma once

#include "base/error.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Says so and exits. Safe in a signal handler. */
void out_of_memory(void) __attribute__((noreturn));

/* Zeroed. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
void *reallocate(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
/* The same for a large array that is read at random and gains from huge pages. */
void *allocate_large(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
char *text_copy(const char *text) __attribute__((returns_nonnull));
char *text_format(const char *format, ...) printf_like(1) __attribute__((returns_nonnull));
char *text_format_list(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0), returns_nonnull));

static inline void pointer_release(void *pointer)
{
	free(*(void **)pointer);
}

#define scoped(release) __attribute__((cleanup(release)))
#define scoped_free scoped(pointer_release)

static inline uint64_t round_up(uint64_t value, uint64_t step)
{
	return (value + step - 1) / step * step;
}
