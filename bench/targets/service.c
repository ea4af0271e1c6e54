/* A mostly idle service: three threads wait for good, and a fourth wakes so many times a second for a little
 * work. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

static void *wait_for_work(void *unused)
{
	for (;;)
		pause();
	return unused;
}

int main(int count, char **arguments)
{
	int events = epoll_create1(0), wakes = count > 1 ? (int)strtol(arguments[1], NULL, 10) : 1;
	for (int i = 0; i < 3; i++)
		pthread_create(&(pthread_t){ 0 }, NULL, wait_for_work, NULL);
	puts("ready");
	fflush(stdout);
	for (;;) {
		epoll_wait(events, &(struct epoll_event){ 0 }, 1, wakes ? 1000 / wakes : -1);
		for (volatile int i = 0; i < 20000; i++)
			continue;
	}
}
