/*
 * Works and waits under a seccomp filter that kills it for any call but those it makes. Exits at a nudge,
 * with 1 if a wait ended early or failed. With an argument, it tests for seccomp at a first nudge, and sets
 * the filter up at a second.
 */
#include "target.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>

#define ALLOW(name)                                                                                          \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

enum { MILLISECOND = 1000000 };

static void *volatile block;

static void enter_sandbox(bool by_prctl)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		ALLOW(clock_nanosleep),
		ALLOW(clock_gettime),
#ifdef SYS_poll
		ALLOW(poll),
#else
		ALLOW(ppoll),
#endif
		ALLOW(futex),
		ALLOW(write),
		ALLOW(mmap),
		ALLOW(munmap),
		ALLOW(brk),
		ALLOW(exit_group),
#ifdef ALLOWS_HOOKS
		ALLOW(memfd_create),
		ALLOW(madvise),
		ALLOW(close),
		ALLOW(gettid),
#endif
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { sizeof rules / sizeof *rules, rules };
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    (by_prctl ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
		      : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter)))
		exit(2);
}

NAMED static void work(void)
{
	free(block = malloc(1 << 20));
	burn(50000);
	KEEP_FRAME();
}

NAMED static bool times_out(int way)
{
	struct timespec span = { 0, MILLISECOND };
	int64_t began = clock_ns(CLOCK_MONOTONIC), end = began + MILLISECOND;
	struct timespec deadline = { end / 1000000000, end % 1000000000 };
	bool timed_out = way == 0 ? nanosleep(&span, NULL) == 0
			 : way == 1
				 ? poll(NULL, 0, 1) == 0
				 : syscall(SYS_futex, &(int){ 0 }, way == 2 ? FUTEX_WAIT : FUTEX_WAIT_BITSET,
					   0, way == 2 ? &span : &deadline, NULL, FUTEX_BITSET_MATCH_ANY) &&
					   errno == ETIMEDOUT;
	return timed_out && clock_ns(CLOCK_MONOTONIC) >= end;
}

int main(int argc, char **argv)
{
	work();
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (argc > 1) {
		ready();
		await_nudge();
		syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL);
		prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL);
		ready();
		await_nudge();
	}
	enter_sandbox(argc == 1 || strcmp(argv[1], "prctl") == 0);
	work();
	if (write(STDOUT_FILENO, "ready\n", 6) < 0)
		return 2;
	for (int round = 0; !is_nudged(); round++) {
		work();
		if (!times_out(round % 4))
			_exit(1);
	}
	_exit(0);
}
