#include "base/new_file.h"

#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>

char *file_name_unguessable(const char *start, const char *end)
{
	uint64_t number;
	if (getrandom(&number, sizeof number, GRND_NONBLOCK) != sizeof number)
		number = (uint64_t)clock_now();
	return text_format("%s%016" PRIx64 "%s", start, number, end);
}

static bool cannot_write(const struct new_file *file, struct error *err)
{
	if (*file->end.refusal.text)
		return fail(err, "cannot write %s: %s", file->path, file->end.refusal.text);
	const char *remedy = errno == ENOENT                      ? "create its directory first"
			     : errno == ENOSPC || errno == EDQUOT ? "free some space or write elsewhere"
			     : errno == EISDIR                    ? "name a file, or use --output-dir"
								  : "write elsewhere";
	return fail(err, "cannot write %s: %s; %s", file->path, strerror(errno), remedy);
}

static bool locate(struct new_file *file, const char *path, enum new_file_kind kind)
{
	*file = (struct new_file){ .path = path };
	struct path_end *end = &file->end;
	if (!path_walk(end, path, kind == NEW_FILE_NAMED_BY_USER ? PATH_FILE : PATH_NAME))
		return false;
	errno = EISDIR;
	if (!end->name || end->file < 0)
		return end->name;
	return !S_ISDIR(end->status.st_mode) && faccessat(end->directory, end->name, W_OK, 0) == 0;
}

static bool is_written_in_place(const struct path_end *end)
{
	return end->file >= 0 && (!S_ISREG(end->status.st_mode) || !end->status.st_nlink);
}

static bool open_in_place(struct new_file *file)
{
	/* By now the name may lead to something else. */
	scoped_free char *checked = text_format("/proc/self/fd/%d", file->end.file);
	file->stream = fopen(checked, "we");
	return file->stream;
}

static bool open_temporary(struct new_file *file, enum new_file_kind kind)
{
	const struct path_end *end = &file->end;
	bool replaces = end->file >= 0;
	mode_t mode = replaces ? end->status.st_mode & 0777 : kind == NEW_FILE_PRIVATE ? 0600 : 0666;
	scoped_free char *name = file_name_unguessable(".pidprof-", "");
	scoped_fd fd = openat(end->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd < 0)
		return false;
	file->temporary = text_copy(name);
	/* Another user's file may make the new one more private than the umask does, but not less. */
	if (replaces && user_is_trusted(end->status.st_uid))
		fchmod(fd, mode);
	file->stream = fdopen(fd, "w");
	return file->stream && fd_take(&fd) >= 0;
}

bool new_file_open(struct new_file *file, const char *path, enum new_file_kind kind, struct error *err)
{
	if (locate(file, path, kind) &&
	    (is_written_in_place(&file->end) ? open_in_place(file) : open_temporary(file, kind)))
		return true;
	cannot_write(file, err);
	new_file_abandon(file);
	return false;
}

bool new_file_check(const char *path, enum new_file_kind kind, struct error *err)
{
	struct new_file file;
	/* Opening a FIFO would wait for its reader, and closing it would end the reader's input. */
	bool possible =
		locate(&file, path, kind) &&
		(is_written_in_place(&file.end) ||
		 (open_temporary(&file, kind) && fputc('\n', file.stream) != EOF && !fflush(file.stream)));
	if (!possible)
		cannot_write(&file, err);
	new_file_abandon(&file);
	return possible;
}

bool new_file_commit(struct new_file *file, struct error *err)
{
	const struct path_end *end = &file->end;
	bool written = fflush(file->stream) == 0 && !ferror(file->stream);
	if (written && file->temporary)
		written = fsync(fileno(file->stream)) == 0 &&
			  renameat(end->directory, file->temporary, end->directory, end->name) == 0;
	if (written) {
		free(file->temporary);
		file->temporary = NULL;
	} else {
		cannot_write(file, err);
	}
	new_file_abandon(file);
	return written;
}

void new_file_abandon(struct new_file *file)
{
	if (file->stream)
		fclose(file->stream);
	if (file->temporary)
		unlinkat(file->end.directory, file->temporary, 0);
	free(file->temporary);
	path_end_deinit(&file->end);
	file->stream = NULL;
	file->temporary = NULL;
}

void file_delete(const char *path)
{
	scoped_path_end end;
	if (path_walk(&end, path, PATH_NAME) && end.name)
		unlinkat(end.directory, end.name, 0);
}

bool directory_create(const char *path, struct error *err)
{
	scoped_path_end end;
	if (path_walk(&end, path, PATH_NEW_DIRECTORY))
		return true;
	return *end.refusal.text
		       ? fail(err, "cannot write in %s: %s", path, end.refusal.text)
		       : fail(err, "cannot create %s: %s; choose another directory", path, strerror(errno));
}
