/* Sleeps inside a library, and as long with it unloaded, many times over. Its maps are slow to read. */
#include "target.h"

#include <dlfcn.h>
#include <sys/mman.h>

NAMED static void nap(void)
{
	usleep(20000);
	KEEP_FRAME();
}

int main(int count, char **arguments)
{
	enum { MAPPINGS = 3000, LOADS = 30 };
	for (int i = 0; i < MAPPINGS; i++)
		if (mmap(NULL, 1, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
		    MAP_FAILED)
			return 1;
	ready();
	await_nudge();
	for (int i = 0; i < LOADS; i++, nap()) {
		void *library = dlopen(arguments[count - 1], RTLD_NOW);
		if (!library)
			return 1;
		((void (*)(void (*)(void)))dlsym(library, "plugin_enter"))(nap);
		dlclose(library);
	}
	ready();
	await_nudge();
}
