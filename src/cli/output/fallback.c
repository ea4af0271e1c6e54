#include "cli/output/fallback.h"

#include "base/new_file.h"
#include "base/text.h"
#include "cli/log.h"
#include "formats/format.h"

#include <errno.h>
#include <sys/statvfs.h>

/* A series may fail for days, and the target may need these directories too; /dev/shm is memory. */
enum { DEFAULT_KEEP = 100, TOTAL_LIMIT_BYTES = 256 << 20 };

static bool encode(const struct profile *profile, char **bytes, size_t *size, struct error *err)
{
	FILE *stream = open_memstream(bytes, size);
	if (!stream)
		return fail(err, "%s", strerror(errno));
	bool encoded = write_pprof(&(struct report){ .to_save = profile }, stream, err) &&
		       (!ferror(stream) || fail(err, "out of memory"));
	return (fclose(stream) == 0 || fail(err, "%s", strerror(errno))) && encoded;
}

/* Never takes more than half of what is free. A file system with no limit reports no blocks. */
static bool has_room(const char *directory, size_t size)
{
	struct statvfs system;
	return statvfs(directory, &system) == 0 &&
	       (!system.f_blocks || system.f_bavail * system.f_frsize / 2 >= size);
}

/* The file's path, to be freed, or NULL. */
static char *save_in(const char *directory, const char *bytes, size_t size)
{
	if (!directory || !*directory || !has_room(directory, size))
		return NULL;
	char stamp[32];
	time_t now = time(NULL);
	strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){ 0 }));
	scoped_free char *start =
		text_format("%s%spidprof.%s.", directory, text_ends(directory, "/") ? "" : "/", stamp);
	scoped_free char *path = file_name_unguessable(start, ".pb.gz");
	struct new_file file;
	struct error ignored;
	if (!new_file_open(&file, path, NEW_FILE_PRIVATE, &ignored))
		return NULL;
	fwrite(bytes, 1, size, file.stream);
	return new_file_commit(&file, &ignored) ? text_copy(path) : NULL;
}

static void delete_oldest(fallback_files *files, size_t keep)
{
	size_t total = 0;
	vec_each (file, files)
		total += file->bytes;
	while (files->count > (keep ? keep : DEFAULT_KEEP) ||
	       (files->count > 1 && total > TOTAL_LIMIT_BYTES)) {
		struct fallback_file oldest = files->items[0];
		if (!keep || files->count <= keep)
			log_message("deleted %s, so as not to fill its directory", oldest.path);
		file_delete(oldest.path);
		free(oldest.path);
		total -= oldest.bytes;
		memmove(files->items, files->items + 1, --files->count * sizeof *files->items);
	}
}

bool fallback_save(fallback_files *files, const struct profile *profile, size_t keep)
{
	const char *const directories[] = { getenv("TMPDIR"), "/var/tmp", "/tmp", "/dev/shm" };
	scoped_free char *bytes = NULL;
	size_t size = 0;
	struct error err;
	if (!encode(profile, &bytes, &size, &err)) {
		error_prefix(&err, "cannot save the profile elsewhere");
		return log_error(&err);
	}
	for (size_t i = 0; i < COUNT_OF(directories); i++) {
		char *path = save_in(directories[i], bytes, size);
		if (!path)
			continue;
		log_message("saved the whole profile as %s instead; pidprof report makes any format from it",
			    path);
		vec_push(files, (struct fallback_file){ path, size });
		delete_oldest(files, keep);
		return true;
	}
	log_message("cannot save the profile in /var/tmp, /tmp or /dev/shm either; set TMPDIR to a directory "
		    "with "
		    "room");
	return false;
}

void fallback_files_deinit(fallback_files *files)
{
	vec_each (file, files)
		free(file->path);
	vec_deinit(files);
}
