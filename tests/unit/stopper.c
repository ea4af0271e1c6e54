#include "unit.h"

#include "ptrace/stopper.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_S = 20 };

static void *tell_id_and_sleep(void *pipe_end)
{
	pid_t tid = gettid();
	if (write(*(int *)pipe_end, &tid, sizeof tid) > 0)
		pause();
	return NULL;
}

/* Starts a second thread, and at the first byte of input execs a program that ends with the input. */
static void exec_when_told(int input, int output)
{
	pthread_t sibling;
	char byte;
	if (dup2(input, STDIN_FILENO) >= 0 && !pthread_create(&sibling, NULL, tell_id_and_sleep, &output) &&
	    read(input, &byte, 1) > 0)
		execlp("cat", "cat", NULL);
	_exit(1);
}

/* The exec holds the lock that the second request needs until the first thread has been reaped. */
TEST(a_request_after_a_sleep_does_not_deadlock_with_an_exec)
{
	int down[2], up[2], status;
	assert_int_equal(pipe(down) | pipe(up), 0);
	pid_t pid = fork(), tid;
	if (!pid) {
		close(down[1]);
		exec_when_told(down[0], up[1]);
	}
	alarm(PATIENCE_S);
	assert_int_equal(read(up[0], &tid, sizeof tid), sizeof tid);

	sigset_t child, before;
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &child, &before);
	struct process process;
	struct thread_files leader, sibling;
	struct stop leader_stop, sibling_stop;
	struct stopper stopper;
	siginfo_t info;
	assert_true(process_open(&process, pid));
	thread_files_init(&leader, &process, pid);
	thread_files_init(&sibling, &process, tid);
	stopper_init(&stopper, RISK_NONE, pid);

	assert_true(stopper_ask(&stopper, &sibling_stop, &sibling, RISK_NONE));
	assert_int_equal(write(down[1], "", 1), 1);
	do
		assert_int_equal(waitid(P_PID, (id_t)tid, &info, WEXITED | WNOWAIT | __WALL), 0);
	while (stop_event_of(info.si_code, info.si_status) != EVENT_EXIT);
	stopper_sleep(&stopper, SECOND, 0);
	assert_true(stopper_ask(&stopper, &leader_stop, &leader, RISK_NONE));

	stopper_drain(&stopper, false);
	stopper_deinit(&stopper);
	thread_files_deinit(&leader);
	thread_files_deinit(&sibling);
	process_close(&process);
	assert_int_equal(close(down[0]) | close(down[1]) | close(up[0]) | close(up[1]), 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	alarm(0);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}
