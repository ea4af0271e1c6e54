/* shapes THREADS DEPTH [LIBRARY...]: a busy target of any size, with each library on its main stack. */
#include "../../tests/targets/target.h"

#include <dlfcn.h>

static char **libraries;
static int depth;

static void go_on(void)
{
	if (*libraries)
		((void (*)(void (*)(void)))dlsym(dlopen(*libraries++, RTLD_NOW), "pass"))(go_on);
	ready();
	spinner(NULL);
}

NAMED static void descend(int left)
{
	if (left)
		descend(left - 1);
	else
		go_on();
	KEEP_FRAME();
}

NAMED static void *tick_over(void *unused)
{
	for (;;)
		usleep(200000);
	return unused;
}

#ifdef LIBRARY
void pass(void (*next)(void))
{
	next();
	KEEP_FRAME();
}
#else
int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	for (int i = atoi(argv[1]); i > 1; i--)
		start_thread(tick_over, NULL);
	depth = atoi(argv[2]);
	libraries = argv + 3;
	descend(depth);
}
#endif
