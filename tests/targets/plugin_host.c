/* Loads each library in turn and stays in it until nudged. With JAIL set, does so in that chroot. */
#include "stay.h"

#include <dlfcn.h>

int main(int count, char **arguments)
{
	const char *jail = getenv("JAIL");
	if (jail && chroot(jail))
		return 1;
	for (int i = 1; i < count; i++) {
		void *library = dlopen(arguments[i], RTLD_NOW);
		if (!library)
			return 1;
		((void (*)(void (*)(void)))dlsym(library, "plugin_enter"))(stay);
		dlclose(library);
	}
	return 0;
}
