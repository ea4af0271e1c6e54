/* An exec holds the lock that PTRACE_SEIZE needs until the tracer has reaped the threads that it killed. */
#include "unit.h"

#include "proc/field.h"
#include "ptrace/stopper.h"

#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_S = 20 };
enum { LEADER, SLEEPER, EXECUTOR, THREADS };

/* A child whose last thread execs `cat` at the first byte of input. */
struct exec_target {
	struct process process;
	struct thread_files threads[THREADS];
	struct stop stops[THREADS];
	struct stopper stopper;
	int input;
	sigset_t signals_before;
};

static void tell_id(void)
{
	pid_t tid = gettid();
	if (write(STDOUT_FILENO, &tid, sizeof tid) < 0)
		_exit(1);
}

static void *exec_when_told(void *unused)
{
	char byte;
	tell_id();
	if (read(STDIN_FILENO, &byte, 1) > 0)
		execlp("cat", "cat", unused);
	_exit(1);
}

static void *start_next_and_sleep(void *is_leader)
{
	pthread_t next;
	tell_id();
	if (!pthread_create(&next, NULL, is_leader ? start_next_and_sleep : exec_when_told, NULL))
		pause();
	_exit(1);
}

static void begin(struct exec_target *target)
{
	int down[2], up[2];
	*target = (struct exec_target){ 0 };
	assert_int_equal(pipe(down) | pipe(up), 0);
	pid_t pid = fork(), tid;
	if (!pid) {
		close(down[1]);
		dup2(down[0], STDIN_FILENO);
		dup2(up[1], STDOUT_FILENO);
		start_next_and_sleep(&pid);
	}
	alarm(PATIENCE_S);
	assert_true(process_open(&target->process, pid));
	for (int i = 0; i < THREADS; i++) {
		assert_int_equal(read(up[0], &tid, sizeof tid), sizeof tid);
		thread_files_init(&target->threads[i], &target->process, tid);
	}
	assert_int_equal(close(down[0]) | close(up[0]) | close(up[1]), 0);
	target->input = down[1];
	sigset_t child;
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &child, &target->signals_before);
	stopper_init(&target->stopper, RISK_NONE, pid);
}

static bool ask(struct exec_target *target, int thread)
{
	return stopper_ask(&target->stopper, &target->stops[thread], &target->threads[thread], RISK_NONE);
}

/* Returns once the exec waits for the stopper. */
static void kill_traced_sleeper_by_exec(struct exec_target *target)
{
	siginfo_t info;
	assert_true(ask(target, SLEEPER));
	assert_int_equal(write(target->input, "", 1), 1);
	do
		assert_int_equal(
			waitid(P_PID, (id_t)target->threads[SLEEPER].tid, &info, WEXITED | WNOWAIT | __WALL),
			0);
	while (stop_event_of(info.si_code, info.si_status) != EVENT_EXIT);
}

static void assert_runs_free_to_its_end(struct exec_target *target)
{
	int status;
	char tracer[16];
	pid_t pid = target->process.pid;
	while (target->stopper.traced.count)
		stopper_drain(&target->stopper, false);
	assert_true(proc_read_field(pid, "status", "\nTracerPid:\t", tracer, sizeof tracer));
	assert_int_equal(*tracer, '0');
	stopper_deinit(&target->stopper);
	for (int i = 0; i < THREADS; i++)
		thread_files_deinit(&target->threads[i]);
	process_close(&target->process);
	close(target->input);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	alarm(0);
	pthread_sigmask(SIG_SETMASK, &target->signals_before, NULL);
}

TEST(a_request_after_a_sleep_does_not_deadlock_with_an_exec)
{
	struct exec_target target;
	begin(&target);
	kill_traced_sleeper_by_exec(&target);
	stopper_sleep(&target.stopper, SECOND, 0);
	ask(&target, EXECUTOR);
	assert_runs_free_to_its_end(&target);
}

TEST(a_thread_that_takes_the_id_of_a_dismissed_leader_is_released)
{
	struct exec_target target;
	begin(&target);
	assert_true(ask(&target, LEADER));
	stopper_begin_busy(&target.stopper);
	while (!*(volatile int64_t *)&target.stops[LEADER].dismissed_ns)
		sched_yield();
	stopper_end_busy(&target.stopper);
	/* As if the request had come just after the start of the exec. */
	pid_t executor = target.threads[EXECUTOR].tid;
	assert_true(ask(&target, EXECUTOR));
	assert_int_equal(waitpid(executor, NULL, __WALL), executor);
	assert_int_equal(ptrace(PTRACE_CONT, executor, 0, 0), 0);
	assert_int_equal(write(target.input, "", 1), 1);
	while (thread_read_stat(&target.threads[EXECUTOR], &(struct thread_stat){ 0 }))
		sched_yield();
	assert_runs_free_to_its_end(&target);
}

TEST(an_exec_does_not_wait_for_the_end_of_a_tended_hold)
{
	struct exec_target target;
	begin(&target);
	kill_traced_sleeper_by_exec(&target);
	target.stops[SLEEPER].phase = STOP_HELD;
	stopper_tend(&target.stopper);
	assert_true(target.stops[SLEEPER].was_reaped);
	assert_runs_free_to_its_end(&target);
}
