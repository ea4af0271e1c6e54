#include "space/core_space.h"

#include "base/file.h"
#include "base/text.h"
#include "space/core_match.h"

#include <fcntl.h>

struct core_space {
	struct space_backend backend;
	const struct core *core;
	struct root *root;
	int *files; /* by image; -1 where none matches */
};

static struct core_space *core_space_of(struct space_backend *backend)
{
	return (struct core_space *)backend;
}

static const struct core_mapping *mapping_at(struct space_backend *self, uint64_t address)
{
	return vec_find_range(&core_space_of(self)->core->maps.mappings, address);
}

static int file_behind(struct space_backend *self, const struct core_mapping *found)
{
	return found && found->image != NO_IMAGE ? core_space_of(self)->files[found->image] : -1;
}

static size_t read_piece(struct space_backend *self, uint64_t address, void *to, size_t size)
{
	size_t got = core_file_read_memory(&core_space_of(self)->core->file, address, to, size);
	if (got)
		return got;
	/* For variables the file has only the first values, which would pass for the last. */
	const struct core_mapping *found = mapping_at(self, address);
	int fd = file_behind(self, found);
	if (fd < 0 || !found->is_constant)
		return 0;
	ssize_t read = pread(fd, to, MIN(size, found->mapping.end - address),
			     (off_t)(found->mapping.offset + (address - found->mapping.start)));
	return (size_t)MAX(read, 0);
}

static size_t gather(struct space_backend *self, const struct iovec *ranges, size_t count, void *to)
{
	size_t total = 0;
	for (size_t i = 0; i < count; i++) {
		for (size_t done = 0, got; done < ranges[i].iov_len; done += got, total += got) {
			got = read_piece(self, (uintptr_t)ranges[i].iov_base + done, (char *)to + total,
					 ranges[i].iov_len - done);
			if (!got)
				return total;
		}
	}
	return total;
}

/* Code that cannot be told from a lost file's. Left as code, it would be taken for a JIT compiler's. */
static bool is_unknown_code(const struct core *core, const struct core_mapping *found)
{
	if (!mapping_executable(&found->mapping) || found->image != NO_IMAGE)
		return false;
	if (!*found->mapping.path)
		return !core->process.file_note;
	return found->mapping.inode &&
	       (core->maps.over_limit || found->dumped < found->mapping.end - found->mapping.start);
}

static bool read_maps(struct space_backend *self, struct maps *maps)
{
	const struct core *core = core_space_of(self)->core;
	*maps = (struct maps){ 0 };
	vec_each (each, &core->maps.mappings) {
		vec_push(&maps->mappings, each->mapping);
		if (is_unknown_code(core, each))
			vec_last(&maps->mappings).permissions[2] = '?';
	}
	return true;
}

/* A core does not say which pages were in memory, so this gives all that it has. */
static bool list_committed(struct space_backend *self, struct span range, span_vec *parts)
{
	const core_segment_vec *segments = &core_space_of(self)->core->file.memory;
	size_t before = count_at_most(segments->items, segments->count, sizeof *segments->items, range.start);
	for (size_t i = before - (before > 0); i < segments->count && segments->items[i].start < range.end;
	     i++) {
		const struct core_segment *segment = &segments->items[i];
		struct span part = { MAX(range.start, segment->start),
				     MIN(range.end, segment->start + segment->present) };
		if (part.start < part.end)
			vec_push(parts, part);
	}
	return true;
}

static struct root *open_root(struct space_backend *self)
{
	return root_share(core_space_of(self)->root);
}

static int open_mapped_file(struct space_backend *self, struct span mapping, bool is_program)
{
	(void)is_program;
	int fd = file_behind(self, mapping_at(self, mapping.start));
	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static bool still_maps(struct space_backend *self, struct span mapping, const char *path)
{
	const struct core_mapping *found = mapping_at(self, mapping.start);
	return found && text_equal(found->mapping.path, path);
}

static bool is_program(struct space_backend *self, const char *path)
{
	uint64_t entry = core_process_auxv(&core_space_of(self)->core->process, AT_ENTRY);
	return still_maps(self, (struct span){ entry, entry }, path);
}

/* Nothing ties a perf map to a process that is gone, so every one counts as older than it. */
static bool read_owner(struct space_backend *self, struct code_owner *owner)
{
	*owner = (struct code_owner){ core_space_of(self)->core->process.pid, .started = INT64_MAX };
	return true;
}

static void destroy(struct space_backend *self)
{
	struct core_space *space = core_space_of(self);
	for (size_t i = 0; i < space->core->maps.images.count; i++)
		fd_release(&space->files[i]);
	free(space->files);
	root_release(space->root);
	free(space);
}

static size_t page_bytes_of(const struct core *core)
{
	enum { PAGE_LIMIT_BYTES = 64 << 10 };
	uint64_t bytes = core_process_auxv(&core->process, AT_PAGESZ);
	return bytes > MIN_PAGE_BYTES && bytes <= PAGE_LIMIT_BYTES && powerof2(bytes) ? bytes
										      : MIN_PAGE_BYTES;
}

static void note_lost_headers(struct core *core)
{
	const char *first = NULL;
	const struct mapping *lost = NULL;
	vec_each (each, &core->maps.mappings) {
		const struct mapping *mapping = &each->mapping;
		if (first || !mapping->inode)
			continue;
		/* gcore says nothing of the code that it leaves out, but it keeps the variables that follow.
		 */
		if (is_unknown_code(core, each) ||
		    (lost && lost->inode == mapping->inode && mapping->offset && each->dumped))
			first = mapping->path;
		if (!mapping->offset)
			lost = !each->dumped && mapping->permissions[2] == '?' ? mapping : NULL;
	}
	if (!first && !core->maps.images.count && core->process.files.count)
		first = core->process.files.items[0].path;
	if (first)
		core_add_note(
			core,
			"the core file lacks the first page of some files, such as %s, so they cannot be "
			"checked and give no frames%s",
			first, core_file_is_truncated(&core->file) ? "" : "; set bit 4 of coredump_filter");
}

struct space space_of_core(struct core *core, struct root *root, struct modules *modules)
{
	struct core_space *space = allocate(1, sizeof *space);
	space->backend = (struct space_backend){
		core->file.arch, page_bytes_of(core), gather,           read_maps,
		list_committed,  open_root,           open_mapped_file, is_program,
		still_maps,      read_owner,          destroy,          .is_core = true,
	};
	space->core = core;
	space->root = root;
	space->files = allocate(core->maps.images.count, sizeof *space->files);
	for (size_t i = 0; i < core->maps.images.count; i++) {
		const struct core_image *loaded = &core->maps.images.items[i];
		space->files[i] = loaded->has_code ? core_match_image(core, loaded, root->fd) : -1;
	}
	note_lost_headers(core);
	return space_of_backend(&space->backend, modules);
}

bool space_open_core(struct space *space, struct core *core, const char *root, struct modules *modules,
		     struct error *err)
{
	struct root *directory = root_open_path(root ? root : "/");
	if (directory->fd >= 0) {
		*space = space_of_core(core, directory, modules);
		return true;
	}
	error_set(err, "cannot open %s: %s; give --root a directory", root ? root : "/", strerror(errno));
	root_release(directory);
	return false;
}
