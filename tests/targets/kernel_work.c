/* Work that is nearly all the kernel's: kernel_work faults|random. Given a line, it prints its short counts
 * so far. */
#include "target.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

enum { BYTES = 1 << 20, PAGE_BYTES = 4096 };

static volatile long short_counts;

NAMED static void *touch_pages(void *unused)
{
	static volatile char pages[BYTES] __attribute__((aligned(PAGE_BYTES)));
	for (;; madvise((char *)pages, BYTES, MADV_DONTNEED))
		for (size_t at = 0; at < BYTES; at += PAGE_BYTES)
			pages[at] = 1;
	return unused;
}

NAMED static void *draw_random(void *unused)
{
	static char bytes[BYTES];
	for (;;)
		short_counts += getrandom(bytes, BYTES, 0) != BYTES;
	return unused;
}

int main(int count, char **arguments)
{
	start_thread(strcmp(arguments[count - 1], "faults") ? draw_random : touch_pages, NULL);
	for (ready();; fflush(stdout)) {
		await_nudge();
		printf("%ld\n", short_counts);
	}
}
