/* One long timed wait, under more stack than a first copy holds and a frame that needs its frame pointer. */
#include "target.h"

#include <sys/epoll.h>

NAMED static void wait_in_large_frame(void)
{
	volatile char room[100000];
	room[0] = 0;
	int epoll = epoll_create1(0);
	ready();
	epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, 3600 * 1000);
	room[1] = room[0];
}

NAMED static void frame_of_any_size(size_t bytes)
{
	volatile char *room = __builtin_alloca(bytes);
	room[0] = 0;
	wait_in_large_frame();
	KEEP_FRAME();
}

int main(void)
{
	/* Called through a pointer, it cannot be found by a search of the stack. */
	void (*volatile call)(size_t) = frame_of_any_size;
	call(1000);
}
