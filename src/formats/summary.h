/* What a reader must know about a profile before believing it, as lines for any format's header. */
#pragma once

#include "profile/view.h"

#include <stdio.h>

struct summary_line {
	const char *title;
	char *text;
};

typedef VEC(struct summary_line) summary;

summary summary_of(const struct view *view);
void summary_deinit(summary *lines);
#define scoped_summary scoped(summary_deinit) summary

void summary_print(const struct view *view, FILE *out);

/* What summary_print leaves for the end of a report. */
void summary_print_conclusions(const struct view *view, FILE *out);
