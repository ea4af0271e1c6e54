/* pidprof top: the hottest functions, live. */
#include "base/text.h"
#include "cli/commands.h"
#include "cli/intervals.h"
#include "cli/log.h"
#include "cli/output/delivery.h"
#include "cli/output/outputs.h"
#include "cli/output/standard_output.h"
#include "cli/top/screen.h"

#include <poll.h>
#include <unistd.h>

#define FIRST_REFRESH_NS (300 * MILLISECOND)
#define FOREGROUND_POLL_NS (200 * MILLISECOND)

enum { PLAIN_HEIGHT = 25, PLAIN_WIDTH = 120 };

struct top {
	struct capture *capture;
	struct outputs *outputs;
	struct top_figures figures;
	struct top_choices choices;
	struct top_page page;
	struct intervals intervals;
	int64_t refresh_due_ns;
	bool paused, ended, quit;
	char *message;        /* until the next key */
	struct error failure; /* said once the screen is gone; or "" */
};

static void rebuild(struct top *top)
{
	top_page_deinit(&top->page);
	top->quit |= !top_page_init(&top->page, &top->figures, &top->choices, &top->failure);
}

static void gather(struct top *top, bool closes_interval)
{
	int64_t least_ns = MIN(top->intervals.timing->every_ns, SECOND) / 2;
	top->quit |= !top_figures_gather(&top->figures, top->capture, &top->failure) ||
		     (closes_interval && !top_figures_close_interval(&top->figures, least_ns, &top->failure));
	rebuild(top);
}

/* Snapshots would spoil a format that goes to the same stream. */
static void print(struct top *top)
{
	if (outputs_use_stream(top->outputs) || *top->failure.text)
		return;
	struct page_size size = { PLAIN_HEIGHT, PLAIN_WIDTH, top->outputs->options->report.limit };
	scoped(page_lines_deinit) page_lines lines = top_page_lines(&top->page, &top->choices, size);
	vec_each (line, &lines)
		puts(line->text);
	putchar('\n');
	top->quit |= !flush_standard_output(&top->failure) || standard_output_is_unread();
}

static void draw(struct top *top)
{
	struct page_size size = { .functions = top->outputs->options->report.limit };
	screen_size(&size.height, &size.width);
	size.height--;
	scoped(page_lines_deinit) page_lines lines = top_page_lines(&top->page, &top->choices, size);
	const char *state = top->ended ? "[ended] " : top->paused ? "[paused] " : "";
	scoped_free char *footer =
		top->message
			? text_format("%s%s", state, top->message)
			: text_format("%sq quit  s sort  c clock  t thread  %s  p pause  r reset  w save",
				      state, top->choices.opened ? "Esc back" : "Enter open");
	screen_draw(&lines, footer);
}

static void set_sampling(struct top *top, bool on)
{
	struct error err;
	if (!on) {
		sampler_stop(top->capture->sampler);
	} else if (!top->ended && !sampler_start(top->capture->sampler, &err)) {
		top->message = text_copy(err.text);
		top->ended = true;
	}
}

/* Off the screen, so that the files' names stay on the terminal afterwards. */
static void save(struct top *top)
{
	screen_leave();
	gather(top, false);
	const char *stem = top->outputs->stem;
	bool saved = outputs_write(top->outputs, &top->figures.all);
	scoped_free char *text = !saved ? text_copy("Not all was saved; the cause shows after you quit")
				 : stem ? text_format("Saved as %s.*", stem)
					: text_copy("Saved");
	free(top->message);
	top->message = text_clean(text, strlen(text));
}

static void reset(struct top *top)
{
	capture_collect(top->capture, &top->figures.fresh);
	top_figures_deinit(&top->figures);
	top_figures_init(&top->figures);
	gather(top, false);
	top->refresh_due_ns = clock_now() + FIRST_REFRESH_NS;
}

/* False for a key that does not move about the page. */
static bool navigate(struct top *top, int key)
{
	enum { PAGE_ROWS = 15 };
	struct top_choices *choices = &top->choices;
	int rows = key == SCREEN_UP          ? -1
		   : key == SCREEN_DOWN      ? 1
		   : key == SCREEN_PAGE_UP   ? -PAGE_ROWS
		   : key == SCREEN_PAGE_DOWN ? PAGE_ROWS
					     : 0;
	if (!choices->opened && (rows || key == SCREEN_OPEN))
		top_page_move(&top->page, choices, rows);
	if (key == SCREEN_OPEN || key == SCREEN_BACK)
		choices->opened = key == SCREEN_OPEN && !choices->opened && choices->function.name;
	return rows || key == SCREEN_OPEN || key == SCREEN_BACK;
}

static void obey(struct top *top, int key)
{
	struct top_choices *choices = &top->choices;
	free(top->message);
	top->message = NULL;
	if (navigate(top, key))
		return;
	switch (key) {
	case 'q':
		top->quit = true;
		return;
	case 'w':
		save(top);
		return;
	case 'p':
	case ' ':
		top->paused = !top->paused;
		set_sampling(top, !top->paused);
		top->refresh_due_ns = clock_now() + FIRST_REFRESH_NS;
		return;
	case 's':
		choices->order = choices->order == ORDER_SELF ? ORDER_CUMULATIVE : ORDER_SELF;
		break;
	case 'c':
		top_choose_clock(choices, &top->page.view);
		break;
	case 't':
	case 'T':
		top_choose_thread(choices, &top->figures.all, key == 'T');
		break;
	case 'r':
		reset(top);
		break;
	default:
		return;
	}
	if (!choices->opened)
		top_choose_function(choices, NULL);
	rebuild(top);
}

static bool is_done(const struct top *top)
{
	return poll(&(struct pollfd){ sampler_done_fd(top->capture->sampler), POLLIN, 0 }, 1, 0) > 0;
}

/* If the target ends the capture, its last figures stay on a screen until the user has read them. */
static void end(struct top *top, bool on_screen)
{
	struct sampler *sampler = top->capture->sampler;
	sampler_stop(sampler);
	top->ended = true;
	top->quit |= !on_screen || !(sampler_target_exited(sampler) || *sampler_notice(sampler));
	if (!top->quit)
		gather(top, true);
}

static void refresh_figures(struct top *top)
{
	gather(top, true);
	if (!top->choices.interactive)
		print(top);
	top->refresh_due_ns = intervals_next(&top->intervals);
}

static void suspend(struct top *top)
{
	set_sampling(top, false);
	screen_leave();
	events_suspend();
	set_sampling(top, !top->paused);
}

/* In the background it samples on, and leaves the terminal alone. */
static void watch(struct top *top)
{
	bool interactive = top->choices.interactive;
	top->refresh_due_ns = interactive ? clock_now() + FIRST_REFRESH_NS : intervals_next(&top->intervals);
	while (!top->quit) {
		bool on_screen = interactive && screen_take(), sampling = !top->paused && !top->ended;
		int64_t due_ns = sampling ? MIN(top->refresh_due_ns, clock_now() + GARBAGE_CHECK_NS) : NEVER;
		if (on_screen)
			draw(top);
		else if (interactive)
			due_ns = MIN(due_ns, clock_now() + FOREGROUND_POLL_NS);
		enum wake wake =
			capture_wait_for(top->capture, sampling, on_screen ? STDIN_FILENO : -1, due_ns);
		top->quit = wake == WAKE_END;
		if (wake == WAKE_WRITE_NOW)
			save(top);
		if (wake == WAKE_SUSPEND)
			suspend(top);
		if (sampling && is_done(top))
			end(top, on_screen);
		else if (sampling && clock_now() >= top->refresh_due_ns)
			refresh_figures(top);
		else if (sampling)
			capture_collect_garbage(top->capture, &top->figures.fresh);
		for (int key; on_screen && !top->quit && wake == WAKE_READABLE &&
			      (key = screen_read_key()) != SCREEN_NO_KEY;
		     draw(top))
			obey(top, key);
	}
}

/* Only a user who quit has seen the last figures. */
static bool conclude(struct top *top)
{
	bool seen = top->choices.interactive && terminal_is_ours(STDIN_FILENO) &&
		    (!top->ended || sampler_target_exited(top->capture->sampler));
	screen_close();
	if (top->choices.interactive)
		vec_each (note, &top->figures.all.notes)
			log_message("%s", profile_text(&top->figures.all, *note));
	capture_stop(top->capture, &top->figures.all);
	if (!seen || top->outputs->named.count)
		gather(top, true);
	top->choices.interactive = top->choices.opened = false;
	top_choose_function(&top->choices, NULL);
	if (!seen)
		print(top);
	return !top->outputs->named.count || outputs_write(top->outputs, &top->figures.all);
}

static void top_deinit(struct top *top)
{
	top_page_deinit(&top->page);
	top_figures_deinit(&top->figures);
	top_choices_deinit(&top->choices);
	free(top->message);
}

static int run(struct options *options)
{
	struct error err;
	if (options->output.base)
		log_usage_error(
			"top shows no differences; save a profile, and compare it with pidprof report "
			"--base");
	scoped_outputs outputs;
	outputs_init(&outputs, &options->output);
	outputs.quiet = true;
	outputs.keep = (size_t)options->timing.keep;
	scoped(top_deinit) struct top top = { .outputs = &outputs,
					      .choices = { .view = options->output.view } };
	top.choices.order = options->output.order_given ? options->output.report.order : ORDER_SELF;
	top_figures_init(&top.figures);
	if (!outputs_check(&outputs, &top.figures.all, false, &err))
		return log_failure(&err);
	scoped_capture capture;
	if (!capture_open(&capture, options, NULL, &err))
		return log_failure(&err);
	top.capture = &capture;
	capture.counter.cumulative = true;
	outputs_default_to_files(&outputs, capture.target.name, capture.target.pid);
	capture.target.is_silent = top.choices.interactive = screen_is_possible();
	if (isatty(STDOUT_FILENO) && top.choices.view.names == NAMES_BY_OUTPUT)
		top.choices.view.names = NAMES_SHORT;
	if (!options->timing.every_ns)
		options->timing.every_ns = SECOND;
	top.intervals = intervals_start(&options->timing);
	gather(&top, false);
	if (!sampler_start(capture.sampler, &err))
		return log_failure(&err);
	watch(&top);
	bool written = conclude(&top);
	if (*top.failure.text && !outputs.named.count)
		outputs_recover(&outputs, &top.figures.all);
	return *top.failure.text ? log_failure(&top.failure) : written ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command top_command = {
	.name = "top",
	.arguments = "PID...\n--name REGEX | --cgroup PATH",
	.help = "Show a process's hottest functions and its threads' activity, live."
		"\vKeys: s sorts by self or cumulative, c switches what is counted, t and T choose a thread, "
		"arrows and Enter show a function's callers and callees, "
		"p pauses, r resets, w saves the profile, q quits. With no terminal, prints a snapshot each "
		"second; --every sets that.\n\n"
		"Examples:\n"
		"  pidprof top 1234                          watch\n"
		"  pidprof top --by wall 1234                watch what it waits for\n"
		"  pidprof top --every 5s -d 1m 1234 > log   twelve snapshots",
	.groups = (const struct argp_child[]){ { .argp = &target_argp },
					       { .argp = &timing_argp },
					       { .argp = &sampling_argp },
					       { .argp = &kernel_argp },
					       { .argp = &output_argp },
					       { .argp = &view_argp },
					       { 0 } },
	.own_help =
		(const struct own_help[]){
			{ "by", "The value to rank and draw by: cpu (the default), wall, gil or samples" },
			{ "format", COMMON_FORMATS " or csv" },
			{ "policy", NULL },
			{ "component", NULL },
			{ "base", NULL },
			{ "sort", "self (the default) or cumulative" },
			{ "every", "Time between refreshes (default 1s)" },
			{ 0 } },
	.run = run,
};
