/* Preloaded into a server: adds the CPU time of each epoll_wait, by the thread's own clock, to the file
 * "waited" in the folder where the server starts. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>

static __typeof__(epoll_wait) *real_wait;
static _Atomic int64_t *waited_ns;

__attribute__((constructor)) static void start(void)
{
	real_wait = (__typeof__(real_wait))dlsym(RTLD_NEXT, "epoll_wait");
	waited_ns = mmap(NULL, sizeof *waited_ns, PROT_READ | PROT_WRITE, MAP_SHARED,
			 open("waited", O_RDWR | O_CLOEXEC), 0);
	if (waited_ns == MAP_FAILED)
		abort();
}

static int64_t cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
	/* The first two readings give the cost of one, which is not the wait's. */
	int64_t first_ns = cpu_ns(), second_ns = cpu_ns();
	int result = real_wait(epfd, events, maxevents, timeout), error = errno;
	*waited_ns += cpu_ns() - second_ns - (second_ns - first_ns);
	errno = error;
	return result;
}
