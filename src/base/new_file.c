#include "base/new_file.h"

#include "base/file.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

static bool cannot_write(const char *name, struct error *err)
{
	const char *remedy = errno == ENOENT                      ? "create its directory first"
			     : errno == ENOSPC || errno == EDQUOT ? "free some space or write elsewhere"
			     : errno == EISDIR                    ? "name a file, or use --output-dir"
								  : "write elsewhere";
	return fail(err, "cannot write %s: %s; %s", name, strerror(errno), remedy);
}

static bool is_written_in_place(const char *name)
{
	struct stat status;
	return stat(name, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static mode_t default_mode(void)
{
	mode_t mask = umask(0);
	umask(mask);
	return 0666 & ~mask;
}

static FILE *open_draft(struct new_file *file)
{
	struct stat old;
	bool exists = stat(file->name, &old) == 0;
	if (exists && S_ISDIR(old.st_mode)) {
		errno = EISDIR;
		return NULL;
	}
	if (exists ? access(file->name, W_OK) != 0 : errno != ENOENT)
		return NULL;
	file->destination = exists ? realpath(file->name, NULL) : text_copy(file->name);
	if (!file->destination)
		return NULL;
	scoped_free char *copy = text_copy(file->destination);
	scoped_free char *draft = text_format("%s/.pidprof-XXXXXX", dirname(copy));
	int fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return NULL;
	file->draft = text_copy(draft);
	fchmod(fd, exists ? old.st_mode & 0777 : default_mode());
	return fdopen(fd, "w");
}

bool new_file_open(struct new_file *file, const char *name, struct error *err)
{
	*file = (struct new_file){ .name = name };
	file->stream = is_written_in_place(name) ? fopen(name, "we") : open_draft(file);
	if (file->stream)
		return true;
	cannot_write(name, err);
	new_file_abandon(file);
	return false;
}

bool new_file_check(const char *name, struct error *err)
{
	if (is_written_in_place(name))
		return access(name, W_OK) == 0 || cannot_write(name, err);
	struct new_file file;
	if (!new_file_open(&file, name, err))
		return false;
	bool has_room =
		(fputc('\n', file.stream) != EOF && fflush(file.stream) == 0) || cannot_write(name, err);
	new_file_abandon(&file);
	return has_room;
}

bool new_file_commit(struct new_file *file, struct error *err)
{
	bool written = fflush(file->stream) == 0 && !ferror(file->stream);
	if (written && file->draft)
		written = fsync(fileno(file->stream)) == 0 && rename(file->draft, file->destination) == 0;
	if (written) {
		free(file->draft);
		file->draft = NULL;
	} else {
		cannot_write(file->name, err);
	}
	new_file_abandon(file);
	return written;
}

void new_file_abandon(struct new_file *file)
{
	if (file->stream)
		fclose(file->stream);
	if (file->draft)
		unlink(file->draft);
	free(file->draft);
	free(file->destination);
	*file = (struct new_file){ 0 };
}

bool directory_create(const char *path, struct error *err)
{
	scoped_free char *partial = text_format("%s/", path);
	for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
		*slash = 0;
		if (mkdir(partial, 0777) && errno != EEXIST)
			return fail(err, "cannot create %s: %s; choose another directory", partial,
				    strerror(errno));
		*slash = '/';
	}
	return true;
}
