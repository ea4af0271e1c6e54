/*
 * Loads ./plugin.so in the manner of its first argument, and calls the function that each line names.
 * With "waits" as the second, another thread sits out a wait of an hour; with "blocks", many wait with no
 * timeout.
 */
#include "target.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

static void *wait_an_hour(void *unused)
{
	epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, 3600000);
	exit(1);
	return unused;
}

static void *block(void *number)
{
	int pair[2], way = (int)(intptr_t)number;
	if (way == 0 && mkfifo("fifo", 0600) == 0)
		sink = (unsigned long)read(open("fifo", O_RDWR), pair, 1);
	else if (way == 1 && socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0)
		recv(pair[0], pair, 1, 0);
	else if (way == 2 && flock(open(".", O_RDONLY), LOCK_EX) == 0)
		flock(open(".", O_RDONLY), LOCK_EX);
	else
		epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, -1);
	exit(1);
}

int main(int argc, char **argv)
{
	void *plugin = strcmp(argv[1], "namespace") == 0
			       ? dlmopen(LM_ID_NEWLM, "./plugin.so", RTLD_LAZY)
			       : dlopen("./plugin.so",
					RTLD_LAZY | (strcmp(argv[1], "deep") == 0 ? RTLD_DEEPBIND : 0));
	if (argc > 2 && *argv[2] == 'w')
		start_thread(wait_an_hour, NULL);
	for (intptr_t i = 0; argc > 2 && *argv[2] == 'b' && i < 100; i++)
		start_thread(block, (void *)i);
	char line[32];
	for (ready(); plugin && fgets(line, sizeof line, stdin); ready())
		((void (*)(void))dlsym(plugin, strtok(line, "\n")))();
	return !plugin;
}
