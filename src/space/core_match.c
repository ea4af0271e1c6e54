#include "space/core_match.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>

enum { COMPARED_LIMIT_BYTES = 256 << 10 };

/* From the worst to the best. */
enum match { MATCH_MISSING, MATCH_DIFFERENT, MATCH_UNSURE, MATCH_SAME };

static const char deleted_mark[] = " (deleted)";

/* A separate debug file has the build id too, and so has a file that patchelf has rearranged. */
static bool has_same_segments(int fd, const struct image *image)
{
	scoped(image_deinit) struct image found = { 0 };
	return pread(fd, found.first_page, sizeof found.first_page, 0) > 0 &&
	       image_parse(&found, image_read_file, &fd) && found.segments.count == image->segments.count &&
	       memcmp(found.segments.items, image->segments.items,
		      found.segments.count * sizeof *found.segments.items) == 0;
}

/* The kernel keeps one page of the first mapping, and gcore all of it. */
static bool has_same_start(const struct core *core, const struct core_image *loaded, int fd)
{
	const struct core_mapping *first = vec_find_range(&core->maps.mappings, loaded->start);
	uint64_t size = first && first->is_constant ? MIN(first->dumped, COMPARED_LIMIT_BYTES) : 0;
	for (uint64_t at = 0; at < size; at += MIN_PAGE_BYTES) {
		uint8_t in_core[MIN_PAGE_BYTES], in_file[MIN_PAGE_BYTES] = { 0 };
		size_t got = core_file_read_memory(&core->file, loaded->start + at, in_core, sizeof in_core);
		if (pread(fd, in_file, got, (off_t)at) < 0 || memcmp(in_core, in_file, got) != 0)
			return false;
	}
	return true;
}

static bool is_later(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static enum match compare(const struct core *core, const struct core_image *loaded, int fd)
{
	struct stat file;
	if (fd < 0 || fstat(fd, &file))
		return MATCH_MISSING;
	/* The size comes first: files in /proc have none, and reading some of them has effects. */
	if ((size_t)file.st_size < sizeof(Elf64_Ehdr) || !image_is_in_file(fd, &loaded->image) ||
	    !has_same_segments(fd, &loaded->image))
		return MATCH_DIFFERENT;
	if (image_has_build_id(&loaded->image))
		return MATCH_SAME;
	if (!has_same_start(core, loaded, fd))
		return MATCH_DIFFERENT;
	/* A small edit leaves the start as it was, so any sign of a new file counts against it. */
	return text_ends(loaded->path, deleted_mark) || is_later(file.st_mtim, core->file.status.st_mtim)
		       ? MATCH_UNSURE
		       : MATCH_SAME;
}

static void note_mismatch(struct core *core, const struct image *image, const char *path, enum match match)
{
	static const char *const reasons[] = {
		[MATCH_MISSING] = "is missing or cannot be read",
		[MATCH_DIFFERENT] = "is not the file that the process ran",
		[MATCH_UNSURE] = "has no build id and is newer than the process's",
	};
	scoped_free char *id = text_hex(image_signature(image), MIN(image->signature_size, BUILD_ID_LIMIT));
	bool has_id = image_has_build_id(image);
	core_add_note(core,
		      "%s %s, so names and callers may be missing; give --root a directory with the "
		      "original%s%s",
		      path, reasons[match], has_id ? ", whose build id is " : "", has_id ? id : "");
}

int core_match_image(struct core *core, const struct core_image *loaded, int root)
{
	scoped_free char *path = text_copy(loaded->path);
	if (text_ends(path, deleted_mark))
		path[strlen(path) - strlen(deleted_mark)] = 0;
	/* With a build id this host's file is as good as any. */
	const int roots[] = { root, AT_FDCWD };
	enum match best = MATCH_MISSING;
	for (size_t i = 0; i < (image_has_build_id(&loaded->image) ? COUNT_OF(roots) : 1); i++) {
		scoped_fd fd = file_open_regular(roots[i], path);
		enum match match = compare(core, loaded, fd);
		if (match == MATCH_SAME)
			return fd_take(&fd);
		best = MAX(best, match);
	}
	note_mismatch(core, &loaded->image, path, best);
	return -1;
}
