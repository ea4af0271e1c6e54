/* Messages: one line each, on standard error, safe on a terminal whatever they quote. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

void say(const char *format, ...) printf_like(1);

/* Both say it. The first returns false, and the second the exit status for a failure. */
bool say_error(const struct error *err);
int say_failure(const struct error *err);

/* Says it and exits with the status for bad usage. */
_Noreturn void say_misuse(const char *format, ...) printf_like(1);

/* Rewrites a line of progress, if standard error is a terminal. A message erases it. */
void say_progress(const char *format, ...) printf_like(1);
void say_progress_done(void);

/* False for a background job, which would scribble over the shell's prompt. */
bool terminal_is_ours(int fd);

#define PROGRESS_NS (200 * MILLISECOND)
