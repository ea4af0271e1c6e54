#include "target/module.h"

#include "base/file.h"
#include "base/text.h"
#include "target/fde_index.h"
#include "target/memory.h"
#include "target/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>

enum { MEMORY_COPY_LIMIT_BYTES = 256 << 20 };

static const char deleted_mark[] = " (deleted)";

void modules_init(struct modules *modules)
{
	*modules = (struct modules){ .items = allocate(MODULE_LIMIT, sizeof(struct module *)) };
}

static void module_destroy(struct module *module)
{
	fd_release(&module->fd);
	fd_release(&module->root);
	image_deinit(&module->image);
	free(module->fdes.items);
	free(module->path);
	free(module);
}

void modules_deinit(struct modules *modules)
{
	for (uint32_t id = 0; id < modules->count; id++)
		module_destroy(modules->items[id]);
	free(modules->items);
}

static struct module *module_create(void)
{
	struct module *module = allocate(1, sizeof *module);
	module->fd = module->root = -1;
	return module;
}

static void add(struct modules *modules, struct module *module, pid_t tid, const char *path)
{
	scoped_free char *root = text_format("/proc/%d/root", tid);
	module->root = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	module->path = text_copy(path);
	if (text_ends(path, deleted_mark))
		module->path[strlen(path) - strlen(deleted_mark)] = 0;
	module->id = modules->count;
	modules->items[modules->count++] = module;
}

/* Without a build id the inode must match too. Devices are not compared: overlayfs and btrfs report two. */
static bool adopt_file(struct module *module, int root, const char *path)
{
	const struct image *image = &module->image;
	scoped_fd fd = file_open_regular(root, path);
	uint8_t page[PAGE_BYTES] = { 0 };
	if (fd < 0 || fstat(fd, &module->file) || pread(fd, page, sizeof page, 0) <= 0 ||
	    memcmp(page + image->signature_offset, image_signature(image), image->signature_size) != 0 ||
	    (!image_has_build_id(image) && module->file.st_ino != module->code.inode))
		return false;
	module->fd = fd_take(&fd);
	return true;
}

static bool is_program(pid_t tid, const char *path)
{
	scoped_free char *link = text_format("/proc/%d/exe", tid);
	char program[PATH_MAX] = "";
	return readlink(link, program, sizeof program - 1) > 0 && text_equal(program, path);
}

/* map_files takes privilege. In a chroot the maps show pidprof's path; in a container, the target's. */
static bool open_file(struct module *module, pid_t tid, const char *shown)
{
	const struct mapping *code = &module->code;
	scoped_free char *mapped =
		text_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, code->start, code->end);
	scoped_free char *program = text_format("/proc/%d/exe", tid);
	return code->inode && (adopt_file(module, AT_FDCWD, mapped) ||
			       (module->is_program && adopt_file(module, AT_FDCWD, program)) ||
			       adopt_file(module, module->root, module->path) ||
			       adopt_file(module, AT_FDCWD, module->path) ||
			       /* The mark of a deleted file can also be part of a name. */
			       adopt_file(module, module->root, shown));
}

static void copy_range(int fd, pid_t tid, uint64_t address, uint64_t offset, uint64_t size)
{
	uint8_t chunk[16 * PAGE_BYTES];
	for (size_t got; size; address += got, offset += got, size -= got) {
		got = memory_read_some(tid, address, chunk, MIN(size, sizeof chunk));
		if (!got || pwrite(fd, chunk, got, (off_t)offset) < 0)
			return;
	}
}

/* The loaded segments hold all that unwinding needs, and the exported names. */
static void copy_from_memory(struct module *module, pid_t tid)
{
	module->kind = MODULE_MEMORY;
	module->fd = memfd_create("module", MFD_CLOEXEC);
	uint64_t budget = MEMORY_COPY_LIMIT_BYTES;
	vec_each (segment, &module->image.segments) {
		if (segment->p_type != PT_LOAD || segment->p_offset > MEMORY_COPY_LIMIT_BYTES)
			continue;
		uint64_t size = MIN(segment->p_filesz, budget);
		copy_range(module->fd, tid, module->bias + segment->p_vaddr, segment->p_offset, size);
		budget -= size;
	}
	fstat(module->fd, &module->file);
}

static const struct module *find_known(const struct modules *modules, const struct module *seen)
{
	for (uint32_t id = modules->count; id--;) {
		const struct module *known = modules->items[id];
		if (known->code.inode == seen->code.inode && known->code.device == seen->code.device &&
		    known->image.signature_size == seen->image.signature_size &&
		    memcmp(image_signature(&known->image), image_signature(&seen->image),
			   seen->image.signature_size) == 0)
			return module_intact(known) ? known : NULL;
	}
	return NULL;
}

const struct module *modules_open(struct modules *modules, pid_t tid, const struct mapping *header,
				  const struct mapping *code, uint64_t *bias)
{
	struct module *module = module_create();
	module->code = *code;
	module->code.path = NULL;
	bool is_elf = memory_read(tid, header->start, module->image.first_page, PAGE_BYTES) &&
		      image_parse(&module->image) && image_bias(&module->image, code, bias);
	const struct module *known = is_elf ? find_known(modules, module) : NULL;
	if (!is_elf || known || modules->count == MODULE_LIMIT) {
		module_destroy(module);
		return known;
	}
	add(modules, module, tid, code->path);
	module->bias = *bias;
	module->is_program = is_program(tid, code->path);
	if (!open_file(module, tid, code->path))
		copy_from_memory(module, tid);
	fde_index_build(module);
	return module;
}

const struct module *modules_add_generated(struct modules *modules, pid_t tid)
{
	struct status thread, process;
	if (modules->count == MODULE_LIMIT || !status_read(tid, &thread) ||
	    !status_read(thread.process, &process))
		return NULL;
	struct module *module = module_create();
	module->kind = MODULE_GENERATED;
	module->inner_pid = process.inner_id;
	module->started = process_start_time(thread.process);
	module->owner = thread.effective_uid;
	add(modules, module, tid, "[generated]");
	return module;
}

size_t module_read_some(const struct module *module, uint64_t address, void *to, size_t size)
{
	uint64_t offset, left;
	if (!image_locate(&module->image, address, &offset, &left))
		return 0;
	ssize_t got = pread(module->fd, to, MIN(size, left), (off_t)offset);
	return (size_t)MAX(got, 0);
}

bool module_read(const struct module *module, uint64_t address, void *to, size_t size)
{
	return module_read_some(module, address, to, size) == size;
}

bool module_intact(const struct module *module)
{
	struct stat now;
	if (module->kind != MODULE_FILE)
		return true;
	if (fstat(module->fd, &now) || now.st_size != module->file.st_size)
		return false;
	if (memcmp(&now.st_mtim, &module->file.st_mtim, sizeof now.st_mtim) == 0)
		return true;
	const struct image *image = &module->image;
	uint8_t id[BUILD_ID_LIMIT];
	return image_has_build_id(image) &&
	       module_read(module, image->base + image->signature_offset, id, image->signature_size) &&
	       memcmp(id, image_signature(image), image->signature_size) == 0;
}

char *module_build_id(const struct module *module)
{
	const struct image *image = &module->image;
	return text_hex(image_signature(image), image_has_build_id(image) ? image->signature_size : 0);
}
