#include "symbols/debug_file.h"

#include "base/file.h"
#include "base/program.h"
#include "base/rlimits.h"
#include "base/text.h"
#include "space/sections.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>

enum { MINI_LIMIT_BYTES = 256 << 20, CHUNK_BYTES = 64 << 10 };

/* The build id if there is one, and the debuglink's checksum if not. */
struct wanted {
	const uint8_t *id;
	size_t id_size;
	GElf_Word checksum;
};

/* Reads the descriptor, since reading through the lazy copy would keep the whole file in memory. */
static bool has_checksum(int fd, GElf_Word wanted)
{
	uint8_t chunk[CHUNK_BYTES];
	uLong checksum = 0;
	ssize_t got;
	for (off_t offset = 0; (got = pread(fd, chunk, sizeof chunk, offset)) > 0; offset += got)
		checksum = crc32_z(checksum, chunk, (size_t)got);
	return checksum == wanted;
}

/* A file that is still being written has its build id, but not yet the section headers at its end. */
static bool matches(Elf *elf, int fd, const struct wanted *wanted)
{
	const void *id;
	if (!wanted->id_size)
		return has_checksum(fd, wanted->checksum);
	return elf_nextscn(elf, NULL) && dwelf_elf_gnu_build_id(elf, &id) == (ssize_t)wanted->id_size &&
	       memcmp(id, wanted->id, wanted->id_size) == 0;
}

static bool try_path(const struct module *module, const char *path, const struct wanted *wanted,
		     struct elf_file *file)
{
	const int roots[] = { module->root->fd, AT_FDCWD };
	for (size_t i = 0; i < COUNT_OF(roots); i++) {
		int fd = file_open_regular(roots[i], path);
		scoped_fd same = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
		*file = elf_file_open(fd);
		if (file->elf && matches(file->elf, same, wanted))
			return true;
		elf_file_close(file);
	}
	return false;
}

/* elfutils' own client does the download, so pidprof holds no network code. */
static bool try_debuginfod(const struct module *module, char *id, const struct wanted *wanted,
			   struct elf_file *file)
{
	scoped_fd answer = memfd_create("debuginfod", MFD_CLOEXEC);
	char path[PATH_MAX] = "";
	pid_t client;
	if (!program_start((char *[]){ (char[]){ "debuginfod-find" }, (char[]){ "debuginfo" }, id, NULL },
			   INHERIT_FD, answer, &client) ||
	    program_wait(client) || pread(answer, path, sizeof path - 1, 0) <= 0)
		return false;
	path[strcspn(path, "\n")] = 0;
	return try_path(module, path, wanted, file);
}

static bool try_build_id(const struct module *module, const struct wanted *wanted, bool from_debuginfod,
			 struct elf_file *file)
{
	if (wanted->id_size < 2)
		return false;
	scoped_free char *id = text_hex(wanted->id, wanted->id_size);
	scoped_free char *path = text_format(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2);
	return from_debuginfod ? try_debuginfod(module, id, wanted, file)
			       : try_path(module, path, wanted, file);
}

static bool try_link(const struct module *module, const char *link, const struct wanted *wanted,
		     struct elf_file *file)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "" }, { "", ".debug/" }, { DEBUG_DIRECTORY, "" } };
	int directory = (int)(path_base(module->path) - module->path);
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		scoped_free char *path = text_format("%s%.*s%s%s", places[i].before, directory, module->path,
						     places[i].after, link);
		/* The link may lead back to the stripped module itself, whose build id would match. */
		if (!text_equal(path, module->path) && try_path(module, path, wanted, file))
			return true;
	}
	return false;
}

struct elf_file debug_file_find(const struct module *module, Elf *elf, bool use_debuginfod)
{
	const struct image *image = &module->image;
	struct wanted wanted = { image_signature(image),
				 image_has_build_id(image) ? image->signature_size : 0, 0 };
	/* patchelf may move the build id out of the first page. */
	const void *id;
	ssize_t id_size = elf && !wanted.id_size ? dwelf_elf_gnu_build_id(elf, &id) : 0;
	if (id_size > 0 && id_size <= BUILD_ID_LIMIT)
		wanted = (struct wanted){ id, (size_t)id_size, 0 };
	const char *link = elf ? dwelf_elf_gnu_debuglink(elf, &wanted.checksum) : NULL;
	struct elf_file file = { 0 };
	if (!try_build_id(module, &wanted, false, &file) &&
	    !(link && try_link(module, link, &wanted, &file)) && use_debuginfod && module->code.inode)
		try_build_id(module, &wanted, true, &file);
	return file;
}

struct elf_file debug_file_find_shared(const struct module *module, Dwarf *dwarf, bool use_debuginfod)
{
	const char *path;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id);
	struct elf_file file = { 0 };
	if (size <= 0 || size > BUILD_ID_LIMIT)
		return file;
	struct wanted wanted = { id, (size_t)size, 0 };
	if (!try_build_id(module, &wanted, false, &file) &&
	    !(path[0] == '/' ? try_path(module, path, &wanted, &file)
			     : try_link(module, path, &wanted, &file)) &&
	    use_debuginfod)
		try_build_id(module, &wanted, true, &file);
	return file;
}

struct elf_file debug_file_find_package(const struct module *module)
{
	const char *const prefixes[] = { "", DEBUG_DIRECTORY };
	struct elf_file file = { 0 };
	for (size_t i = 0; !file.elf && i < COUNT_OF(prefixes); i++) {
		scoped_free char *path = text_format("%s%s.dwp", prefixes[i], module->path);
		int fd = file_open_regular(module->root->fd, path);
		file = elf_file_open(fd >= 0 ? fd : file_open_regular(AT_FDCWD, path));
	}
	return file;
}

static bool unpack(const Elf_Data *packed, int fd)
{
	scoped(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret state = lzma_stream_decoder(&stream, MINI_LIMIT_BYTES, 0);
	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (state == LZMA_OK && stream.total_out < MINI_LIMIT_BYTES) {
		uint8_t chunk[CHUNK_BYTES];
		stream.next_out = chunk;
		stream.avail_out = sizeof chunk;
		state = lzma_code(&stream, LZMA_FINISH);
		if (write(fd, chunk, sizeof chunk - stream.avail_out) < 0)
			return false;
	}
	if (state == LZMA_MEM_ERROR)
		shortage_report(SHORTAGE_MEMORY);
	return state == LZMA_STREAM_END;
}

struct elf_file debug_file_unpack_mini(Elf *elf)
{
	GElf_Shdr header;
	const Elf_Data *packed = elf_rawdata(elf_section_named(elf, ".gnu_debugdata", &header), NULL);
	scoped_fd fd = packed ? memfd_create("minidebuginfo", MFD_CLOEXEC) : -1;
	return elf_file_open(fd >= 0 && unpack(packed, fd) ? fd_take(&fd) : -1);
}
