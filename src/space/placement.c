#include "space/placement.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>

enum { NEIGHBOUR_LIMIT = 64, MOVED_NEIGHBOUR_LIMIT = 8, HUGE_PAGE_BYTES = 2 << 20 };

/* An image in the target, by the mapping that holds its first page. */
struct loaded {
	struct space_backend *backend;
	const struct maps *maps;
	const struct mapping *header;
	struct image *image;
};

static bool is_same_file(const struct mapping *a, const struct mapping *b)
{
	return a->inode == b->inode && a->device == b->device;
}

static size_t count_before(const struct maps *maps, const struct mapping *mapping, size_t limit)
{
	return MIN((size_t)(mapping - maps->mappings.items), limit);
}

static const struct mapping *neighbours_end(const struct maps *maps, const struct mapping *mapping)
{
	return mapping + MIN((size_t)(&vec_last(&maps->mappings) - mapping) + 1, NEIGHBOUR_LIMIT);
}

static bool read_unmapped(const struct loaded *loaded, uint64_t offset, void *to, size_t size)
{
	struct space_backend *backend = loaded->backend;
	const struct mapping *header = loaded->header;
	scoped_fd fd = backend->open_mapped_file(backend, (struct span){ header->start, header->end },
						 backend->is_program(backend, header->path));
	if (fd < 0 && !backend->is_core) {
		struct root *root = backend->open_root(backend);
		fd = file_open_regular(root->fd, header->path);
		root_release(root);
	}
	uint8_t page[MIN_PAGE_BYTES];
	return image_read_file(&fd, 0, page, sizeof page) &&
	       memcmp(page, loaded->image->first_page, sizeof page) == 0 &&
	       image_read_file(&fd, offset, to, size);
}

/* A program's headers are always in some segment, but the dynamic linker does not ask that of a library. */
static bool read_loaded(const void *source, uint64_t offset, void *to, size_t size)
{
	const struct loaded *loaded = source;
	for (const struct mapping *each = loaded->header; each < neighbours_end(loaded->maps, loaded->header);
	     each++)
		if (is_same_file(each, loaded->header) && each->permissions[0] != '-' &&
		    offset - each->offset < each->end - each->start &&
		    size <= each->end - each->start - (offset - each->offset) &&
		    backend_read_some(loaded->backend, each->start + (offset - each->offset), to, size) ==
			    size)
			return true;
	return read_unmapped(loaded, offset, to, size);
}

static bool read_first_page(const struct loaded *loaded)
{
	return backend_read_some(loaded->backend, loaded->header->start, loaded->image->first_page,
				 MIN_PAGE_BYTES) == MIN_PAGE_BYTES;
}

static const struct mapping *header_of(const struct maps *maps, const struct mapping *code)
{
	if (!code->inode)
		return text_equal(code->path, "[vdso]") ? code : NULL;
	for (size_t back = 0; back <= count_before(maps, code, NEIGHBOUR_LIMIT); back++)
		if (is_same_file(code - back, code) && !(code - back)->offset)
			return code - back;
	return NULL;
}

static bool find_by_file(struct placement *placement, struct loaded *loaded, const struct mapping *code)
{
	loaded->header = header_of(loaded->maps, code);
	placement->file = code;
	placement->unloading = loaded->header && !read_first_page(loaded);
	return loaded->header && !placement->unloading && image_parse(loaded->image, read_loaded, loaded) &&
	       image_bias(loaded->image, code, &placement->bias);
}

/* The last mapping that is where the loader would put that part of a file. Data is moved least often. */
static const struct mapping *find_file(const struct loaded *loaded, uint64_t bias)
{
	const struct mapping *found = NULL;
	for (const struct mapping *each = loaded->header; each < neighbours_end(loaded->maps, loaded->header);
	     each++)
		vec_each (segment, &loaded->image->segments)
			if (each->inode && segment->p_type == PT_LOAD &&
			    each->start - each->offset == bias + segment->p_vaddr - segment->p_offset &&
			    each->offset < segment->p_offset + segment->p_filesz)
				found = each;
	return found;
}

/* The first page may have been moved with the code. */
static bool may_be_header(const struct mapping *mapping)
{
	return mapping->inode
		       ? !mapping->offset && (mapping->permissions[3] != 's' || mapping_executable(mapping))
		       : mapping_executable(mapping) && mapping->start % HUGE_PAGE_BYTES == 0;
}

static bool find_by_address(struct placement *placement, struct loaded *loaded, const struct mapping *code)
{
	for (size_t back = 0; back <= count_before(loaded->maps, code, MOVED_NEIGHBOUR_LIMIT); back++) {
		loaded->header = code - back;
		if (!may_be_header(loaded->header) || !read_first_page(loaded) ||
		    !image_parse(loaded->image, read_loaded, loaded))
			continue;
		placement->bias = loaded->header->start - loaded->image->base;
		placement->moved = true;
		return image_code_segment(loaded->image, placement->bias, code) &&
		       (placement->file = find_file(loaded, placement->bias));
	}
	return false;
}

/* Memory from hugetlbfs or memfd_create is shown as a deleted file, and may start with an image's header. */
static bool find_in_deleted_file(struct placement *placement, struct loaded *loaded,
				 const struct mapping *code)
{
	if (text_ends(code->path, " (deleted)") && find_by_address(placement, loaded, code) &&
	    !is_same_file(placement->file, code))
		return true;
	placement->moved = false;
	return false;
}

bool placement_find(struct placement *placement, struct space_backend *backend, const struct maps *maps,
		    const struct mapping *code)
{
	*placement = (struct placement){ 0 };
	struct loaded loaded = { backend, maps, .image = &placement->image };
	if (!find_in_deleted_file(placement, &loaded, code) && !find_by_file(placement, &loaded, code) &&
	    (placement->unloading || !find_by_address(placement, &loaded, code)))
		return false;
	const Elf64_Phdr *segment = image_code_segment(&placement->image, placement->bias, code);
	if (!segment)
		return false;
	uint64_t start = placement->bias + segment->p_vaddr, into_page = start % backend->page_bytes;
	placement->segment =
		(struct mapping){ .start = start - into_page,
				  .end = round_up(start + segment->p_filesz, backend->page_bytes),
				  .offset = segment->p_offset - into_page,
				  .device = placement->file->device,
				  .inode = placement->file->inode };
	return true;
}
