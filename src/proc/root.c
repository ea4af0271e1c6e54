#include "proc/root.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Two mount namespaces can have the same directory for a root, and other files under it. */
static uint64_t mount_of(int fd)
{
	enum { INFO_LIMIT_BYTES = 4096 };
	static const char key[] = "mnt_id:";
	scoped_free char *path = text_format("/proc/self/fdinfo/%d", fd);
	scoped_free char *info = file_read_text(AT_FDCWD, path, INFO_LIMIT_BYTES);
	const char *field = info ? strstr(info, key) : NULL;
	return field ? strtoull(field + strlen(key), NULL, 10) : 0;
}

struct root *root_open_path(const char *path)
{
	struct root *root = allocate(1, sizeof *root);
	root->fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	root->references = 1;
	struct stat directory;
	if (root->fd >= 0 && fstat(root->fd, &directory) == 0) {
		root->mount = mount_of(root->fd);
		root->inode = directory.st_ino;
	}
	return root;
}

struct root *root_open(pid_t tid)
{
	scoped_free char *path = text_format("/proc/%d/root", tid);
	return root_open_path(path);
}

bool root_equal(const struct root *a, const struct root *b)
{
	return a->fd >= 0 && b->fd >= 0 && a->mount && a->mount == b->mount && a->inode == b->inode;
}

struct root *root_share(struct root *root)
{
	root->references++;
	return root;
}

void root_release(struct root *root)
{
	if (!root || --root->references)
		return;
	fd_release(&root->fd);
	free(root);
}
