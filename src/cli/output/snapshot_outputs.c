#include "cli/output/snapshot_outputs.h"

#include "base/new_file.h"
#include "base/text.h"
#include "cli/log.h"
#include "cli/output/outputs.h"
#include "cli/output/standard_output.h"

#include <sys/stat.h>

enum { KEY_THREAD = LONG_ONLY, KEY_LOCALS };

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct options *options = state->input;
	struct error err;
	if (key == 'o')
		vec_push(&options->output.names, argument);
	else if (key == 'f' && (strcasecmp(argument, "json") == 0 || strcasecmp(argument, "text") == 0))
		options->output.format = argument;
	else if (key == 'f')
		log_usage_error("'%s' is no format of dump; give text or json", argument);
	else if (key == KEY_LOCALS)
		options->dump.locals = true;
	else if (key != KEY_THREAD)
		return ARGP_ERR_UNKNOWN;
	else if (!pattern_add(&options->output.view.filter.thread, argument, PATTERN_OPTION, &err))
		log_usage_error("%s", err.text);
	return 0;
}

const struct argp snapshot_argp = {
	.options =
		(const struct argp_option[]){
			{ .doc = "Output:", .group = GROUP_OUTPUT },
			{ .name = "output",
			  .key = 'o',
			  .arg = "FILE",
			  .doc = "Write FILE, as JSON if its name ends in .json; - is standard output. "
				 "Repeatable" },
			{ .name = "format", .key = 'f', .arg = "NAME", .doc = "text (the default) or json" },
			{ .name = "thread",
			  .key = KEY_THREAD,
			  .arg = "REGEX",
			  .doc = "Show only the threads and tasks with such a name, or the thread with this "
				 "id" },
			{ .name = "locals",
			  .key = KEY_LOCALS,
			  .doc = "Show Python's arguments and local variables, which may be secrets" },
			{ 0 },
		},
	.parser = parse,
};

static bool hide_other_threads(const struct pattern *pattern, struct snapshot *snapshot, struct error *err)
{
	bool any = false;
	vec_each (process, &snapshot->processes) {
		vec_each (thread, &process->threads) {
			bool matches = pattern_lists(pattern, quantity_text(thread->tid, UNIT_COUNT).text);
			if (!matches && !pattern_match(pattern, thread->name, &matches, err))
				return false;
			thread->hidden = !matches;
			any |= matches;
		}
		vec_each (task, &process->tasks) {
			bool matches = false;
			if (*task->name && !pattern_match(pattern, task->name, &matches, err))
				return false;
			task->hidden |= !matches;
			any |= matches;
		}
	}
	if (!any)
		log_message("no thread matches '%s'; case matters", pattern->text);
	return true;
}

/* They may be secrets. */
static bool has_values(const struct snapshot *snapshot)
{
	vec_each (process, &snapshot->processes) {
		vec_each (thread, &process->threads)
			if (thread->stack.locals.count)
				return true;
		vec_each (task, &process->tasks)
			if (task->stack.locals.count)
				return true;
	}
	return false;
}

static bool write_one(const char *path, const char *format, const struct snapshot *snapshot,
		      struct error *err)
{
	size_t length = strlen(path), ending = strlen(".json");
	bool named_json = length >= ending && strcasecmp(path + length - ending, ".json") == 0;
	void (*write)(const struct snapshot *, FILE *) =
		(format ? strcasecmp(format, "json") == 0 : named_json) ? write_snapshot_json
									: write_thread_stacks;
	if (text_equal(path, "-")) {
		write(snapshot, stdout);
		return flush_standard_output(err);
	}
	struct new_file file;
	if (!new_file_open(&file, path, NEW_FILE_NAMED_BY_USER, err))
		return false;
	if (file.temporary && has_values(snapshot))
		fchmod(fileno(file.stream), S_IRUSR | S_IWUSR);
	write(snapshot, file.stream);
	if (!new_file_commit(&file, err))
		return false;
	log_message("wrote %s", path);
	return true;
}

bool snapshot_outputs_write(const struct output_options *options, struct snapshot *snapshot)
{
	struct error err;
	const struct pattern *pattern = &options->view.filter.thread;
	if (pattern->text && !hide_other_threads(pattern, snapshot, &err))
		return log_error(&err);
	bool written = true, printed = false;
	vec_each (name, &options->names) {
		written &= write_one(*name, options->format, snapshot, &err) || log_error(&err);
		printed |= text_equal(*name, "-");
	}
	/* The hang may be over by the next try, so a snapshot that could not be saved is printed. */
	if (!options->names.count || (!written && !printed))
		written &= write_one("-", options->format, snapshot, &err) || log_error(&err);
	return written;
}
