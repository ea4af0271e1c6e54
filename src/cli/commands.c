#include "cli/commands.h"

#include "base/file.h"
#include "base/rlimits.h"
#include "base/text.h"
#include "cli/log.h"
#include "cli/options/abbreviations.h"
#include "config.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>

const char *argp_program_version = PACKAGE_STRING;

static const struct command *const commands[] = { &record_command, &report_command,  &dump_command,
						  &top_command,    &objects_command, &heap_command,
						  &maps_command };

static const struct command *chosen;

static error_t parse_command(int key, char *argument, struct argp_state *state)
{
	(void)argument;
	if (key == 'h')
		argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
	for (int i = 0; key == ARGP_KEY_INIT && chosen->groups[i].argp; i++)
		state->child_inputs[i] = state->input;
	return ARGP_ERR_UNKNOWN;
}

/* Returns how many arguments are pidprof's own. */
static int split_off_program(int argc, char **argv, struct options *options)
{
	for (int i = 1; chosen->starts_programs && i < argc; i++) {
		if (text_equal(argv[i], "--")) {
			options->target.command = i + 1 < argc ? argv + i + 1 : NULL;
			return i;
		}
	}
	return argc;
}

/* Blocked, not ignored, so that programs started later do not inherit it. */
static void make_write_failures_errors(void)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

/* Otherwise a file of the target's could get the number of a closed stream, and messages with it. */
static void reserve_standard_streams(void)
{
	int fd;
	while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		continue;
	fd_release(&fd);
}

int cli_run(int argc, char **argv)
{
	reserve_standard_streams();
	setlocale(LC_CTYPE, "C.UTF-8");
	make_write_failures_errors();
	/* "pidprof help dump" stands for "pidprof dump --help". */
	if (argc > 1 && text_equal(argv[1], "help")) {
		memmove(argv + 1, argv + 2, (size_t)(argc - 2) * sizeof *argv);
		argv[argc - 1] = (char *)"--help";
	}
	chosen = &record_command;
	char name[32] = "pidprof";
	for (size_t i = 0; argc > 1 && i < COUNT_OF(commands); i++) {
		if (text_equal(argv[1], commands[i]->name)) {
			chosen = commands[i];
			snprintf(name, sizeof name, "pidprof %s", chosen->name);
			argc--, argv++;
			break;
		}
	}
	argv[0] = name;
	scoped(options_deinit) struct options options;
	options_init(&options);
	scoped_arena arena = { 0 };
	struct argp argp = { .options = (const struct argp_option[]){ { .key = 'h', .flags = OPTION_HIDDEN },
								      { 0 } },
			     .parser = parse_command,
			     .args_doc = chosen->arguments,
			     .doc = chosen->help,
			     .children = help_fit(chosen->groups, chosen->own_help, &arena) };
	argc = split_off_program(argc, argv, &options);
	abbreviations_expand(chosen->name, &argp, argc, argv, &arena);
	if (argp_parse(&argp, argc, argv, 0, NULL, &options))
		return EXIT_FAILURE;
	struct error err;
	return limits_prepare(chosen != &report_command, &err) ? chosen->run(&options) : log_failure(&err);
}
