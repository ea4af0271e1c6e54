#include "symbols/demangle.h"

#include "base/alloc.h"
#include "base/text.h"
#include "config.h"

#include <ctype.h>
#include <setjmp.h>

#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

/* Back references let a short symbol expand exponentially. */
enum { NAME_LIMIT_BYTES = 4096 };

static bool is_clone_suffix(const char *dot)
{
	static const char *const words[] = { "cold",     "part", "isra",       "constprop",
					     "lto_priv", "llvm", "localalias", "__uniq" };
	/* The other suffixes need a number after them: Go's main.part is a real name. */
	if (text_equal(dot, ".cold") || text_equal(dot, ".localalias") || text_equal(dot, ".abi0"))
		return true;
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if (!text_starts(dot + 1, words[i]))
			continue;
		const char *after = dot + 1 + strlen(words[i]);
		if (*after == '.' && (isdigit((unsigned char)after[1]) || text_starts(after, ".cold")))
			return true;
	}
	return false;
}

struct sink {
	char text[NAME_LIMIT_BYTES];
	size_t length;
	jmp_buf full;
};

static void append(const char *text, size_t length, void *argument)
{
	struct sink *sink = argument;
	if (length >= sizeof sink->text - sink->length)
		longjmp(sink->full, 1);
	memcpy(sink->text + sink->length, text, length);
	sink->length += length;
	sink->text[sink->length] = 0;
}

static bool expand(const char *symbol, struct sink *sink)
{
	if (setjmp(sink->full))
		return sink->length > 0;
	/* Rust first: its legacy names are valid C++ ones too. */
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, sink))
		return true;
	sink->length = 0;
	/* libiberty's own limit refuses any symbol over 1 KB; NAME_LIMIT_BYTES bounds the depth instead. */
	return cplus_demangle_v3_callback(symbol, DMGL_NO_RECURSE_LIMIT, append, sink);
}

char *demangle(const char *symbol)
{
	scoped_free char *bare = text_format("%.*s", NAME_LIMIT_BYTES, symbol);
	char *version = strchr(bare, '@');
	bool is_stub = version && text_equal(version, "@plt");
	if (version && version > bare)
		*version = 0;
	for (char *dot = bare; *dot && (dot = strchr(dot + 1, '.'));)
		if (is_clone_suffix(dot))
			*dot = 0;
	struct sink sink;
	sink.length = 0;
	bool expanded = bare[0] == '_' && expand(bare, &sink) && sink.length;
	return text_format("%s%s", expanded ? sink.text : bare, is_stub ? "@plt" : "");
}
