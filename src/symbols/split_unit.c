#include "symbols/split_unit.h"

#include "base/file.h"
#include "base/text.h"
#include "space/sections.h"
#include "symbols/debug_file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>

/* A .dwo file is read whole, so that hundreds of them need no descriptors. */
enum { DWO_LIMIT_BYTES = 512 << 20 };

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static bool find_entry(struct split_unit *unit, uint64_t wanted_id)
{
	const char *shared_path;
	const void *shared_id;
	/* libdw would open that path too. */
	if (!unit->dwarf || dwelf_dwarf_gnu_debugaltlink(unit->dwarf, &shared_path, &shared_id))
		return false;
	uint8_t type, address_bytes, offset_bytes;
	uint64_t id;
	for (Dwarf_CU *each = NULL;
	     dwarf_get_units(unit->dwarf, each, &each, &unit->version, &type, &unit->die, NULL) == 0;)
		if (type == DW_UT_split_compile &&
		    dwarf_cu_info(each, NULL, NULL, NULL, NULL, &id, &address_bytes, &offset_bytes) == 0 &&
		    id == wanted_id)
			return address_bytes == sizeof(uint64_t) && offset_bytes == sizeof(uint32_t);
	return false;
}

/*
 * libdw reads no .dwo section of a file that has other DWARF, as an object of -gsplit-dwarf=single does. To
 * an old libdw a package's index is such DWARF, and a new one would apply the index's offsets a second time.
 */
static void hide_other_sections(Elf *elf)
{
	size_t names;
	if (!elf || elf_getshdrstrndx(elf, &names))
		return;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
		const char *name = elf_strptr(elf, names, header.sh_name);
		header.sh_name = 0;
		if (name && strstr(name, "debug_") && !text_ends(name, ".dwo"))
			gelf_update_shdr(section, &header);
	}
}

/* Takes over `elf`, which may be NULL. */
static struct split_unit *unit_in(Elf *elf, uint64_t id)
{
	struct split_unit *unit = allocate(1, sizeof *unit);
	unit->elf = elf;
	hide_other_sections(elf);
	unit->dwarf = elf_file_begin_dwarf(&(struct elf_file){ .elf = elf });
	if (find_entry(unit, id))
		return unit;
	split_unit_close(unit);
	return NULL;
}

static struct split_unit *unit_in_dwo(int root, const char *path, uint64_t id)
{
	scoped_fd fd = file_open_regular(root, path);
	struct stat file;
	if (fd < 0 || fstat(fd, &file) || file.st_size > DWO_LIMIT_BYTES)
		return NULL;
	struct split_unit *unit = unit_in(elf_open(fd), id);
	if (unit)
		elf_cntl(unit->elf, ELF_C_FDDONE);
	return unit;
}

/* Where it was written, and then where it would be if it had been moved with the module. */
static struct split_unit *find_dwo(const struct module *module, Dwarf_Die *skeleton, const char *name,
				   uint64_t id)
{
	const char *built_in = text_attribute(skeleton, DW_AT_comp_dir);
	int directory = (int)(path_base(module->path) - module->path);
	scoped_free char *written = text_format("%s/%s", built_in && *name != '/' ? built_in : "", name);
	scoped_free char *below = text_format("%.*s%s", directory, module->path, name);
	scoped_free char *beside = text_format("%.*s%s", directory, module->path, path_base(name));
	const char *paths[] = { written, below, beside };
	struct split_unit *unit = NULL;
	for (size_t i = 0; !unit && i < COUNT_OF(paths); i++)
		if (!(unit = unit_in_dwo(module->root->fd, paths[i], id)))
			unit = unit_in_dwo(AT_FDCWD, paths[i], id);
	return unit;
}

struct split_unit *split_unit_open(struct split_files *files, Dwarf_Die *skeleton)
{
	const char *name = text_attribute(skeleton, DW_AT_dwo_name);
	if (!name)
		name = text_attribute(skeleton, DW_AT_GNU_dwo_name);
	uint64_t id;
	if (!name || dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL))
		return NULL;
	if (!files->package_sought)
		files->package = dwarf_package_of(debug_file_find_package(files->module));
	files->package_sought = true;
	struct split_unit *unit = unit_in(dwarf_package_open_unit(&files->package, id), id);
	if (!unit)
		unit = find_dwo(files->module, skeleton, name, id);
	if (unit)
		unit->skeleton = *skeleton;
	files->any_missing |= !unit;
	return unit;
}

void split_unit_close(struct split_unit *unit)
{
	if (!unit)
		return;
	dwarf_end(unit->dwarf);
	elf_end(unit->elf);
	free(unit);
}

void split_files_deinit(struct split_files *files)
{
	elf_file_close(&files->package.file);
}
