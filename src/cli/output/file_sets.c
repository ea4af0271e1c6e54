#include "cli/output/file_sets.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/new_file.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

void output_vec_deinit(output_vec *outputs)
{
	vec_each (output, outputs)
		free(output->path);
	vec_deinit(outputs);
}

static char *stamped(const struct output *pattern, const char *stamp)
{
	int stem = (int)(strlen(pattern->path) - format_ending_length(pattern->format, pattern->path));
	return text_format("%.*s.%s%s", stem, pattern->path, stamp, pattern->path + stem);
}

/* --keep frees early numbers, but a later set must not take one: names tell the order. */
static int64_t last_number(const struct output *pattern, const char *time)
{
	scoped_free char *stamp = text_format("%s_", time);
	scoped_free char *path = stamped(pattern, stamp);
	const char *name = path_base(path);
	size_t prefix = strlen(name) - format_ending_length(pattern->format, pattern->path);
	scoped_free char *folder = text_format("%.*s.", (int)(name - path), path);
	DIR *listing = opendir(folder);
	if (!listing)
		return 0;
	int64_t last = 0;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		long number = strncmp(entry->d_name, name, prefix) == 0
				      ? strtol(entry->d_name + prefix, NULL, 10)
				      : 0;
		last = number < INT32_MAX ? MAX(last, number) : last;
	}
	closedir(listing);
	return last;
}

output_vec file_set_name(const output_vec *patterns, int64_t time_ns)
{
	time_t seconds = time_ns / SECOND;
	char time[32];
	strftime(time, sizeof time, "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &(struct tm){ 0 }));
	int64_t last = 0;
	vec_each (pattern, patterns) {
		int64_t number = pattern->path ? last_number(pattern, time) : 0;
		last = MAX(last, number);
	}
	for (int64_t attempt = last + 1;; attempt++) {
		scoped_free char *stamp =
			attempt == 1 ? text_copy(time) : text_format("%s_%" PRId64, time, attempt);
		output_vec set = { 0 };
		bool taken = false;
		vec_each (pattern, patterns) {
			struct output output = { pattern->path ? stamped(pattern, stamp) : NULL,
						 pattern->format };
			taken |= output.path && lstat(output.path, &(struct stat){ 0 }) == 0;
			vec_push(&set, output);
		}
		if (!taken)
			return set;
		output_vec_deinit(&set);
	}
}

int file_set_lock(const char *directory)
{
	enum { ATTEMPTS = 300 };
	scoped_path_end end;
	if (!path_walk(&end, directory ? directory : ".", PATH_DIRECTORY))
		return -1;
	int fd = openat(end.directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (int i = 0; i < ATTEMPTS && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK; i++)
		usleep(10000);
	return fd;
}

void file_sets_add(file_sets *sets, output_vec *set, size_t keep)
{
	vec_push(sets, *set);
	*set = (output_vec){ 0 };
	if (sets->count <= keep)
		return;
	vec_each (output, &sets->items[0])
		if (output->path)
			file_delete(output->path);
	output_vec_deinit(&sets->items[0]);
	memmove(sets->items, sets->items + 1, --sets->count * sizeof *sets->items);
}

void file_sets_deinit(file_sets *sets)
{
	vec_each (set, sets)
		output_vec_deinit(set);
	vec_deinit(sets);
}
