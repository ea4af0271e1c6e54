/* pidprof objects: what fills a process, what is growing, who holds it, and what is lost. */
#include "census/native/census.h"
#include "census/python/census.h"
#include "cli/capture.h"
#include "cli/commands.h"
#include "cli/commands/memory_command.h"
#include "cli/log.h"

enum {
	KEY_RETAINERS = LONG_ONLY,
	KEY_RETAINED,
	KEY_UNREACHABLE,
	KEY_NATIVE,
	KEY_NO_PAUSE,
	KEY_DESPITE_TIMEOUTS,
	KEY_MEMORY_LIMIT
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct options *options = state->input;
	struct census_options *objects = &options->objects;
	struct error err;
	int64_t limit;
	switch (key) {
	case KEY_RETAINERS:
		objects->retainers = argument;
		break;
	case KEY_RETAINED:
		objects->retained = true;
		break;
	case KEY_UNREACHABLE:
		objects->unreachable = objects->native = true;
		break;
	case KEY_NATIVE:
		objects->native = true;
		break;
	case KEY_NO_PAUSE:
		objects->no_pause = true;
		break;
	case KEY_DESPITE_TIMEOUTS:
		objects->despite_timeouts = true;
		break;
	case KEY_MEMORY_LIMIT:
		if (!size_parse(argument, 16 << 20, INT64_C(1) << 42, &limit, &err))
			log_usage_error("%s", err.text);
		objects->memory_limit = (uint64_t)limit;
		break;
	case ARGP_KEY_END:
		if (objects->unreachable && objects->no_pause && !options->target.core)
			log_usage_error("--unreachable needs one instant of the process; leave out "
					"--no-pause, or try --retained");
		objects->use_debuginfod = options->target.debuginfod;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp objects_argp = {
	.options =
		(const struct argp_option[]){
			{ .doc = "Census:", .group = GROUP_COMMAND },
			{ .name = "retained", .key = KEY_RETAINED, .doc = "Show who holds how much" },
			{ .name = "retainers",
			  .key = KEY_RETAINERS,
			  .arg = "TYPE",
			  .doc = "Show the reference paths that keep this type's objects alive" },
			{ .name = "unreachable",
			  .key = KEY_UNREACHABLE,
			  .doc = "Show only malloc's blocks that nothing points to. Holds the target for a "
				 "copy" },
			{ .name = "despite-timeouts",
			  .key = KEY_DESPITE_TIMEOUTS,
			  .doc = "With --unreachable, hold the target even if that begins a long timeout "
				 "afresh" },
			{ .name = "native",
			  .key = KEY_NATIVE,
			  .doc = "In a Python process, count malloc's blocks instead of objects" },
			{ .name = "no-pause", .key = KEY_NO_PAUSE, .doc = "Stop no thread" },
			{ .name = "memory-limit",
			  .key = KEY_MEMORY_LIMIT,
			  .arg = "SIZE",
			  .doc = "Use at most this much for a copy, and again for bookkeeping (default 256M, "
				 "or for a "
				 "graph of the heap what the machine can spare)" },
			{ 0 },
		},
	.parser = parse,
};

struct objects_command {
	struct memory_command command;
	struct memory_account account;
	bool target_runs_python;
};

static void begin(struct memory_command *command)
{
	*(struct objects_command *)command = (struct objects_command){ .command = *command };
}

static enum memory_result add_subject(struct memory_command *command, const struct memory_subject *subject,
				      struct profile *profile, struct error *err)
{
	struct objects_command *objects = (struct objects_command *)command;
	const struct options *options = command->options;
	struct census_job job = {
		&options->objects, subject->space,    subject->process,        subject->core,
		profile,           subject->labels,   memory_command_progress, memory_command_check_process,
		log_message,       .context = command
	};
	bool runs_python = false;
	struct memory_account before = objects->account;
	uint32_t samples_before = profile_sample_count(profile);
	enum census_result result = options->objects.native
					    ? CENSUS_NOT_APPLICABLE
					    : python_census(&job, &objects->account, &runs_python, err);
	objects->target_runs_python |= subject->is_selected && runs_python;
	/* The shells and tools that a Python service runs would only clutter its census. */
	if (result == CENSUS_NOT_APPLICABLE && !runs_python &&
	    (subject->is_selected || !objects->target_runs_python))
		result = native_census(&job, &objects->account, err);
	if (result == CENSUS_DONE)
		return MEMORY_DONE;
	objects->account = before;
	/* One of several must not spoil the census of the rest, unless a part of it has been counted. */
	bool can_be_left_out = subject->is_selected && choice_is_several(&options->target.choice) &&
			       !command->interrupted && profile_sample_count(profile) == samples_before;
	return result == CENSUS_FAILED && !can_be_left_out ? MEMORY_FAILED : MEMORY_NOT_APPLICABLE;
}

static bool finish(struct memory_command *command, struct profile *profile, struct error *err)
{
	struct objects_command *objects = (struct objects_command *)command;
	const struct census_options *options = &command->options->objects;
	memory_account_note(&objects->account, profile);
	bool is_partial = heap_totals_sum(&objects->account.heaps, PART_UNREAD) > 0;
	if (profile_sample_count(profile))
		return true;
	if (options->unreachable) {
		if (options->retainers)
			profile_add_note(profile, "no lost block has the type '%s'", options->retainers);
		else if (is_partial)
			profile_add_note(profile, "no lost block was found in the rest");
		else
			profile_add_note(profile, "no block is lost: something points to each");
		/* This mapping marks a census. A merge or a file drops mappings that no sample uses, except
		 * the program's. */
		profile->program = profile_add_mapping(
			profile,
			(struct profile_mapping){ .path = profile_add_text(profile, MAPPING_TYPES) });
		return true;
	}
	return options->retainers
		       ? fail(err, "no object has the type '%s'; name one as pidprof objects lists it",
			      options->retainers)
		       : fail(err, "no object was found; the process may still be starting");
}

static int run(struct options *options)
{
	if (!options->objects.no_pause && !options->target.core)
		warn_of_old_kernel();
	struct objects_command objects = { .command = { .needs_space = true,
							.add_columns = profile_add_census_columns,
							.begin = begin,
							.add_subject = add_subject,
							.finish = finish } };
	return memory_command_run(&objects.command, options);
}

const struct command objects_command = {
	.name = "objects",
	.arguments = "PID...\n--name REGEX | --cgroup PATH\n--core FILE",
	.help = "Count what is in a process's memory by type: Python's objects, or else malloc's blocks by "
		"C++ class "
		"or by size. Nothing runs in it or is written to it."
		"\vExamples:\n"
		"  pidprof objects 1234                     types by bytes\n"
		"  pidprof objects --every 60s 1234         what is growing\n"
		"  pidprof objects --retained 1234          who holds how much\n"
		"  pidprof objects --retainers Order 1234   who holds the Order objects\n"
		"  pidprof objects --unreachable 1234       leaks in C and C++\n"
		"  pidprof objects -o before.pb.gz 1234     save, for report --base",
	.groups = (const struct argp_child[]){ { .argp = &target_argp },
					       { .argp = &core_argp },
					       { .argp = &root_argp },
					       { .argp = &timing_argp },
					       { .argp = &objects_argp },
					       { .argp = &output_argp },
					       { .argp = &push_argp },
					       { .argp = &view_argp },
					       { 0 } },
	.own_help =
		(const struct own_help[]){
			MEMORY_COMMAND_HELP,
			{ "by", "The value to rank and draw by: bytes (the default) or count" },
			{ 0 } },
	.run = run,
};
