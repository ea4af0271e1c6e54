/* pidprof top: the hottest functions, live. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/capture.h"
#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/say.h"
#include "cli/screen.h"
#include "profile/columns.h"
#include "profile/merge.h"

#include <poll.h>
#include <unistd.h>

#define FIRST_REFRESH_NS (300 * MILLISECOND)
#define KEYS "q quit  s sort  c clock  t thread  Enter calls  p pause  r reset  w save"

enum { PLAIN_HEIGHT = 25, PLAIN_WIDTH = 120 };

struct top {
	struct capture *capture;
	struct outputs *outputs;
	struct profile all, recent;
	struct top_choices choices;
	struct top_page page;
	int64_t refresh_due_ns;
	bool paused, ended, quit;
	char *message;        /* until the next key */
	struct error failure; /* said once the screen is gone; or "" */
};

static void rebuild(struct top *top)
{
	top_page_deinit(&top->page);
	top->all.command = profile_add_text(&top->all, top->capture->command_line);
	top->quit |= !top_page_init(&top->page, &top->all, &top->recent, &top->choices, &top->failure);
}

static void collect(struct top *top)
{
	time_profile_reset(&top->recent);
	capture_collect(top->capture, &top->recent);
	top->all.command = profile_add_text(&top->all, top->capture->command_line);
	top->quit |= !profile_merge(&top->all, &top->recent, &top->failure);
	rebuild(top);
}

static void print(struct top *top)
{
	int limit = top->outputs->options->report.limit;
	scoped(page_lines_deinit) page_lines lines = top_page_lines(
		&top->page, &top->choices, limit ? limit * 5 / 4 + 5 : PLAIN_HEIGHT, PLAIN_WIDTH);
	vec_each (line, &lines)
		puts(line->text);
	if (puts("") >= 0 && !fflush(stdout))
		return;
	top->quit = true;
	struct error err;
	if (!flush_standard_output(&err))
		top->failure = err;
}

static void draw(struct top *top)
{
	int height, width;
	screen_size(&height, &width);
	scoped(page_lines_deinit) page_lines lines =
		top_page_lines(&top->page, &top->choices, height - 1, width);
	const char *state = top->ended ? "[ended] " : top->paused ? "[paused] " : "";
	scoped_free char *footer = text_format("%s%s", state,
					       top->message          ? top->message
					       : top->choices.opened ? "Esc back  " KEYS
								     : KEYS);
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
	const char *stem = top->outputs->stem;
	bool saved = outputs_write(top->outputs, &top->all);
	scoped_free char *text = !saved ? text_copy("Not all was saved; the cause shows after you quit")
				 : stem ? text_format("Saved as %s.*", stem)
					: text_copy("Saved");
	free(top->message);
	top->message = text_clean(text, strlen(text));
}

static void next_clock(struct top *top)
{
	const char *now = column_word(&top->all, top->page.view.by);
	top->choices.view.by = text_equal(now, COLUMN_CPU)                                     ? COLUMN_WALL
			       : text_equal(now, COLUMN_WALL) && profile_has_python(&top->all) ? COLUMN_GIL
											       : COLUMN_CPU;
}

static void open_calls(struct top *top, bool open)
{
	struct top_choices *choices = &top->choices;
	free(choices->opened);
	choices->opened = open ? top_page_key(&top->page, (size_t)choices->selected) : NULL;
}

static void obey(struct top *top, int key)
{
	enum { PAGE_ROWS = 15 };
	struct top_choices *choices = &top->choices;
	free(top->message);
	top->message = NULL;
	switch (key) {
	case SCREEN_UP:
	case SCREEN_DOWN:
	case SCREEN_PAGE_UP:
	case SCREEN_PAGE_DOWN:
		choices->selected += key == SCREEN_UP        ? -1
				     : key == SCREEN_DOWN    ? 1
				     : key == SCREEN_PAGE_UP ? -PAGE_ROWS
							     : PAGE_ROWS;
		return;
	case SCREEN_OPEN:
	case SCREEN_BACK:
		open_calls(top, key == SCREEN_OPEN && !choices->opened);
		return;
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
		next_clock(top);
		break;
	case 't':
	case 'T':
		choices->view.filter.tid =
			top_page_next_thread(&top->page, choices->view.filter.tid, key == 'T');
		break;
	case 'r':
		batch_deinit((struct batch[]){ sampler_take(top->capture->sampler) });
		time_profile_reset(&top->all);
		top->refresh_due_ns = clock_now() + FIRST_REFRESH_NS;
		break;
	default:
		return;
	}
	rebuild(top);
}

static bool is_done(const struct top *top)
{
	return poll(&(struct pollfd){ sampler_done_fd(top->capture->sampler), POLLIN, 0 }, 1, 0) > 0;
}

/* On a screen the last figures stay until the user has read them. */
static void refresh_figures(struct top *top)
{
	if (is_done(top)) {
		sampler_stop(top->capture->sampler);
		top->ended = true;
		top->quit |= !top->choices.interactive || !(sampler_target_exited(top->capture->sampler) ||
							    *sampler_notice(top->capture->sampler));
	}
	collect(top);
	if (!top->choices.interactive)
		print(top);
}

static void watch(struct top *top, int64_t period_ns)
{
	bool interactive = top->choices.interactive;
	top->refresh_due_ns = clock_now() + (interactive ? FIRST_REFRESH_NS : period_ns);
	while (!top->quit) {
		if (interactive)
			draw(top);
		bool sampling = !top->paused && !top->ended;
		enum wake wake =
			events_wait(top->capture->events,
				    interactive ? STDIN_FILENO : sampler_done_fd(top->capture->sampler),
				    sampling ? top->refresh_due_ns : NEVER);
		top->quit = wake == WAKE_END;
		if (wake == WAKE_WRITE_NOW)
			save(top);
		if (wake == WAKE_SUSPEND) {
			set_sampling(top, false);
			screen_leave();
			events_suspend();
			set_sampling(top, !top->paused);
		}
		if (sampling && (clock_now() >= top->refresh_due_ns || is_done(top))) {
			refresh_figures(top);
			top->refresh_due_ns = clock_now() + period_ns;
		}
		for (int key; interactive && !top->quit && wake == WAKE_READABLE &&
			      (key = screen_read_key()) != SCREEN_NO_KEY;
		     draw(top))
			obey(top, key);
	}
}

static void top_deinit(struct top *top)
{
	top_page_deinit(&top->page);
	profile_deinit(&top->all);
	profile_deinit(&top->recent);
	free(top->choices.opened);
	free(top->message);
}

static int run(struct options *options)
{
	struct error err;
	if (options->output.base)
		say_misuse("top shows no differences; save a profile, and compare it with pidprof report "
			   "--base");
	scoped_outputs outputs;
	outputs_init(&outputs, &options->output);
	outputs.quiet = true;
	outputs.keep = (size_t)options->timing.keep;
	scoped(top_deinit) struct top top = { .outputs = &outputs,
					      .choices = { .view = options->output.view } };
	top.choices.order = options->output.order_given ? options->output.report.order : ORDER_SELF;
	time_profile_reset(&top.all);
	time_profile_reset(&top.recent);
	if (!outputs_check(&outputs, &top.all, false, &err))
		return say_failure(&err);
	scoped_capture capture;
	if (!capture_open(&capture, options, &err) || !sampler_start(capture.sampler, &err))
		return say_failure(&err);
	top.capture = &capture;
	outputs_default_to_files(&outputs, capture.name, capture.pid);
	rebuild(&top);
	/* A message would tear the screen; the profile's notes have it. */
	capture.warned = top.choices.interactive = screen_open();
	watch(&top, options->timing.every_ns ? options->timing.every_ns : SECOND);
	screen_close();
	capture_stop(&capture, &top.all);
	if (outputs.named.count)
		collect(&top);
	bool written = !outputs.named.count || outputs_write(&outputs, &top.all);
	return *top.failure.text ? say_failure(&top.failure) : written ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command top_command = {
	.name = "top",
	.arguments = "PID",
	.help = "Show a process's hottest functions and its threads' activity, live."
		"\vKeys: s sorts by self or cumulative, c switches the clock, t and T choose a thread, "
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
					       { .argp = &output_argp },
					       { .argp = &view_argp },
					       { 0 } },
	.own_help =
		(const struct own_help[]){
			{ "by", "What ranks, draws and weighs: cpu (the default), wall, gil or samples" },
			{ "policy", NULL },
			{ "component", NULL },
			{ "base", NULL },
			{ "sort", "self (the default) or cumulative" },
			{ "every", "Time between refreshes (default 1s)" },
			{ 0 } },
	.run = run,
};
