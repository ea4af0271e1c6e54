/* The commands. Each has a file of its own. */
#pragma once

#include "cli/options/help.h"
#include "cli/options/options.h"

struct command {
	const char *name;
	const char *arguments, *help; /* as argp takes them */
	const struct argp_child *groups;
	const struct own_help *own_help;
	bool starts_programs; /* takes -- COMMAND */
	int (*run)(struct options *options);
};

extern const struct command record_command, report_command, dump_command, top_command, objects_command,
	heap_command, maps_command;

/* All of main. */
int cli_run(int argc, char **argv);
