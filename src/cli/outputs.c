#include "cli/outputs.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/new_file.h"
#include "base/program.h"
#include "base/text.h"
#include "cli/say.h"
#include "profile/columns.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

static const char *const default_formats[] = { "stats", "dot" };

static char *place(const struct output_options *options, const char *name)
{
	const char *directory = options->directory;
	if (!directory || name[0] == '/')
		return text_copy(name);
	return text_format("%s%s%s", directory, text_ends(directory, "/") ? "" : "/", name);
}

/* --format settles a lone output; among several, only those whose names say nothing. */
static void add_named(struct outputs *outputs, const char *name, const struct format *asked)
{
	const struct output_options *options = outputs->options;
	struct output output = { 0 };
	struct error err;
	bool to_stream = text_equal(name, "-");
	if (!*name)
		say_misuse("an output's name is empty; name a file, or - for standard output");
	if (!format_by_file(to_stream ? ".stats" : name, &output.format, &err) && !asked)
		say_misuse("%s", err.text);
	if (asked && (to_stream || !output.format || options->names.count == 1))
		output.format = asked;
	if (to_stream && output.format->binary && isatty(STDOUT_FILENO))
		say_misuse("%s is a binary format and standard output is a terminal; name a file with -o",
			   output.format->name);
	output.path = to_stream ? NULL : place(options, name);
	vec_push(&outputs->named, output);
}

void outputs_init(struct outputs *outputs, const struct output_options *options, const struct profile *shape)
{
	*outputs = (struct outputs){ .options = options };
	const struct format *asked = NULL;
	struct error err;
	int column;
	if ((options->format && !format_by_name(options->format, &asked, &err)) ||
	    (shape && options->view.by && !column_choose(shape, options->view.by, &column, &err)))
		say_misuse("%s", err.text);
	vec_each (name, &options->names)
		add_named(outputs, *name, asked);
	if (asked && !options->names.count)
		add_named(outputs, "-", asked);
}

void outputs_deinit(struct outputs *outputs)
{
	vec_each (output, &outputs->named)
		free(output->path);
	vec_deinit(&outputs->named);
	free(outputs->prefix);
}

void outputs_default_to_files(struct outputs *outputs, const char *name, pid_t pid)
{
	if (outputs->named.count)
		return;
	/* The target chooses its name: keep it from making a path, an option or a hidden file. */
	scoped_free char *stem = text_format("%s.%d", *name ? name : "process", pid);
	for (char *c = stem; *c; c++)
		if (!isalnum((unsigned char)*c) && (c == stem || !strchr(".-+", *c)))
			*c = '_';
	outputs->prefix = place(outputs->options, stem);
}

bool outputs_check(const struct outputs *outputs, bool has_default_files, struct error *err)
{
	const struct output_options *options = outputs->options;
	if (options->directory && !directory_create(options->directory, err))
		return false;
	vec_each (output, &outputs->named) {
		if (output->path && !new_file_check(output->path, err))
			return false;
		if (output->format->program && !program_on_path(output->format->program))
			return fail(err,
				    "%s needs Graphviz's dot, which is not on PATH; install graphviz, or "
				    "write a .dot file",
				    output->format->name);
	}
	scoped_free char *example = place(options, "NAME.PID.TIME.stats");
	return outputs->named.count || !has_default_files || new_file_check(example, err);
}

/* A reader that has seen enough, as head does, is no failure. */
bool flush_standard_output(struct error *err)
{
	bool written = (fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE;
	clearerr(stdout);
	return written ||
	       fail(err, "cannot write to standard output: %s; name a file with -o", strerror(errno));
}

static bool write_one(const struct output *output, const struct report *report, struct error *err)
{
	if (!output->path)
		return output->format->write(report, stdout, err) && flush_standard_output(err);
	struct new_file file;
	if (!new_file_open(&file, output->path, err))
		return false;
	if (output->format->write(report, file.stream, err))
		return new_file_commit(&file, err);
	new_file_abandon(&file);
	error_prefix(err, output->path);
	return false;
}

/* Two pidprofs that end in the same second would otherwise choose the same names. */
static int lock_directory(const char *directory)
{
	enum { ATTEMPTS = 300 };
	int fd = open(directory ? directory : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (int i = 0; i < ATTEMPTS && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK; i++)
		usleep(10000);
	return fd;
}

static void name_default_files(struct outputs *set, const char *prefix, int64_t start_ns)
{
	time_t start = start_ns / SECOND;
	char stamp[32];
	strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&start, &(struct tm){ 0 }));
	bool taken = true;
	for (int attempt = 1; taken; attempt++) {
		outputs_deinit(set);
		taken = false;
		scoped_free char *suffix = attempt == 1 ? text_copy("") : text_format("_%d", attempt);
		for (size_t i = 0; i < COUNT_OF(default_formats); i++) {
			struct output output;
			if (!format_by_name(default_formats[i], &output.format, &(struct error){ 0 }))
				continue;
			output.path =
				text_format("%s.%s%s%s", prefix, stamp, suffix, output.format->endings[0]);
			taken |= lstat(output.path, &(struct stat){ 0 }) == 0;
			vec_push(&set->named, output);
		}
	}
}

bool outputs_write(struct outputs *outputs, const struct profile *profile)
{
	struct error err;
	scoped_view view;
	if (!view_init(&view, profile, &outputs->options->view, &err))
		return !say_failure(&err);
	struct report report = { &view, &outputs->options->report };
	scoped_outputs defaults = { 0 };
	scoped_fd lock = outputs->prefix ? lock_directory(outputs->options->directory) : -1;
	if (outputs->prefix)
		name_default_files(&defaults, outputs->prefix, profile->facts.start_ns);

	/* Files first: a pipe may block, or be gone. */
	const struct outputs *set = outputs->prefix ? &defaults : outputs;
	bool all = true;
	scoped_vec VEC(const char *) written = { 0 };
	for (int to_stream = 0; to_stream < 2; to_stream++) {
		vec_each (output, &set->named) {
			if (to_stream != !output->path)
				continue;
			if (!write_one(output, &report, &err))
				all = !say_failure(&err);
			else if (output->path)
				vec_push(&written, output->path);
		}
		fd_release(&lock);
	}
	if (!outputs->named.count) {
		write_stats_summary(&report, stdout);
		all &= flush_standard_output(&err) || !say_failure(&err);
	} else if (view.idle) {
		say("the target used under 1%% of a core, so the results go by wall time");
	}
	vec_each (path, &written)
		say("wrote %s", *path);
	return all;
}
