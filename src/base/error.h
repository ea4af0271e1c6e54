/* The one error convention: return false, and say why in the caller's struct error. */
#pragma once

#include <stdbool.h>

#define must_check __attribute__((warn_unused_result))
#define printf_like(at) __attribute__((format(printf, at, (at) + 1)))

/* One line: the cause and, after a semicolon, the remedy. */
struct error {
	char text[1024];
};

void error_set(struct error *err, const char *format, ...) printf_like(2);

/* Puts "CONTEXT: " before what err already says. */
void error_prefix(struct error *err, const char *context);

#define fail(err, ...) (error_set(err, __VA_ARGS__), false)
