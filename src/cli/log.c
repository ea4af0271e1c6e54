#include "cli/log.h"

#include "base/alloc.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sysexits.h>
#include <unistd.h>

static _Atomic bool line_is_open;

static char *compose(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

static char *compose(const char *format, va_list arguments)
{
	char text[4096];
	vsnprintf(text, sizeof text, format, arguments);
	return text_clean(text, strlen(text));
}

void log_message(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	scoped_free char *text = compose(format, arguments);
	va_end(arguments);
	log_progress_done();
	fprintf(stderr, "pidprof: %s\n", text);
}

bool log_error(const struct error *err)
{
	log_message("%s", err->text);
	return false;
}

int log_failure(const struct error *err)
{
	log_error(err);
	return EXIT_FAILURE;
}

void log_usage_error(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = compose(format, arguments);
	va_end(arguments);
	log_message("%s", text);
	free(text);
	exit(EX_USAGE);
}

bool terminal_is_ours(int fd)
{
	pid_t foreground = tcgetpgrp(fd);
	return foreground <= 0 || foreground == getpgrp();
}

void log_progress(const char *format, ...)
{
	if (!isatty(STDERR_FILENO) || !terminal_is_ours(STDERR_FILENO))
		return;
	va_list arguments;
	va_start(arguments, format);
	scoped_free char *text = compose(format, arguments);
	va_end(arguments);
	struct winsize size = { 0 };
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	fprintf(stderr, "\r%.*s\033[K", (int)text_prefix_bytes(text, size.ws_col ? size.ws_col - 1U : 79),
		text);
	line_is_open = true;
}

void log_progress_done(void)
{
	if (line_is_open)
		fputs("\r\033[K", stderr);
	line_is_open = false;
}
