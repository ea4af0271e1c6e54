#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

bool fd_read_all(int fd, size_t limit, byte_vec *bytes)
{
	enum { LEAST_ROOM = 4096 };
	for (bytes->count = 0; bytes->count <= limit;) {
		vec_reserve(bytes, bytes->count + LEAST_ROOM);
		ssize_t got = read(fd, bytes->items + bytes->count, bytes->capacity - bytes->count - 1);
		if (got <= 0) {
			bytes->items[bytes->count] = 0;
			return got == 0;
		}
		bytes->count += (size_t)got;
	}
	errno = EFBIG;
	return false;
}

char *file_read_text(int directory, const char *path, size_t limit)
{
	scoped_fd fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	byte_vec bytes = { 0 };
	if (fd >= 0 && fd_read_all(fd, limit, &bytes))
		return (char *)bytes.items;
	free(bytes.items);
	return NULL;
}

static int locate(int root, const char *path)
{
	if (root == AT_FDCWD)
		return open(path, O_PATH | O_CLOEXEC);
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
	if (fd >= 0 || (errno != ENOSYS && errno != EPERM))
		return fd;
	/* Before Linux 5.6 a link can lead out of the root; callers check what they get. */
	return openat(root, path + strspn(path, "/"), O_PATH | O_CLOEXEC);
}

int file_open_regular(int root, const char *path)
{
	scoped_fd place = locate(root, path);
	struct stat status;
	if (place < 0 || fstat(place, &status) || !S_ISREG(status.st_mode))
		return -1;
	scoped_free char *link = text_format("/proc/self/fd/%d", place);
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int fd_limit_raise(void)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	return (int)MIN(limit.rlim_cur, INT_MAX);
}
