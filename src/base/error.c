#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(struct error *err, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(err->text, sizeof err->text, format, arguments);
	va_end(arguments);
}

void error_prefix(struct error *err, const char *context)
{
	struct error cause = *err;
	error_set(err, "%s: %s", context, cause.text);
}
