/* Work whose timing could mislead a sampler: rhythms NAME..., a thread for each. Given a line, it prints the
 * first part's share of the work, and then the work's share of the CPU time. */
#include "target.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

enum { MS = 1000000 };

static volatile int64_t spent[2];

/* Most work is a fixed amount. Work that ends by the clock shrinks when it is preempted, by the sampler too.
 */
static _Thread_local bool makes_up_for_preemption;

static inline __attribute__((always_inline)) void work_until(int which, int64_t end)
{
	enum { PREEMPTION_NS = 50000 };
	int64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	for (int64_t now = clock_ns(CLOCK_MONOTONIC); now < end;) {
		burn(500);
		int64_t round_ns = clock_ns(CLOCK_MONOTONIC) - now;
		now += round_ns;
		end += makes_up_for_preemption && round_ns > PREEMPTION_NS ? round_ns : 0;
	}
	spent[which] += clock_ns(CLOCK_THREAD_CPUTIME_ID) - began;
}

NAMED static void first(int64_t end)
{
	work_until(0, end);
}

NAMED static void second(int64_t end)
{
	work_until(1, end);
}

/* In step with a sampler at 500 Hz. */
static void *periodic(void *unused)
{
	for (;;) {
		int64_t period = clock_ns(CLOCK_MONOTONIC) / (2 * MS) * (2 * MS);
		first(period + MS / 2);
		second(period + 2 * MS);
	}
	return unused;
}

static void *bursts(void *unused)
{
	makes_up_for_preemption = true;
	for (;;) {
		usleep(1000);
		first(clock_ns(CLOCK_MONOTONIC) + MS / 4);
		second(clock_ns(CLOCK_MONOTONIC) + MS * 3 / 4);
	}
	return unused;
}

NAMED static void quick_call(void)
{
	syscall(SYS_getppid);
	KEEP_FRAME();
}

/* A few microseconds of work between system calls that take a small part of that. */
static void *calls(void *unused)
{
	for (;;) {
		for (int64_t end = clock_ns(CLOCK_MONOTONIC) + 5000; clock_ns(CLOCK_MONOTONIC) < end;)
			burn(50);
		quick_call();
	}
	return unused;
}

/* Work that leaves the stack as it was during the wait. */
NAMED static void *call_free(void *unused)
{
	for (int epoll = epoll_create1(0);;) {
		epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, 25);
		for (int round = 0; round < 8000000; round++)
			sink = sink + 1;
	}
	return unused;
}

/* The same, for some tens of microseconds. Only the first rounds read the clock, which takes a call. */
NAMED static void *briefly_call_free(void *unused)
{
	enum { TIMED_ROUNDS = 500 };
	for (int epoll = epoll_create1(0), done = 0;; done++) {
		int64_t began = done < TIMED_ROUNDS ? clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
		epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, 1);
		int64_t woke = began ? clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
		for (int round = 0; round < 100000; round++)
			sink = sink + 1;
		if (began) {
			spent[0] += woke - began;
			spent[1] += clock_ns(CLOCK_THREAD_CPUTIME_ID) - woke;
		}
		if (done == TIMED_ROUNDS)
			ready();
	}
	return unused;
}

NAMED static void descend_and_wait(int epoll, int depth)
{
	if (depth)
		descend_and_wait(epoll, depth - 1);
	else
		epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, 1);
	KEEP_FRAME();
}

NAMED static void wait_below_buffer(int epoll)
{
	volatile char buffer[4096];
	buffer[0] = 0;
	descend_and_wait(epoll, 20);
	buffer[1] = buffer[0];
}

/* Short work that leaves the wait's inner frames as they were. */
static void *shallow(void *unused)
{
	for (int epoll = epoll_create1(0);; first(clock_ns(CLOCK_MONOTONIC) + MS / 3))
		wait_below_buffer(epoll);
	return unused;
}

static void on_alarm(int signal)
{
	(void)signal;
	first(clock_ns(CLOCK_MONOTONIC) + MS / 3);
}

/* Short work in a signal handler, during a read that never ends. */
static void *handled(void *unused)
{
	int ends[2];
	timer_t timer;
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = SIGALRM,
				  ._sigev_un._tid = gettid() };
	signal(SIGALRM, on_alarm);
	if (pipe(ends) || timer_create(CLOCK_MONOTONIC, &event, &timer) ||
	    timer_settime(timer, 0, &(struct itimerspec){ { 0, 2L * MS }, { 0, MS } }, NULL) ||
	    read(ends[0], &(char){ 0 }, 1))
		exit(2);
	return unused;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void *(*body)(void *);
	} rhythms[] = { { "periodic", periodic },
			{ "bursts", bursts },
			{ "calls", calls },
			{ "call_free", call_free },
			{ "shallow", shallow },
			{ "handled", handled },
			{ "briefly_call_free", briefly_call_free } };
	for (int word = 1; word < argc; word++)
		for (size_t i = 0; i < sizeof rhythms / sizeof *rhythms; i++)
			if (!strcmp(argv[word], rhythms[i].name))
				pthread_setname_np(start_thread(rhythms[i].body, NULL), "worker");
	ready();
	await_nudge();
	printf("%f\n", 100. * (double)spent[0] / (double)(spent[0] + spent[1]));
	printf("%f\n", 100. * (double)(spent[0] + spent[1]) / (double)clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}
