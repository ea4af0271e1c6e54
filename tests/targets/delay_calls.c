/*
 * Preloaded into pidprof, makes it slow at some kinds of step, so that a race goes the wrong way every time.
 * DELAY_BEFORE names the steps, and DELAY_MS the time.
 */
#include "target.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

static void delay(const char *step)
{
	const char *wanted = getenv("DELAY_BEFORE"), *ms = getenv("DELAY_MS");
	if (!wanted || !ms || !strstr(wanted, step))
		return;
	int64_t end = clock_ns(CLOCK_MONOTONIC) + strtol(ms, NULL, 10) * 1000000;
	while (clock_ns(CLOCK_MONOTONIC) < end)
		usleep(200);
}

long ptrace(enum __ptrace_request request, ...)
{
	va_list arguments;
	va_start(arguments, request);
	long tid = va_arg(arguments, long), address = va_arg(arguments, long), data = va_arg(arguments, long);
	va_end(arguments);
	if (request == PTRACE_SEIZE)
		delay("seize");
	enum { X86_GET_REGISTERS = 12 };
	if ((int)request == X86_GET_REGISTERS || (request == PTRACE_GETREGSET && address == NT_PRSTATUS))
		delay("repair");
	long result = ((long (*)(enum __ptrace_request, ...))dlsym(RTLD_NEXT, "ptrace"))(request, tid,
											 address, data);
	if (request == PTRACE_DETACH && !result)
		delay("unwind");
	return result;
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
	if (size == sizeof(void *))
		delay("write");
	return syscall(SYS_pwrite64, fd, bytes, size, offset);
}

ssize_t readlinkat(int directory, const char *path, char *link, size_t size)
{
	if (*path >= '0' && *path <= '9')
		delay("descriptor");
	return syscall(SYS_readlinkat, directory, path, link, size);
}

int openat(int directory, const char *path, int flags, ...)
{
	if (strstr(path, "/maps"))
		delay("maps");
	return (int)syscall(SYS_openat, directory, path, flags, 0600);
}
