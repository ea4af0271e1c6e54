#include "array_space.h"
#include "arch/x86_64/x86_64.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>

struct array {
	struct array_mapping mapping;
	int fd;
	uint64_t inode;
};

struct arrays {
	struct space_backend backend;
	VEC(struct array) all;
};

static struct arrays *arrays_of(struct space_backend *backend)
{
	return (struct arrays *)backend;
}

static const struct array *array_at(struct space_backend *backend, uint64_t address)
{
	vec_each (array, &arrays_of(backend)->all)
		if (address - array->mapping.start < array->mapping.size)
			return array;
	return NULL;
}

static size_t gather(struct space_backend *self, const struct iovec *ranges, size_t count, void *to)
{
	size_t total = 0;
	for (const struct iovec *range = ranges; range < ranges + count; range++) {
		for (size_t done = 0, size; done < range->iov_len; done += size, total += size) {
			uint64_t address = (uintptr_t)range->iov_base + done;
			const struct array *array = array_at(self, address);
			if (!array)
				return total;
			size_t offset = address - array->mapping.start;
			size = MIN(range->iov_len - done, array->mapping.size - offset);
			memcpy((char *)to + total, (const char *)array->mapping.bytes + offset, size);
		}
	}
	return total;
}

static bool read_maps(struct space_backend *self, struct maps *maps)
{
	*maps = (struct maps){ 0 };
	vec_each (array, &arrays_of(self)->all) {
		struct mapping mapping = { .start = array->mapping.start,
					   .end = array->mapping.start + array->mapping.size,
					   .inode = array->inode,
					   .path = array->inode ? ARRAY_PATH : "" };
		memcpy(mapping.permissions, array->mapping.kind == ARRAY_DATA ? "rw-p" : "r-xp",
		       sizeof mapping.permissions);
		vec_push(&maps->mappings, mapping);
	}
	return true;
}

static bool list_committed(struct space_backend *self, struct span range, span_vec *parts)
{
	vec_each (array, &arrays_of(self)->all) {
		struct span part = { MAX(range.start, array->mapping.start),
				     MIN(range.end, array->mapping.start + array->mapping.size) };
		if (part.start < part.end)
			vec_push(parts, part);
	}
	return true;
}

static struct root *open_root(struct space_backend *self)
{
	(void)self;
	struct root *root = allocate(1, sizeof *root);
	root->fd = -1;
	return root_share(root);
}

static int open_mapped_file(struct space_backend *self, struct span mapping, bool is_program)
{
	(void)is_program;
	const struct array *array = array_at(self, mapping.start);
	return array && array->mapping.kind == ARRAY_FILE ? fcntl(array->fd, F_DUPFD_CLOEXEC, 0) : -1;
}

static bool is_program(struct space_backend *self, const char *path)
{
	(void)self, (void)path;
	return false;
}

static bool still_maps(struct space_backend *self, struct span mapping, const char *path)
{
	(void)path;
	return array_at(self, mapping.start);
}

static bool read_owner(struct space_backend *self, struct code_owner *owner)
{
	(void)self;
	*owner = (struct code_owner){ .uid = geteuid() };
	return true;
}

static void destroy(struct space_backend *self)
{
	vec_each (array, &arrays_of(self)->all)
		fd_release(&array->fd);
	vec_deinit(&arrays_of(self)->all);
	free(self);
}

static struct array array_of(struct array_mapping mapping)
{
	if (mapping.kind != ARRAY_FILE && mapping.kind != ARRAY_LOST_FILE)
		return (struct array){ mapping, -1, 0 };
	int fd = memfd_create("array", MFD_CLOEXEC);
	struct stat file;
	if (write(fd, mapping.bytes, mapping.size) != (ssize_t)mapping.size || fstat(fd, &file))
		abort();
	return (struct array){ mapping, fd, file.st_ino };
}

struct space space_of_arrays(const struct array_mapping *mappings, size_t count, struct modules *modules)
{
	struct arrays *arrays = allocate(1, sizeof *arrays);
	arrays->backend = (struct space_backend){
		&x86_64_arch,     MIN_PAGE_BYTES, gather,     read_maps,  list_committed, open_root,
		open_mapped_file, is_program,     still_maps, read_owner, destroy,        .is_core = false,
	};
	for (size_t i = 0; i < count; i++)
		vec_push(&arrays->all, array_of(mappings[i]));
	struct space space = space_of_backend(&arrays->backend, modules);
	space_refresh_modules(&space);
	return space;
}
