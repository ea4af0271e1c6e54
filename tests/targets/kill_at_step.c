/*
 * Preloaded into pidprof, sends it the signal KILL_WITH ahead of ptrace or pwrite call number KILL_AT.
 * With KILL_WITHIN, a range as in the maps file, only the writes to that range count.
 */
#include "target.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/syscall.h>

static void step(void)
{
	static _Atomic long steps;
	const char *last = getenv("KILL_AT"), *how = getenv("KILL_WITH");
	if (last && how && ++steps == strtol(last, NULL, 10))
		kill(getpid(), (int)strtol(how, NULL, 10));
}

long ptrace(long request, long tid, long address, long data)
{
	if (!getenv("KILL_WITHIN"))
		step();
	return ((long (*)(long, ...))dlsym(RTLD_NEXT, "ptrace"))(request, tid, address, data);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
	char *range = getenv("KILL_WITHIN");
	if (!range || (offset >= strtol(range, &range, 16) && offset < strtol(range + 1, NULL, 16)))
		step();
	return syscall(SYS_pwrite64, fd, bytes, size, offset);
}
