#include "space/modules.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/lazy_copy.h"
#include "base/rlimits.h"
#include "base/text.h"
#include "space/fde_index.h"
#include "space/jit.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { MEMORY_COPY_LIMIT_BYTES = 256 << 20, UNUSED_LIMIT = 64 };

#define UNUSED_NS (10 * SECOND)

static const char deleted_mark[] = " (deleted)";

void modules_init(struct modules *modules)
{
	*modules = (struct modules){ .items = allocate(MODULE_LIMIT, sizeof(struct module *)) };
	lazy_copy_prepare();
}

static void module_destroy(struct module *module)
{
	fd_release(&module->fd);
	perf_history_destroy(module->perf_history);
	root_release(module->root);
	image_deinit(&module->image);
	free(module->fdes.items);
	free(module->path);
	free(module);
}

void modules_deinit(struct modules *modules)
{
	for (uint32_t id = 0; modules->items && id < MIN(modules->serial, MODULE_LIMIT); id++)
		if (modules->items[id])
			module_destroy(modules->items[id]);
	vec_deinit(&modules->known);
	free((void *)modules->items);
}

static struct module *module_create(void)
{
	struct module *module = allocate(1, sizeof *module);
	module->fd = -1;
	return module;
}

static void close_if_short(int *fd)
{
	if (*fd < fd_ceiling(FD_NEEDED))
		return;
	fd_release(fd);
	shortage_report(SHORTAGE_FILES);
}

static struct root *root_of(const struct modules *modules, struct space_backend *backend)
{
	struct root *root = backend->open_root(backend);
	vec_each (known, &modules->known) {
		if (root_equal((*known)->root, root)) {
			root_release(root);
			return root_share((*known)->root);
		}
	}
	close_if_short(&root->fd);
	return root;
}

/* Fails if every id is taken. */
static bool add(struct modules *modules, struct module *module, struct space_backend *backend,
		const char *path)
{
	while (module->id < MODULE_LIMIT && modules->items[module->id])
		module->id++;
	if (module->id == MODULE_LIMIT) {
		shortage_report(SHORTAGE_MODULE_IDS);
		return false;
	}
	module->root = root_of(modules, backend);
	module->path = text_copy(path);
	if (text_ends(path, deleted_mark))
		module->path[strlen(path) - strlen(deleted_mark)] = 0;
	module->serial = ++modules->serial;
	module->follows_release = module->id + 1 < module->serial;
	module->dropped_ns = clock_now();
	modules->items[module->id] = module;
	vec_push(&modules->known, module);
	return true;
}

static void ration_descriptor(struct module *module)
{
	if (module->fd < fd_ceiling(module->is_program ? FD_NEEDED : FD_FOR_SAFETY))
		return;
	scoped_fd again = module_reopen_file(module);
	if (again >= 0)
		fd_release(&module->fd);
	else
		close_if_short(&module->fd);
}

/* Without a build id the inode must match too. Devices are not compared: overlayfs and btrfs report two. */
static bool adopt_file(struct module *module, int opened)
{
	const struct image *image = &module->image;
	scoped_fd fd = opened;
	if (fd < 0 || fstat(fd, &module->file) || !image_is_in_file(fd, image) ||
	    (!image_has_build_id(image) && module->file.st_ino != module->code.inode))
		return false;
	module->fd = fd_take(&fd);
	return true;
}

/* In a chroot the maps show pidprof's path; in a container, the target's. */
static bool open_file(struct module *module, struct space_backend *backend, const struct mapping *file)
{
	struct span code = { file->start, file->end };
	if (backend->is_core) {
		module->fd = backend->open_mapped_file(backend, code, module->is_program);
		if (module->fd >= 0 && fstat(module->fd, &module->file))
			fd_release(&module->fd);
		return module->fd >= 0;
	}
	return module->code.inode &&
	       (adopt_file(module, backend->open_mapped_file(backend, code, module->is_program)) ||
		adopt_file(module, file_open_regular(module->root->fd, module->path)) ||
		adopt_file(module, file_open_regular(AT_FDCWD, module->path)) ||
		/* The mark of a deleted file can also be part of a name. */
		adopt_file(module, file_open_regular(module->root->fd, file->path)));
}

static void copy_range(int fd, struct space_backend *backend, uint64_t address, uint64_t offset,
		       uint64_t size)
{
	uint8_t chunk[16 * MIN_PAGE_BYTES];
	for (size_t got; size; address += got, offset += got, size -= got) {
		got = backend_read_some(backend, address, chunk, MIN(size, sizeof chunk));
		if (!got || pwrite(fd, chunk, got, (off_t)offset) < 0)
			return;
	}
}

/*
 * A core mostly has just a file's first page and its variables. The holes in such a copy would be read as
 * code, and would cut names short. The limit is on all modules, since a forged core can repeat its bytes at
 * no cost.
 */
static bool take_whole_from_core(struct modules *modules, const struct module *module,
				 struct space_backend *backend)
{
	uint64_t total = 0;
	vec_each (segment, &module->image.segments) {
		if (segment->p_type != PT_LOAD || !segment->p_filesz)
			continue;
		if (segment->p_filesz > MEMORY_COPY_LIMIT_BYTES - modules->copied_from_core - total ||
		    !backend_read_some(backend, module->bias + segment->p_vaddr + segment->p_filesz - 1,
				       &(char){ 0 }, 1))
			return false;
		total += segment->p_filesz;
	}
	modules->copied_from_core += total;
	return true;
}

/* The loaded segments hold all that unwinding needs, and the exported names. */
static void copy_from_memory(struct modules *modules, struct module *module, struct space_backend *backend)
{
	module->kind = MODULE_MEMORY;
	module->fd = memfd_create("module", MFD_CLOEXEC);
	uint64_t budget = !backend->is_core || take_whole_from_core(modules, module, backend)
				  ? MEMORY_COPY_LIMIT_BYTES
				  : 0;
	vec_each (segment, &module->image.segments) {
		if (segment->p_type != PT_LOAD || segment->p_offset > MEMORY_COPY_LIMIT_BYTES)
			continue;
		uint64_t size = MIN(segment->p_filesz, budget);
		copy_range(module->fd, backend, module->bias + segment->p_vaddr, segment->p_offset, size);
		budget -= size;
	}
	fstat(module->fd, &module->file);
}

static const struct module *find_known(const struct modules *modules, const struct placement *seen)
{
	for (size_t i = modules->known.count; i--;) {
		const struct module *known = modules->known.items[i];
		if (known->code.inode == seen->file->inode && known->code.device == seen->file->device &&
		    known->image.signature_size == seen->image.signature_size &&
		    memcmp(image_signature(&known->image), image_signature(&seen->image),
			   seen->image.signature_size) == 0)
			return module_intact(known) ? known : NULL;
	}
	return NULL;
}

const struct module *modules_open(struct modules *modules, struct space_backend *backend,
				  struct placement *placement)
{
	const struct module *known = find_known(modules, placement);
	if (known)
		return known;
	struct module *module = module_create();
	module->code = placement->segment;
	module->bias = placement->bias;
	module->image = placement->image;
	memset(&placement->image.segments, 0, sizeof placement->image.segments);
	if (!add(modules, module, backend, placement->file->path)) {
		module_destroy(module);
		return NULL;
	}
	module->is_program = backend->is_program(backend, placement->file->path);
	if (!open_file(module, backend, placement->file))
		copy_from_memory(modules, module, backend);
	ration_descriptor(module);
	fde_index_build(module);
	return module;
}

const struct module *modules_add_generated(struct modules *modules, struct space_backend *backend,
					   const struct maps *maps)
{
	struct code_owner owner;
	if (!backend->read_owner(backend, &owner))
		return NULL;
	struct module *module = module_create();
	module->kind = MODULE_GENERATED;
	if (!add(modules, module, backend, "[generated]")) {
		module_destroy(module);
		return NULL;
	}
	module->perf_history = perf_history_create(module->root, owner);
	module->naming_advice = jit_naming_advice(maps);
	return module;
}

void module_hold(struct modules *modules, const struct module *module)
{
	modules->items[module->id]->holders++;
}

void module_drop(struct modules *modules, const struct module *module)
{
	struct module *dropped = modules->items[module->id];
	if (!--dropped->holders)
		dropped->dropped_ns = clock_now();
}

void modules_find_deleted(struct modules *modules)
{
	vec_each (each, &modules->known) {
		struct module *module = *each;
		struct stat now;
		module->deleted = module->kind == MODULE_FILE && module->fd >= 0 &&
				  fstat(module->fd, &now) == 0 && !now.st_nlink;
	}
}

bool module_still_mapped(const struct module *module, struct space_backend *backend, struct span mapping)
{
	scoped_free char *path = text_format("%s%s", module->path, deleted_mark);
	return backend->still_maps(backend, mapping, path);
}

static bool too_many_unused(const struct modules *modules)
{
	size_t unused = 0;
	vec_each (module, &modules->known)
		unused += !(*module)->holders;
	return unused > MIN(UNUSED_LIMIT, (size_t)fd_ceiling(FD_FOR_SPEED) / 2);
}

static bool has_expired(const struct module *module)
{
	return !module->holders && (clock_now() - module->dropped_ns > UNUSED_NS || module->deleted);
}

bool modules_any_expired(const struct modules *modules)
{
	vec_each (module, &modules->known)
		if (has_expired(*module))
			return true;
	return too_many_unused(modules);
}

module_vec modules_retire(struct modules *modules, bool at_once)
{
	module_vec retired = { 0 };
	size_t kept = 0;
	at_once = at_once || too_many_unused(modules);
	vec_each (module, &modules->known) {
		if (at_once ? !(*module)->holders : has_expired(*module))
			vec_push(&retired, *module);
		else
			modules->known.items[kept++] = *module;
	}
	modules->known.count = kept;
	return retired;
}

void modules_release(struct modules *modules, module_vec *retired)
{
	vec_each (module, retired) {
		modules->items[(*module)->id] = NULL;
		module_destroy(*module);
	}
	vec_deinit(retired);
}
