/*
 * Obeys a letter on each line: l leaks 8 MiB, d loads ./library.so, p leaks 8 MiB in that,
 * f frees 400 blocks through a pointer saved at the start, t writes to 64 MiB, x calls exec,
 * b allocates and frees as fast as it can for 3 s, s leaks 19 MiB in small blocks, and
 * c leaks 2 MiB among 60 MiB that it frees.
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

NAMED static void burst(void)
{
	for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + 3000000000; clock_ns(CLOCK_MONOTONIC) < end_ns;)
		free(kept = malloc(MIB / 16));
}

NAMED static void leak_slowly(int kibibytes, int frees_for_each)
{
	for (int i = 0; i < kibibytes; i++) {
		for (int j = 0; j < frees_for_each; j++)
			free(kept = malloc(1024));
		kept = malloc(1024);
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
		if (*line == 'b')
			burst();
		if (*line == 's')
			leak_slowly(19 * 1024, 0);
		if (*line == 'c')
			leak_slowly(2 * 1024, 30);
		if (*line == 'x')
			execv(argv[0], argv);
	}
}
