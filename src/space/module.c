#include "space/module.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/rlimits.h"
#include "base/text.h"

#include <fcntl.h>

int module_reopen_file(const struct module *module)
{
	const int roots[] = { module->root->fd, AT_FDCWD };
	for (size_t i = 0; module->kind == MODULE_FILE && i < COUNT_OF(roots); i++) {
		scoped_fd fd = file_open_regular(roots[i], module->path);
		struct stat file;
		if (fd >= 0 && fstat(fd, &file) == 0 && file.st_dev == module->file.st_dev &&
		    file.st_ino == module->file.st_ino)
			return fd_take(&fd);
	}
	return -1;
}

int module_open_file(const struct module *module)
{
	if (module->fd >= 0)
		return fcntl(module->fd, F_DUPFD_CLOEXEC, 0);
	int fd = module_reopen_file(module);
	if (fd < 0 && module->kind == MODULE_FILE)
		shortage_report(SHORTAGE_FILES);
	return fd;
}

size_t module_read_some(const struct module *module, uint64_t address, void *to, size_t size)
{
	uint64_t offset, left;
	if (!image_locate(&module->image, address, &offset, &left))
		return 0;
	scoped_fd reopened = module->fd < 0 ? module_open_file(module) : -1;
	ssize_t got = pread(MAX(module->fd, reopened), to, MIN(size, left), (off_t)offset);
	return (size_t)MAX(got, 0);
}

bool module_read(const struct module *module, uint64_t address, void *to, size_t size)
{
	return module_read_some(module, address, to, size) == size;
}

/* Neither time settles it: unlinking and touch change them, and cp -p puts the mtime back. */
bool module_intact(const struct module *module)
{
	if (module->kind != MODULE_FILE)
		return true;
	scoped_fd reopened = module->fd < 0 ? module_open_file(module) : -1;
	int fd = MAX(module->fd, reopened);
	struct stat now;
	if (fd < 0 || fstat(fd, &now) || now.st_size != module->file.st_size)
		return false;
	if (timespec_equal(now.st_ctim, module->file.st_ctim))
		return true;
	const struct image *image = &module->image;
	return (image_has_build_id(image) || timespec_equal(now.st_mtim, module->file.st_mtim)) &&
	       image_is_in_file(fd, image);
}

char *module_build_id(const struct module *module)
{
	const struct image *image = &module->image;
	return text_hex(image_signature(image), image_has_build_id(image) ? image->signature_size : 0);
}
