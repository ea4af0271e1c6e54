#include "symbols/debug_file.h"

#include "base/file.h"
#include "base/program.h"
#include "base/text.h"
#include "target/sections.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define NO_FILE ((struct elf_file){ -1, NULL })

enum { MINI_LIMIT_BYTES = 256 << 20, CHUNK_BYTES = 64 << 10 };

/* The build id if there is one, and the debuglink's checksum if not. */
struct wanted {
	const uint8_t *id;
	size_t id_size;
	GElf_Word checksum;
};

void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	fd_release(&file->fd);
	file->elf = NULL;
}

static bool matches(Elf *elf, const struct wanted *wanted)
{
	const void *id;
	if (wanted->id_size)
		return dwelf_elf_gnu_build_id(elf, &id) == (ssize_t)wanted->id_size &&
		       memcmp(id, wanted->id, wanted->id_size) == 0;
	size_t size;
	const char *bytes = elf_rawfile(elf, &size);
	return bytes && crc32_z(0, (const Bytef *)bytes, size) == wanted->checksum;
}

static bool try_path(const struct module *module, const char *path, const struct wanted *wanted,
		     struct elf_file *file)
{
	const int roots[] = { module->root, AT_FDCWD };
	for (size_t i = 0; i < COUNT_OF(roots); i++) {
		file->fd = file_open_regular(roots[i], path);
		file->elf = elf_open(file->fd);
		if (file->elf && matches(file->elf, wanted))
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
		/* A link may name the stripped file's own name, and its build id would match. */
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
	const char *link = elf ? dwelf_elf_gnu_debuglink(elf, &wanted.checksum) : NULL;
	struct elf_file file = NO_FILE;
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
	struct elf_file file = NO_FILE;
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
	return state == LZMA_STREAM_END;
}

struct elf_file debug_file_unpack_mini(Elf *elf)
{
	GElf_Shdr header;
	const Elf_Data *packed = elf_rawdata(elf_section_named(elf, ".gnu_debugdata", &header), NULL);
	scoped_fd fd = packed ? memfd_create("minidebuginfo", MFD_CLOEXEC) : -1;
	if (fd < 0 || !unpack(packed, fd))
		return NO_FILE;
	Elf *unpacked = elf_open(fd);
	return (struct elf_file){ fd_take(&fd), unpacked };
}
