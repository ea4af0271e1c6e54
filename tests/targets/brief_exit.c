/* Given a line, the main thread naps a few times and exits. Another is in long calls, and so is slow to stop.
 */
#include "target.h"

#include <sys/mman.h>

static void *populate(void *unused)
{
	enum { BYTES = 64 << 20 };
	for (;;)
		munmap(mmap(NULL, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
		       BYTES);
	return unused;
}

int main(void)
{
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	start_thread(populate, NULL);
	ready();
	await_nudge();
	for (int naps = 0; naps < 20; naps++)
		usleep(200);
}
