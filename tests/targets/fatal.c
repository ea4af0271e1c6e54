/* Crashes at a nudge, on a second thread, in the way that its argument names. */
#include "target.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

enum { SPARE_STACK_BYTES = 64 << 10 };

static const char *how;
static int *volatile nowhere;
static void (*volatile no_function)(void);

static int is(const char *name)
{
	return strcmp(how, name) == 0;
}

NAMED static void on_crash(int signal)
{
	(void)signal;
	abort();
}

NAMED static void recurse(long depth) // NOLINT(misc-no-recursion)
{
	volatile char room[200];
	room[0] = 0;
	if (depth >= 0)
		recurse(depth + 1);
	sink = (unsigned long)room[0];
}

NAMED static void misbehave(void)
{
	if (is("abort"))
		abort();
	else if (is("overflow") || is("handled-overflow"))
		recurse(0);
	else if (is("call"))
		no_function();
	else if (is("vdso"))
		clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec *)nowhere);
	else
		*nowhere = 1;
	KEEP_FRAME();
}

NAMED static void *culprit(void *unused)
{
	static char spare[SPARE_STACK_BYTES];
	sigaltstack(&(stack_t){ .ss_sp = spare, .ss_size = sizeof spare }, NULL);
	ready();
	await_nudge();
	misbehave();
	KEEP_FRAME();
	return unused;
}

static char *reserve(size_t bytes)
{
	char *start =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (start == MAP_FAILED)
		exit(2);
	return start;
}

int main(int argc, char **argv)
{
	how = argc > 1 ? argv[1] : "";
	if (is("handled") || is("handled-overflow"))
		sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_crash, .sa_flags = SA_ONSTACK },
			  NULL);
	if (is("sparse"))
		*reserve((size_t)6 << 30) = 1;
	pthread_join(start_thread(culprit, NULL), NULL);
	return 0;
}
