/*
 * At a nudge the main thread exits, and another spins on. With a table of descriptors of its own
 * to close, it takes long enough over exiting for a request to stop to come too late.
 */
#include "target.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>

int main(void)
{
	enum { FILE_BYTES = 64 << 20 };
	start_thread(spinner, NULL);
	if (unshare(CLONE_FILES) || fallocate(memfd_create("ballast", 0), 0, 0, FILE_BYTES))
		return 2;
	ready();
	await_nudge();
	burn(10000000);
	pthread_exit(NULL);
}
