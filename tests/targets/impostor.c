/* Starts a spinning process under the PID that it is given, which takes privilege. */
#include "target.h"

#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>

int main(int argc, char **argv)
{
	pid_t wanted = argc > 1 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
	struct clone_args arguments = { .exit_signal = SIGCHLD,
					.set_tid = (uintptr_t)&wanted,
					.set_tid_size = 1 };
	long pid = syscall(SYS_clone3, &arguments, sizeof arguments);
	if (pid < 0)
		return 77;
	if (!pid)
		spinner(NULL);
	ready();
	await_nudge();
}
