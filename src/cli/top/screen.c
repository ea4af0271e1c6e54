#include "cli/top/screen.h"

#include "cli/events.h"
#include "cli/log.h"

#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <term.h>
#include <unistd.h>
#include <wchar.h>

/* term.h takes these words for capabilities. */
#undef columns
#undef lines

static SCREEN *screen;

bool screen_is_possible(void)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !terminal_is_ours(STDIN_FILENO))
		return false;
	bool known = setupterm(NULL, STDOUT_FILENO, &(int){ 0 }) == OK, possible = known && tigetstr("cup");
	if (known)
		del_curterm(cur_term);
	if (!possible)
		log_message("TERM names no full-screen terminal that is known here, so snapshots are "
			    "printed; set "
			    "TERM, or install ncurses-term");
	return possible;
}

static void leave_and_die(int signal)
{
	screen_leave();
	raise(signal);
}

static void leave_before_dying(void)
{
	static const int faults[] = { SIGSEGV, SIGBUS };
	events_before_dying(screen_leave);
	struct sigaction before, leave = { .sa_handler = leave_and_die, .sa_flags = (int)SA_RESETHAND };
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		if (sigaction(faults[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
			sigaction(faults[i], &leave, NULL);
}

/* ncurses would otherwise handle Ctrl-Z itself, and draw when continued, even in the background. */
static SCREEN *start_curses(void)
{
	sighandler_t before = signal(SIGTSTP, SIG_IGN);
	SCREEN *started = newterm(NULL, stdout, stdin);
	signal(SIGTSTP, before);
	return started;
}

bool screen_take(void)
{
	enum { ESCAPE_WAIT_MS = 50 };
	if (!terminal_is_ours(STDIN_FILENO))
		return false;
	if (!screen && (screen = start_curses())) {
		leave_before_dying();
		cbreak();
		noecho();
		curs_set(0);
		keypad(stdscr, TRUE);
		nodelay(stdscr, TRUE);
		set_escdelay(ESCAPE_WAIT_MS);
	}
	return screen;
}

void screen_leave(void)
{
	if (screen && !isendwin())
		endwin();
}

void screen_close(void)
{
	screen_leave();
	if (screen)
		delscreen(screen);
	screen = NULL;
}

/* SIGWINCH is blocked, so ncurses has to be told. */
void screen_size(int *height, int *width)
{
	struct winsize size;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
	    is_term_resized(size.ws_row, size.ws_col))
		resizeterm(size.ws_row, size.ws_col);
	getmaxyx(stdscr, *height, *width);
}

static void draw_line(int row, const char *text, attr_t style)
{
	size_t bytes = 0, size = strlen(text);
	for (int columns = 0; bytes < size;) {
		wchar_t c;
		size_t length = mbrtowc(&c, text + bytes, size - bytes, &(mbstate_t){ 0 });
		if (length > size - bytes || (columns += MAX(wcwidth(c), 0)) > COLS)
			break;
		bytes += length;
	}
	mvaddnstr(row, 0, text, (int)bytes);
	mvchgat(row, 0, -1, style, 0, NULL);
}

void screen_draw(const page_lines *lines, const char *footer)
{
	static const attr_t styles[] = {
		[LINE_PLAIN] = A_NORMAL, [LINE_HEADING] = A_BOLD | A_UNDERLINE, [LINE_SELECTED] = A_REVERSE
	};
	erase();
	for (int row = 0; row < MIN((int)lines->count, LINES - 1); row++)
		draw_line(row, lines->items[row].text, styles[lines->items[row].style]);
	draw_line(LINES - 1, footer, A_REVERSE);
	refresh();
}

int screen_read_key(void)
{
	enum { CONTROL_L = 12, ESCAPE = 27 };
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
	if (poll(&input, 1, 0) > 0 && input.revents & (POLLHUP | POLLERR))
		return 'q';
	int key = getch();
	switch (key) {
	case ERR:
		return SCREEN_NO_KEY;
	case CONTROL_L:
		clearok(curscr, TRUE);
		return key;
	case KEY_UP:
	case 'k':
		return SCREEN_UP;
	case KEY_DOWN:
	case 'j':
		return SCREEN_DOWN;
	case KEY_PPAGE:
		return SCREEN_PAGE_UP;
	case KEY_NPAGE:
		return SCREEN_PAGE_DOWN;
	case '\n':
	case KEY_ENTER:
	case KEY_RIGHT:
		return SCREEN_OPEN;
	case ESCAPE:
	case KEY_LEFT:
	case KEY_BACKSPACE:
		return SCREEN_BACK;
	default:
		return key;
	}
}
