/*
 * Loads ./plugin.so in the manner of its first argument, and calls the function that each line names.
 * With "waits" as the second, another thread sits out waits of an hour.
 */
#include "target.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/epoll.h>

static void *wait_an_hour(void *unused)
{
	epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, 3600000);
	exit(1);
	return unused;
}

int main(int argc, char **argv)
{
	void *plugin = strcmp(argv[1], "namespace") == 0
			       ? dlmopen(LM_ID_NEWLM, "./plugin.so", RTLD_LAZY)
			       : dlopen("./plugin.so",
					RTLD_LAZY | (strcmp(argv[1], "deep") == 0 ? RTLD_DEEPBIND : 0));
	if (argc > 2)
		start_thread(wait_an_hour, NULL);
	char line[32];
	for (ready(); plugin && fgets(line, sizeof line, stdin); ready())
		((void (*)(void))dlsym(plugin, strtok(line, "\n")))();
	return !plugin;
}
