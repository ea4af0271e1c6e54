/* Preloaded into pidprof, kills it ahead of the ptrace or pwrite call whose number is in KILL_AT. */
#include "target.h"

#include <signal.h>
#include <sys/syscall.h>

static void step(void)
{
	static _Atomic long steps;
	const char *last = getenv("KILL_AT");
	if (last && ++steps == strtol(last, NULL, 10))
		raise(SIGKILL);
}

long ptrace(long request, long tid, long address, long data)
{
	step();
	return syscall(SYS_ptrace, request, tid, address, data);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
	step();
	return syscall(SYS_pwrite64, fd, bytes, size, offset);
}
