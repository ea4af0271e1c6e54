/* Regular expressions that users write. PCRE2 matches them, within limits of time and memory. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* Both add PCRE2's escapes and (?...) groups, and in both a repeat may be repeated, as in libstdc++. */
enum pattern_dialect {
	PATTERN_OPTION, /* grep -E's; matches anywhere in the text */
	PATTERN_POLICY, /* Python's; matches the whole text */
};

struct pattern {
	char *text; /* NULL if there is none */
	enum pattern_dialect dialect;
	VEC(struct pcre2_real_code_8 *) alternatives;
};

/* A pattern that has been set already gains an alternative. */
must_check bool pattern_add(struct pattern *pattern, const char *text, enum pattern_dialect dialect,
			    struct error *err);
void pattern_deinit(struct pattern *pattern);

/* Whether one of its alternatives is this very text. */
bool pattern_lists(const struct pattern *pattern, const char *text);

/*
 * Fails if the answer would cost too much. A pattern that was never set matches nothing. In an option, a name
 * pasted whole, such as "run (app.py)", matches itself.
 */
must_check bool pattern_match(const struct pattern *pattern, const char *text, bool *matches,
			      struct error *err);
