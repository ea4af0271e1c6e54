#include "proc/kernel.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/utsname.h>

enum { MINORS = 1000 };

static long running_version(void)
{
	static _Atomic long version;
	struct utsname system;
	if (!version && uname(&system) == 0) {
		char *dot;
		long major = strtol(system.release, &dot, 10);
		version = major * MINORS + (*dot ? strtol(dot + 1, NULL, 10) : 0);
	}
	return version;
}

bool kernel_is_at_least(int major, int minor)
{
	return running_version() >= major * MINORS + minor;
}

/*
 * An exec waits for the tracer to reap its dead sibling threads. Before 5.7 it held cred_guard_mutex
 * meanwhile, which reading the process's memory or /proc files took too, in a wait that no signal
 * handler can break.
 */
bool kernel_check_supported(struct error *err)
{
	return kernel_is_at_least(5, 7) ||
	       fail(err,
		    "Linux %ld.%ld is older than 5.7: a target with several threads that calls exec may "
		    "hang until pidprof is killed with SIGKILL",
		    running_version() / MINORS, running_version() % MINORS);
}
