/* Messages: one line each, on standard error, safe on a terminal whatever they quote. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

void log_message(const char *format, ...) printf_like(1);

/* Both say it. The first returns false, and the second the exit status for a failure. */
bool log_error(const struct error *err);
int log_failure(const struct error *err);

/* Says it and exits with the status for bad usage. */
_Noreturn void log_usage_error(const char *format, ...) printf_like(1);

/* Rewrites a line of progress, if standard error is a terminal. A message erases it. */
void log_progress(const char *format, ...) printf_like(1);
void log_progress_done(void);

/* False for a background job, which would scribble over the shell's prompt. */
bool terminal_is_ours(int fd);

#define PROGRESS_NS (200 * MILLISECOND)
