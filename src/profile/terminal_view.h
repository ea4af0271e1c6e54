/* A view as a terminal shows it. */
#pragma once

#include "profile/view.h"

/* It borrows all but its nodes from the original. */
struct terminal_view {
	struct view view;
	struct table texts;
};

/* Its names are short unless the user has chosen. */
void terminal_view_init(struct terminal_view *terminal, const struct view *view);
void terminal_view_deinit(struct terminal_view *terminal);
#define scoped_terminal_view scoped(terminal_view_deinit) struct terminal_view
