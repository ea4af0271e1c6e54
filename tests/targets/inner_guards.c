/* Runs threads on stacks that are guarded as glibc 2.42 does it, beside other memory that has such a guard.
 */
#include "target.h"

#include <sys/mman.h>

enum { GUARD_INSTALL = 102, PAGE = 4096, STACK_BYTES = 1 << 20, OTHER_BYTES = 64 << 20, THREADS = 2 };

static char *map_guarded(size_t size, int flags)
{
	char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
	if (madvise(start, PAGE, GUARD_INSTALL))
		exit(77);
	return start;
}

/* A thread that is running does not show its stack pointer. */
static void *run(void *unused)
{
	for (;;)
		burn(100000);
	return unused;
}

int main(void)
{
	for (int i = 0; i < THREADS; i++) {
		pthread_attr_t attributes;
		pthread_attr_init(&attributes);
		pthread_attr_setstack(&attributes, map_guarded(STACK_BYTES, MAP_STACK), STACK_BYTES);
		pthread_create(&(pthread_t){ 0 }, &attributes, run, NULL);
	}
	map_guarded(OTHER_BYTES, 0);
	ready();
	await_nudge();
	return 0;
}
