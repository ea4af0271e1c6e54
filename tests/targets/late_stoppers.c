/*
 * Spinning threads, so many that most must wait for a CPU before they can stop, while the main thread runs
 * each library that it is given in turn, at a nudge.
 */
#include "target.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
	for (int i = 0; i < 6; i++)
		start_thread(spinner, NULL);
	for (int i = 1; i < argc; i++) {
		ready();
		await_nudge();
		((void (*)(void))dlsym(dlopen(argv[i], RTLD_NOW), "run_until_nudged"))();
	}
}
