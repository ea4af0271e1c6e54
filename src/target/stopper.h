/*
 * Stopping threads for an instant. A thread is traced only from the request to its release, so
 * between samples nothing in the target can depend on pidprof.
 *
 * One thread of pidprof makes all these calls, and SIGCHLD is blocked in every thread. When that
 * thread ends, the kernel releases whatever it still traces.
 */
#pragma once

#include "base/vec.h"
#include "target/syscalls.h"

#include <sys/types.h>
#include <sys/user.h>

enum stop_phase {
	STOP_NONE,
	STOP_ASKED,
	STOP_HELD,
	STOP_UNWANTED, /* still traced, and to be let go as soon as the kernel allows */
};

struct stop {
	enum stop_phase phase;
	pid_t pid, tid;
	int signal; /* one that was on its way to the thread, and is passed on at release */
	bool by_job_control;
	struct user_regs_struct user;
};

struct stopper {
	VEC(struct stop *) traced;
	pid_t own_child; /* whose exit status is not the stopper's to collect */
};

enum stop_answer { STOP_COMING, STOP_NO_THREAD, STOP_REFUSED };
enum stop_event { EVENT_NONE, EVENT_EXIT, EVENT_SIGNAL, EVENT_TRAP };

/* Decodes waitid's si_code and si_status. */
enum stop_event stop_event_of(int code, int status);

void stopper_init(struct stopper *stopper, pid_t own_child);
void stopper_deinit(struct stopper *stopper);

/* `stop` must stay in place until its phase is STOP_NONE again. */
enum stop_answer stopper_ask(struct stopper *stopper, struct stop *stop, pid_t pid, pid_t tid);

/* Some kernels drop the request when an exec ends the thread's siblings. Harmless if it still stands. */
void stopper_ask_again(const struct stop *stop);

/* A thread that has newly stopped and is now held, or NULL. Never waits. */
struct stop *stopper_poll(struct stopper *stopper);

/*
 * Polling passes over held threads. Whoever takes a SIGCHLD while holding some must call this, or
 * one that an exec has killed would block both the exec and the next request.
 */
void stopper_reap(const struct stopper *stopper);

/* Sleeps until a stop may have come, or for `limit_ns`, and then reaps. SIGCHLD must be blocked. */
void stopper_sleep(const struct stopper *stopper, int64_t limit_ns);

void stopper_release(struct stopper *stopper, struct stop *stop);

/* Records why the thread is stopped, from waitid's si_status. */
void stop_note_cause(struct stop *stop, int status);

void stop_registers(const struct stop *stop, struct registers *registers);

/* The call that the thread is in or is leaving, or NO_SYSCALL. */
static inline int stop_syscall(const struct stop *stop)
{
	return (int)stop->user.orig_rax;
}

struct system_call stop_call(const struct stop *stop);

/* The stop broke into a wait, which the thread will take up again. */
bool stop_broke_wait(const struct stop *stop);
