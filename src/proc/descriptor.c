#include "proc/descriptor.h"

#include "base/file.h"
#include "base/text.h"
#include "proc/field.h"
#include "proc/open_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>

/* Newer than the oldest supported headers. */
enum { CALL_PIDFD_OPEN = 434, CALL_PIDFD_GETFD = 438 };

static bool shares_control_group(pid_t pid, const char *controller)
{
	char own[256], other[256];
	return proc_read_field(getpid(), "cgroup", controller, own, sizeof own) &&
	       proc_read_field(pid, "cgroup", controller, other, sizeof other) && text_equal(own, other);
}

/* Under cgroup v1 a socket takes the traffic class of whoever last received it, so that must be the same. */
static int duplicate(pid_t pid, int fd)
{
	if (!shares_control_group(pid, "net_cls") || !shares_control_group(pid, "net_prio"))
		return -1;
	scoped_fd process = (int)syscall(CALL_PIDFD_OPEN, pid, 0);
	return process < 0 ? -1 : (int)syscall(CALL_PIDFD_GETFD, process, fd, 0);
}

static bool socket_waits_without_limit(int socket)
{
	struct timeval timeout;
	int least_bytes;
	return getsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, &(socklen_t){ sizeof timeout }) == 0 &&
	       !timeout.tv_sec && !timeout.tv_usec &&
	       getsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &least_bytes,
			  &(socklen_t){ sizeof least_bytes }) == 0 &&
	       least_bytes <= 1;
}

static bool terminal_waits_without_limit(int terminal)
{
	struct termios modes;
	return tcgetattr(terminal, &modes) == 0 && (modes.c_lflag & ICANON || modes.c_cc[VMIN] == 1);
}

/* Only kinds that are told by their name are duplicated: closing any other file could make it flush. */
bool descriptor_waits_without_limit(pid_t pid, int fd)
{
	scoped_free char *link = text_format("/proc/%d/fd/%d", pid, fd);
	char name[32] = "";
	if (readlink(link, name, sizeof name - 1) < 0)
		return false;
	bool is_socket = text_starts(name, "socket:");
	if (!is_socket && !text_starts(name, "/dev/pts/") && !text_starts(name, "/dev/tty"))
		return text_starts(name, "anon_inode:") ||
		       open_file_facts((struct open_file){ pid, fd }).is_pipe;
	scoped_fd copy = duplicate(pid, fd);
	return is_socket ? socket_waits_without_limit(copy) : terminal_waits_without_limit(copy);
}

void descriptor_clear_error(pid_t pid, int fd)
{
	char name[32], flags[16];
	snprintf(name, sizeof name, "fdinfo/%d", fd);
	if (!proc_read_field(pid, name, "flags:\t", flags, sizeof flags) ||
	    strtol(flags, NULL, 8) & O_NONBLOCK)
		return;
	scoped_fd socket = duplicate(pid, fd);
	getsockopt(socket, SOL_SOCKET, SO_ERROR, &(int){ 0 }, &(socklen_t){ sizeof(int) });
}
