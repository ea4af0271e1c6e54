/* A library that allocates and frees through its own GOT entries, none bound before its first use. */
#include "target.h"

#include <string.h>

#ifndef NO_VARIABLES
void (*release)(void *) = free;
#endif
static void *volatile kept;

NAMED void leak(void)
{
	kept = calloc(8, 1 << 20);
	KEEP_FRAME();
}

/* The block comes from whichever libc serves this library, which its free must match. */
NAMED void free_copy(void)
{
	free(kept = strdup("text"));
}

NAMED void allocate(void)
{
	kept = malloc(100);
}

NAMED void free_allocated(void)
{
	free(kept);
}

NAMED void run_until_nudged(void)
{
	while (!is_nudged())
		burn(100000);
}
