/* Regular expressions that users write: POSIX extended. */
#pragma once

#include "base/error.h"

#include <regex.h>

struct pattern {
	char *text; /* NULL if there is none */
	regex_t regex;
};

/* A pattern that has been set already gains an alternative. */
must_check bool pattern_add(struct pattern *pattern, const char *text, struct error *err);
void pattern_deinit(struct pattern *pattern);

/* Whether one of its alternatives is this very text. */
bool pattern_lists(const struct pattern *pattern, const char *text);

/* An empty pattern matches nothing. A name pasted whole, such as "run (app.py)", matches itself. */
bool pattern_matches(const struct pattern *pattern, const char *text);
