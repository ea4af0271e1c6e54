/* Preloaded into pidprof: hides /proc/PID/task/TID/children, and leaves a file to show that it did. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int openat(int directory, const char *path, int flags, ...)
{
	const char *name = strrchr(path, '/');
	if (name && strcmp(name, "/children") == 0) {
		close(creat("children-were-hidden", 0600));
		errno = ENOENT;
		return -1;
	}
	va_list arguments;
	va_start(arguments, flags);
	int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
	va_end(arguments);
	return (int)syscall(SYS_openat, directory, path, flags, mode);
}
