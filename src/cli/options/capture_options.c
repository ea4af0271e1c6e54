/* Options that say what to capture, and for how long. */
#include "base/clock.h"
#include "base/program.h"
#include "base/text.h"
#include "cli/log.h"
#include "cli/options/options.h"

enum {
	KEY_DEBUGINFOD = LONG_ONLY,
	KEY_STOP_ALL,
	KEY_EVERY,
	KEY_KEEP,
	KEY_ENGINE,
	KEY_KERNEL,
	KEY_TASKS,
	KEY_NAME,
	KEY_CGROUP
};

static void add_pid(struct target_options *target, const char *text)
{
	int pid;
	if (text_ends(text, ".pb.gz"))
		log_usage_error("'%s' is not a PID; read a saved profile with pidprof report", text);
	if (!integer_parse(text, "", 1, INT32_MAX, &pid))
		log_usage_error(
			"'%s' is neither a PID nor a command; give a PID or --name REGEX, start a program "
			"with pidprof record -- COMMAND, or see pidprof --help",
			text);
	vec_push(&target->choice.pids, pid);
}

/* As pgrep prints them, with or without -d, in one word. */
static void add_pids(struct target_options *target, const char *text)
{
	const char *separators = ", \t\r\n";
	scoped_free char *list = text_copy(text);
	if (!text[strspn(text, separators)] || text[strspn(text, "0123456789, \t\r\n")]) {
		add_pid(target, text);
		return;
	}
	for (char *rest = list, *word; (word = strsep(&rest, separators));)
		if (*word)
			add_pid(target, word);
}

static error_t parse_target(int key, char *argument, struct argp_state *state)
{
	struct target_options *target = &((struct options *)state->input)->target;
	bool is_chosen = target->choice.pids.count || choice_follows(&target->choice);
	struct error err;
	switch (key) {
	case 'p':
	case ARGP_KEY_ARG:
		add_pids(target, argument);
		break;
	case KEY_NAME:
		if (!*argument)
			log_usage_error("--name is empty; give a pattern, or . for every process");
		if (!pattern_add(&target->choice.name, argument, PATTERN_OPTION, &err))
			log_usage_error("%s", err.text);
		break;
	case KEY_CGROUP:
		if (!*argument)
			log_usage_error("--cgroup is empty; give a path, or the name of a unit");
		vec_push(&target->choice.cgroups, argument);
		break;
	case 's':
		target->subprocesses = true;
		break;
	case KEY_DEBUGINFOD:
		if (!program_on_path("debuginfod-find"))
			log_usage_error(
				"--debuginfod needs the debuginfod-find program; install the debuginfod "
				"package");
		if (!getenv("DEBUGINFOD_URLS"))
			log_usage_error("--debuginfod needs a server; name one in DEBUGINFOD_URLS");
		target->debuginfod = true;
		break;
	case ARGP_KEY_END:
		if (is_chosen && target->command)
			log_usage_error("both %s and a command were given; give one or the other",
					target->choice.pids.count ? "a PID" : "processes to look for");
		if (!is_chosen && !target->command && !target->core)
			log_usage_error("no PID was given; see %s --help", state->name);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp target_argp = {
	.options =
		(const struct argp_option[]){
			{ .doc = "Target:", .group = GROUP_TARGET },
			{ .name = "pid", .key = 'p', .arg = "PID", .doc = "The same as a PID argument" },
			{ .name = "name",
			  .key = KEY_NAME,
			  .arg = "REGEX",
			  .doc = "The processes whose name or command line matches; a capture follows new "
				 "ones" },
			{ .name = "cgroup",
			  .key = KEY_CGROUP,
			  .arg = "PATH",
			  .doc = "The processes in this control group, container or systemd unit; with "
				 "--name, those that also match" },
			{ .name = "subprocesses",
			  .key = 's',
			  .doc = "Include descendants, present and future" },
			{ .name = "debuginfod",
			  .key = KEY_DEBUGINFOD,
			  .doc = "Fetch missing debug files from the servers in DEBUGINFOD_URLS" },
			{ 0 },
		},
	.parser = parse_target,
};

static error_t parse_timing(int key, char *argument, struct argp_state *state)
{
	struct timing_options *timing = &((struct options *)state->input)->timing;
	struct error err;
	switch (key) {
	case 'd':
	case KEY_EVERY:
		if (!duration_parse(argument, key == 'd' ? &timing->duration_ns : &timing->every_ns, &err))
			log_usage_error("%s", err.text);
		if (timing->every_ns && timing->every_ns < 100 * MILLISECOND)
			log_usage_error("an interval of %s is too short; give --every at least 100ms",
					argument);
		break;
	case KEY_KEEP:
		if (!integer_parse(argument, "", 1, INT32_MAX, &timing->keep))
			log_usage_error("'%s' is not a number of sets; give --keep a whole number from 1",
					argument);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp timing_argp = {
	.options =
		(const struct argp_option[]){
			{ .doc = "Capture:", .group = GROUP_CAPTURE },
			{ .name = "duration",
			  .key = 'd',
			  .arg = "TIME",
			  .doc = "Such as 10, 1.5, 500ms, 2m or 1h (default: until Ctrl-C or the target's "
				 "exit)" },
			{ .name = "every",
			  .key = KEY_EVERY,
			  .arg = "TIME",
			  .doc = "Give results for each interval, and keep going. SIGUSR1 gives what there "
				 "is so far" },
			{ .name = "keep",
			  .key = KEY_KEEP,
			  .arg = "N",
			  .doc = "Leave only the latest N sets of files that this run writes" },
			{ 0 },
		},
	.parser = parse_timing,
};

static enum engine engine_named(const char *name)
{
	static const char *const names[] = {
		[ENGINE_PTRACE] = "ptrace", [ENGINE_PERF] = "perf", [ENGINE_AUTO] = "auto"
	};
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcasecmp(name, names[i]) == 0)
			return (enum engine)i;
	log_usage_error("'%s' is no engine; give auto, ptrace or perf", name);
}

static error_t parse_sampling(int key, char *argument, struct argp_state *state)
{
	enum { RATE_LIMIT_HZ = 10000 };
	struct sampling_options *sampling = &((struct options *)state->input)->sampling;
	if (key == KEY_STOP_ALL)
		sampling->stop_all = true;
	else if (key == KEY_TASKS)
		sampling->tasks = true;
	else if (key == KEY_ENGINE)
		sampling->engine = engine_named(argument);
	else if (key == KEY_KERNEL)
		sampling->kernel_frames = true;
	else if (key != 'r')
		return ARGP_ERR_UNKNOWN;
	else if (!integer_parse(argument, "Hz", 1, RATE_LIMIT_HZ, &sampling->rate_hz))
		log_usage_error("'%s' is not a rate; give a whole number of ticks a second, from 1 to %d",
				argument, RATE_LIMIT_HZ);
	return 0;
}

const struct argp sampling_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "rate",
			  .key = 'r',
			  .arg = "HZ",
			  .doc = "Ticks a second, 1 to 10000 (default 100)",
			  .group = GROUP_CAPTURE },
			{ .name = "engine",
			  .key = KEY_ENGINE,
			  .arg = "NAME",
			  .doc = "How running threads are sampled: ptrace, perf (stops only Python), or auto "
				 "(the default): ptrace, unless stops would mislead or do harm" },
			{ .name = "tasks",
			  .key = KEY_TASKS,
			  .doc = "Also sample suspended asyncio tasks, greenlets and goroutines; see them "
				 "with --by wall",
			  .group = GROUP_CAPTURE },
			{ .name = "stop-all",
			  .key = KEY_STOP_ALL,
			  .doc = "Hold all threads at once, so that each tick shows one instant" },
			{ 0 },
		},
	.parser = parse_sampling,
};

const struct argp kernel_argp = {
	.options =
		(const struct argp_option[]){
			{ .name = "kernel",
			  .key = KEY_KERNEL,
			  .doc = "Add kernel frames, named function_[k]. Needs root",
			  .group = GROUP_CAPTURE },
			{ 0 },
		},
	.parser = parse_sampling,
};
