/* Loads two libraries in turn without end, and works for 5 ms in each under a caller of its own. */
#include "target.h"

#include <dlfcn.h>

NAMED static void work(void)
{
	for (int64_t end = clock_ns(CLOCK_MONOTONIC) + 5000000; clock_ns(CLOCK_MONOTONIC) < end;)
		burn(1000);
}

static void visit(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	if (!library)
		exit(1);
	((void (*)(void (*)(void)))dlsym(library, "plugin_enter"))(work);
	dlclose(library);
}

NAMED static void via_one(const char *path)
{
	visit(path);
	KEEP_FRAME();
}

NAMED static void via_two(const char *path)
{
	visit(path);
	KEEP_FRAME();
}

int main(int count, char **arguments)
{
	if (count != 3)
		return 2;
	ready();
	for (;;) {
		via_one(arguments[1]);
		via_two(arguments[2]);
	}
}
