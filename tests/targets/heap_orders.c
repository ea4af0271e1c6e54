/*
 * Obeys a letter on each line: l leaks 8 MiB, d loads ./library.so, p leaks 8 MiB in that,
 * f frees 400 blocks through a pointer saved at the start, t writes to 64 MiB, and x calls exec.
 */
#include "target.h"

#include <dlfcn.h>
#include <string.h>

enum { MIB = 1 << 20 };

static void *volatile kept;

NAMED void leak(void)
{
	kept = calloc(8, MIB);
	KEEP_FRAME();
}

NAMED static void touch(void)
{
	for (int i = 0; i < 1024; i++) {
		kept = memset(malloc(MIB / 16), 1, MIB / 16);
		burn(100000);
	}
}

/* Each block starts a little further on, so that none takes the address of an earlier one. */
NAMED static void free_unseen(void (*release)(void *))
{
	for (int i = 0; i < 400; i++) {
		kept = malloc(64);
		release(memset(malloc(MIB / 10), 1, MIB / 10));
	}
}

int main(int argc, char **argv)
{
	void (*volatile release)(void *) = free;
	void *library = NULL;
	char line[8];
	for (ready(); argc && fgets(line, sizeof line, stdin); ready()) {
		if (*line == 'l')
			leak();
		if (*line == 'd')
			library = dlopen("./library.so", RTLD_LAZY);
		if (*line == 'p')
			((void (*)(void))dlsym(library, "leak"))();
		if (*line == 'f')
			free_unseen(release);
		if (*line == 't')
			touch();
		if (*line == 'x')
			execv(argv[0], argv);
	}
}
