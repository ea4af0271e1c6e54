/* Streaming JSON text. A tree in memory would be many times the size of the profile. */
#pragma once

#include <stdio.h>

/* For clean text (see text_clean). Escapes markup too, so that it is safe inside a script element. */
static inline void json_put_text(FILE *out, const char *text)
{
	fputc('"', out);
	for (; *text; text++) {
		if (*text == '"' || *text == '\\' || *text == '<' || *text == '>' || *text == '&')
			fprintf(out, "\\u%04x", *text);
		else
			fputc(*text, out);
	}
	fputc('"', out);
}
