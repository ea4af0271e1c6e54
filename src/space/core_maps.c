#include "space/core_maps.h"

#include "base/table.h"
#include "base/text.h"

enum { CODE_MAPPING_LIMIT = 4 * CORE_IMAGE_LIMIT };

static struct core_mapping mapping_of_segment(const struct core_segment *segment, bool from_kernel)
{
	struct core_mapping made = { { segment->start, segment->end, .permissions = "---?", .path = "" },
				     segment->dumped,
				     .image = NO_IMAGE };
	char *permissions = made.mapping.permissions;
	/* gcore calls everything readable, even a guard page. */
	if (segment->flags & PF_R)
		permissions[0] = from_kernel || segment->flags & (PF_W | PF_X) ? 'r' : '?';
	if (segment->flags & PF_W)
		permissions[1] = 'w';
	if (segment->flags & PF_X)
		permissions[2] = 'x';
	return made;
}

static void join(struct core_maps *maps, const struct core_file *file, const struct core_process *process)
{
	size_t segments = 0, files = 0;
	while (segments < file->memory.count || files < process->files.count) {
		const struct core_segment *segment =
			segments < file->memory.count ? &file->memory.items[segments] : NULL;
		const struct core_mapped_file *mapped =
			files < process->files.count ? &process->files.items[files] : NULL;
		struct core_mapping next = { .mapping.permissions = "????", .image = NO_IMAGE };
		if (segment && (!mapped || segment->start <= mapped->start)) {
			next = mapping_of_segment(segment, process->from_kernel);
			segments++;
		}
		if (mapped && (!segment || mapped->start <= segment->start)) {
			next.mapping.start = mapped->start;
			next.mapping.end = MAX(next.mapping.end, mapped->end);
			next.mapping.offset = mapped->offset;
			next.mapping.path = mapped->path;
			files++;
		}
		if (!maps->mappings.count || vec_last(&maps->mappings).mapping.end <= next.mapping.start)
			vec_push(&maps->mappings, next);
	}
}

/* The segment of the image that the loader would have put just there, or NULL. */
static const Elf64_Phdr *segment_loaded_at(const struct core_image *loaded, const struct mapping *mapping)
{
	uint64_t address = mapping->start - loaded->start + loaded->image.base;
	const Elf64_Phdr *found = NULL;
	vec_each (segment, &loaded->image.segments)
		if (segment->p_type == PT_LOAD &&
		    address - segment->p_vaddr == mapping->offset - segment->p_offset &&
		    address < segment->p_vaddr + segment->p_filesz &&
		    segment->p_vaddr < address + (mapping->end - mapping->start) && !found)
			found = segment;
	return found;
}

struct dumped_image {
	const struct core_maps *maps;
	const struct core_file *file;
	const struct core_mapping *header;
};

static bool read_dumped(const void *source, uint64_t offset, void *to, size_t size)
{
	enum { NEIGHBOUR_LIMIT = 64 };
	const struct dumped_image *dumped = source;
	const struct core_mapping *header = dumped->header;
	for (const struct core_mapping *each = header;
	     each <= &vec_last(&dumped->maps->mappings) && each - header < NEIGHBOUR_LIMIT; each++) {
		uint64_t into = offset - each->mapping.offset;
		if (into < each->dumped && size <= each->dumped - into &&
		    text_equal(each->mapping.path, header->mapping.path))
			return core_file_read_memory(dumped->file, each->mapping.start + into, to, size) ==
			       size;
	}
	return false;
}

static int add_image(struct core_maps *maps, const struct core_file *file, const struct core_mapping *header)
{
	struct core_image loaded = { .path = header->mapping.path, .start = header->mapping.start };
	bool is_elf = core_file_read_memory(file, loaded.start, loaded.image.first_page, MIN_PAGE_BYTES) ==
			      MIN_PAGE_BYTES &&
		      image_parse(&loaded.image, read_dumped, &(struct dumped_image){ maps, file, header });
	if (is_elf && maps->images.count < CORE_IMAGE_LIMIT) {
		vec_push(&maps->images, loaded);
		return (int)maps->images.count - 1;
	}
	maps->over_limit |= is_elf;
	image_deinit(&loaded.image);
	return NO_IMAGE;
}

/* All of an image's code may have been copied to anonymous memory; see placement.h. */
static void notice_moved_code(struct core_maps *maps, const struct mapping *anonymous)
{
	struct core_image *last = maps->images.count ? &vec_last(&maps->images) : NULL;
	if (last && mapping_executable(anonymous) &&
	    image_code_segment(&last->image, last->start - last->image.base, anonymous))
		last->has_code = true;
}

static void find_images(struct core_maps *maps, const struct core_file *file)
{
	scoped_table latest = TABLE_OF(int); /* a path -> the image that was last loaded from it */
	size_t code_mappings = 0;
	vec_each (each, &maps->mappings) {
		struct mapping *mapping = &each->mapping;
		if (!*mapping->path) {
			notice_moved_code(maps, mapping);
			continue;
		}
		bool added;
		int *image = table_put(&latest, mapping->path, strlen(mapping->path), &added);
		if (added)
			*image = NO_IMAGE;
		mapping->inode = 1 + table_find(&latest, mapping->path, strlen(mapping->path));
		if (!mapping->offset &&
		    (*image == NO_IMAGE || !segment_loaded_at(&maps->images.items[*image], mapping)))
			*image = add_image(maps, file, each);
		const Elf64_Phdr *segment =
			*image == NO_IMAGE ? NULL : segment_loaded_at(&maps->images.items[*image], mapping);
		if (!segment)
			continue;
		bool is_code = mapping->permissions[2] == '?' ? segment->p_flags & PF_X
							      : mapping_executable(mapping);
		if (is_code && ++code_mappings > CODE_MAPPING_LIMIT) {
			maps->over_limit = true;
			continue;
		}
		each->image = *image;
		each->is_constant = !(segment->p_flags & PF_W) && mapping->permissions[1] != 'w';
		maps->images.items[*image].has_code |= is_code;
		if (is_code)
			mapping->permissions[2] = 'x';
	}
}

static void name_mapping(struct core_maps *maps, uint64_t address, const char *name)
{
	struct core_mapping *found = address ? vec_find_range(&maps->mappings, address) : NULL;
	if (found && !*found->mapping.path)
		found->mapping.path = name;
}

void core_maps_init(struct core_maps *maps, const struct core_file *file, const struct core_process *process)
{
	*maps = (struct core_maps){ 0 };
	join(maps, file, process);
	find_images(maps, file);
	name_mapping(maps, core_process_auxv(process, AT_SYSINFO_EHDR), "[vdso]");
	name_mapping(maps, core_process_auxv(process, AT_RANDOM), "[stack]");
	/* Only that page lies in the kernel's half of the addresses. */
	if (maps->mappings.count && vec_last(&maps->mappings).mapping.start > INT64_MAX)
		name_mapping(maps, vec_last(&maps->mappings).mapping.start, "[vsyscall]");
}

void core_maps_deinit(struct core_maps *maps)
{
	vec_each (loaded, &maps->images)
		image_deinit(&loaded->image);
	vec_deinit(&maps->images);
	vec_deinit(&maps->mappings);
}
