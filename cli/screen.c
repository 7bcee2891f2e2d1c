#include "cli/screen.h"

#include <curses.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/text.h"

/* There is one terminal, and curses is a singleton too. */
static struct {
	SCREEN *terminal;
	struct event *keys;
	struct event *resize;
	struct view view;
	struct page page;
	long first_shown; /* among the lines that scroll */
	bool paused;
	struct builder notice; /* a string, or empty */
} screen;

enum { PAIR_TITLE = 1, PAIR_ALERT };

static attr_t attributes_of(enum line_style style)
{
	switch (style) {
	case STYLE_TITLE:
		return A_BOLD | COLOR_PAIR(PAIR_TITLE);
	case STYLE_HEADER:
		return A_REVERSE;
	case STYLE_FAINT:
		return A_DIM;
	case STYLE_ALERT:
		return A_BOLD | COLOR_PAIR(PAIR_ALERT);
	default:
		return A_NORMAL;
	}
}

static void draw_line(long row, enum line_style style, const char *text)
{
	attrset(attributes_of(style));
	if (style == STYLE_HEADER)
		mvhline(row, 0, ' ' | A_REVERSE, COLS);
	mvaddnstr(row, 0, text, text_fit(text, COLS));
}

static long fixed_line_count(void)
{
	for (size_t i = 0; i < screen.page.count; i++)
		if (screen.page.lines[i].style == STYLE_HEADER)
			return i + 1;
	return 0;
}

static void draw(void)
{
	long rows = LINES - (screen.notice.size ? 2 : 1);
	long count = screen.page.count;
	long fixed = fixed_line_count();
	if (screen.first_shown > count - rows)
		screen.first_shown = count - rows;
	if (screen.first_shown < 0)
		screen.first_shown = 0;

	erase();
	for (long row = 0; row < rows && row < count; row++) {
		size_t line = row < fixed ? row : row + screen.first_shown;
		draw_line(row, screen.page.lines[line].style, page_text(&screen.page, line));
	}
	char *help = text_printf("q quit  %s  %s%s", screen.paused ? "r resume (PAUSED)" : "p pause",
	                         count > rows ? "arrows scroll  " : "",
	                         screen.view.key_help ? screen.view.key_help : "");
	if (screen.notice.size)
		draw_line(rows, STYLE_ALERT, (char *)screen.notice.data);
	draw_line(LINES - 1, screen.paused ? STYLE_ALERT : STYLE_FAINT, help);
	free(help);
	refresh();
}

bool screen_is_open(void)
{
	return screen.terminal;
}

bool screen_notice(const char *message)
{
	if (!screen.terminal)
		return false;
	screen.notice.size = 0;
	if (*message)
		text_add_disarmed(&screen.notice, message);
	return true;
}

void screen_refresh(void)
{
	if (!screen.terminal)
		return;
	if (!screen.paused) {
		page_clear(&screen.page);
		screen.page.width = COLS;
		screen.view.lay_out(screen.view.context, &screen.page);
	}
	draw();
}

static void take_key(int key, struct event_base *base)
{
	switch (key) {
	case 'q':
		event_base_loopbreak(base);
		break;
	case 'p':
	case 'r':
		screen.paused = key == 'p';
		break;
	case KEY_UP:
	case KEY_DOWN:
		screen.first_shown += key == KEY_DOWN ? 1 : -1;
		break;
	case KEY_PPAGE:
	case KEY_NPAGE:
		screen.first_shown += key == KEY_NPAGE ? LINES / 2 : -LINES / 2;
		break;
	default:
		if (screen.view.on_key)
			screen.view.on_key(screen.view.context, key);
	}
}

static void on_input(evutil_socket_t descriptor, short what, void *base)
{
	(void)what;
	if (!isatty(descriptor)) { /* hung up: it would stay readable for ever */
		event_base_loopbreak(base);
		return;
	}
	for (int key; (key = getch()) != ERR;)
		take_key(key, base);
	screen_refresh();
}

static void on_resize(evutil_socket_t signal_number, short what, void *unused)
{
	(void)signal_number, (void)what, (void)unused;
	struct winsize window;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0)
		resize_term(window.ws_row, window.ws_col);
	clearok(curscr, TRUE);
	screen_refresh();
}

bool screen_open(struct event_base *base, const struct view *view)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) ||
	    !(screen.terminal = newterm(NULL, stdout, stdin)))
		return false;
	if (!tigetstr("cup")) {
		screen_close();
		return false;
	}
	cbreak();
	noecho();
	nodelay(stdscr, TRUE);
	keypad(stdscr, TRUE);
	curs_set(0);
	if (!getenv("NO_COLOR") && start_color() == OK && use_default_colors() == OK) {
		init_pair(PAIR_TITLE, COLOR_CYAN, -1);
		init_pair(PAIR_ALERT, COLOR_RED, -1);
	}
	screen.view = *view;
	screen.keys = allocated(event_new(base, STDIN_FILENO, EV_READ | EV_PERSIST, on_input, base));
	screen.resize = allocated(evsignal_new(base, SIGWINCH, on_resize, NULL));
	event_add(screen.keys, NULL);
	event_add(screen.resize, NULL);
	die_hook = screen_close;
	screen_refresh();
	return true;
}

void screen_leave(void)
{
	if (screen.terminal)
		endwin();
}

void screen_close(void)
{
	if (!screen.terminal)
		return;
	endwin();
	delscreen(screen.terminal);
	screen.terminal = NULL;
	if (screen.keys) {
		event_free(screen.keys);
		event_free(screen.resize);
	}
	page_clear(&screen.page);
	builder_fini(&screen.notice);
}
