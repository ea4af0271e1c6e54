/* floor PID HZ: the least that a ptrace sampler can do. Stop, copy registers and 8 KiB of stack, resume. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>

static int sample(pid_t pid)
{
	static char stack[8192];
	struct user_regs_struct registers = { 0 };
	int status = 0;
	if (ptrace(PTRACE_SEIZE, pid, 0, 0) || ptrace(PTRACE_INTERRUPT, pid, 0, 0))
		return 0;
	while (!waitpid(pid, &status, __WALL | WNOHANG))
		continue;
	ptrace(PTRACE_GETREGS, pid, 0, &registers);
	process_vm_readv(pid, &(struct iovec){ stack, sizeof stack }, 1,
			 &(struct iovec){ (void *)registers.rsp, sizeof stack }, 1, 0);
	return ptrace(PTRACE_DETACH, pid, 0, status >> 16 ? 0L : (long)WSTOPSIG(status)) == 0;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	struct timespec due;
	clock_gettime(CLOCK_MONOTONIC, &due);
	while (sample(atoi(argv[1]))) {
		long ns = due.tv_nsec + 1000000000 / atoi(argv[2]);
		due = (struct timespec){ due.tv_sec + ns / 1000000000, ns % 1000000000 };
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
}
