/* A full-screen terminal, through ncurses. */
#pragma once

#include "cli/top/page.h"

enum {
	SCREEN_NO_KEY = -1,
	SCREEN_UP = 0x200,
	SCREEN_DOWN,
	SCREEN_PAGE_UP,
	SCREEN_PAGE_DOWN,
	SCREEN_OPEN,
	SCREEN_BACK,
};

/* False for a background job, and where there is no terminal that can address its cursor. */
bool screen_is_possible(void);

/* Call it before drawing or reading. False while pidprof is a background job. */
must_check bool screen_take(void);
void screen_close(void);

/* Gives the terminal back until the next screen_draw. */
void screen_leave(void);

void screen_size(int *height, int *width);
void screen_draw(const page_lines *lines, const char *footer);

/* Never waits. A terminal that has hung up gives 'q'. */
int screen_read_key(void);
