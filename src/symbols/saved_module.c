#include "symbols/saved_module.h"

#include "base/file.h"
#include "base/text.h"
#include "space/sections.h"
#include "symbols/debug_file.h"

#include <dirent.h>
#include <fcntl.h>

enum { MAX_PAGE_BYTES = 64 << 10 };

/* The file's build id, to be freed; "" if it has none. */
static char *load(struct module *module, const char *path)
{
	lazy_copy_prepare();
	fd_release(&module->fd);
	module->fd = file_open_regular(AT_FDCWD, path);
	struct image *image = &module->image;
	memset(image->first_page, 0, sizeof image->first_page);
	bool loaded = module->fd >= 0 && fstat(module->fd, &module->file) == 0 &&
		      pread(module->fd, image->first_page, sizeof image->first_page, 0) > 0 &&
		      image_parse(image, image_read_file, &module->fd);
	return loaded ? module_build_id(module) : text_copy("");
}

struct known_file {
	char *path;
	int worth; /* 2 with DWARF, 1 with only symbols */
};

/* A stripped program has the same build id as its debug file. */
static bool add_file(struct debug_places *places, const char *path)
{
	scoped(saved_module_close) struct module module = { .fd = -1 };
	scoped_free char *id = load(&module, path);
	if (!*id)
		return false;
	struct known_file *known = table_put(&places->files, id, strlen(id), NULL);
	scoped(elf_file_close) struct elf_file file = elf_file_open(module_open_file(&module));
	GElf_Shdr header;
	int worth = elf_section_named(file.elf, ".debug_info", &header)
			    ? 2
			    : !!elf_section_named(file.elf, ".symtab", &header);
	if (!known->path || worth > known->worth) {
		free(known->path);
		*known = (struct known_file){ text_copy(path), worth };
	}
	return true;
}

bool debug_places_add(struct debug_places *places, const char *path, struct error *err)
{
	places->files.value_size = sizeof(struct known_file);
	DIR *directory = opendir(path);
	if (!directory && (errno != ENOTDIR || access(path, R_OK)))
		return fail(err, "cannot open %s: %s; check its name and permissions", path, strerror(errno));
	if (!directory)
		return add_file(places, path) ||
		       fail(err,
			    "%s is no ELF file with a build id; give a debug file or an unstripped program",
			    path);
	vec_push(&places->directories, path);
	for (const struct dirent *entry; (entry = readdir(directory));) {
		scoped_free char *file = text_format("%s/%s", path, entry->d_name);
		add_file(places, file);
	}
	closedir(directory);
	return true;
}

void debug_places_deinit(struct debug_places *places)
{
	for (uint32_t id = 0; id < table_count(&places->files); id++)
		free(((struct known_file *)table_value(&places->files, id))->path);
	table_deinit(&places->files);
	vec_deinit(&places->directories);
}

static bool try_path(struct module *module, const char *path, const char *build_id)
{
	scoped_free char *found = load(module, path);
	return text_equal(found, build_id);
}

/* As gdb lays them out, and as debuginfod's cache does. */
static bool try_directory(struct module *module, const char *directory, const char *id)
{
	scoped_free char *in_tree = text_format("%s/.build-id/%.2s/%s.debug", directory, id, id + 2);
	scoped_free char *in_cache = text_format("%s/%s/debuginfo", directory, id);
	return try_path(module, in_tree, id) || try_path(module, in_cache, id);
}

bool saved_module_open(struct module *module, const struct debug_places *places, const char *path,
		       const char *build_id)
{
	*module = (struct module){
		.kind = MODULE_FILE, .fd = -1, .path = text_copy(path), .root = root_open_path("/")
	};
	size_t length = strlen(build_id);
	/* The id comes from a file, and becomes part of a path. */
	if (length < 4 || strspn(build_id, "0123456789abcdef") != length)
		return false;
	vec_each (directory, &places->directories)
		if (try_directory(module, *directory, build_id))
			return true;
	uint32_t known = table_find(&places->files, build_id, length);
	return (known != NO_ID &&
		try_path(module, ((const struct known_file *)table_value(&places->files, known))->path,
			 build_id)) ||
	       (*path == '/' && try_path(module, path, build_id)) ||
	       try_directory(module, DEBUG_DIRECTORY, build_id);
}

void saved_module_close(struct module *module)
{
	fd_release(&module->fd);
	image_deinit(&module->image);
	root_release(module->root);
	free(module->path);
}

/* A debug file keeps its segments' addresses and sizes, but not their offsets in the module's file. */
bool saved_module_bias(const struct module *module, uint64_t start, uint64_t end, uint64_t *bias)
{
	bool found = false;
	for (uint64_t page = MIN_PAGE_BYTES; page <= MAX_PAGE_BYTES && start % page == 0; page *= 4) {
		vec_each (segment, &module->image.segments) {
			uint64_t first = segment->p_vaddr / page * page;
			if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
			    round_up(segment->p_vaddr + segment->p_memsz, page) - first != end - start)
				continue;
			if (found && *bias != start - first)
				return false;
			*bias = start - first;
			found = true;
		}
	}
	return found;
}
