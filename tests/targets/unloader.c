/*
 * Loads and unloads ./plugin.so, and maps fresh memory in its place, which must stay zero; and sets a pointer
 * that the dynamic linker first set to free, which must stay set. It sleeps between the steps, so that it is
 * not running when pidprof chooses whom to stop. Another thread's waits must go on timing out. Ends at a
 * nudge.
 */
#include "target.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>

enum { PLACE_BYTES = 5 * 4096, WAIT_MS = 50 };

#ifdef NO_VARIABLES
static void (*volatile release)(void *);
#else
static void (*volatile release)(void *) = free;
#endif
static atomic_long timeouts;

static void *time_out(void *unused)
{
	for (int epoll = epoll_create1(0);; timeouts++)
		if (epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, WAIT_MS))
			exit(3);
	return unused;
}

static void nap(void)
{
	usleep((useconds_t)(10000 + random() % 50000));
}

static void check_place(void *place)
{
	long *fresh = mmap(place, PLACE_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	if (fresh == MAP_FAILED)
		return;
	nap();
	for (size_t i = 0; i < PLACE_BYTES / sizeof *fresh; i++)
		if (fresh[i])
			exit(1);
	munmap(fresh, PLACE_BYTES);
}

int main(int argc, char **argv)
{
	(void)argv;
	if (argc > 1)
		start_thread(time_out, NULL);
	for (ready(); !is_nudged();) {
		long before = timeouts;
		struct link_map *plugin = dlopen("./plugin.so", RTLD_LAZY);
		void *place = (void *)plugin->l_addr;
		release = free;
		nap();
		release = NULL;
		dlclose(plugin);
		check_place(place);
		if (release)
			return 4;
		if (timeouts > before || argc == 1)
			ready();
	}
}
