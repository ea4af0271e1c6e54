/* One thread's ptrace stop, from the request to the release. */
#pragma once

#include "arch/arch.h"

#include <signal.h>
#include <sys/types.h>

enum stop_phase {
	STOP_NONE,
	STOP_ASKED,
	STOP_HELD,
	STOP_UNWANTED, /* still traced, and to be let go as soon as the kernel allows */
};

enum rerun {
	RERUN_NONE,
	/* A call that a stop undoes is run again to its end, with the thread traced but not interrupted. */
	RERUN_ENTERING,
	RERUN_INSIDE,
	/* A hidden call is entered and broken again; see hidden_call.h. */
	RERUN_REPLAY_ENTERING,
	RERUN_REPLAY_INSIDE,
	RERUN_REPLAY_LEAVING,
};

struct stop {
	enum stop_phase phase;
	enum rerun rerun;
	pid_t pid, tid;
	int signal; /* one that was on its way to the thread, and is passed on at release */
	bool by_job_control, was_run_whole, was_reaped;
	int64_t asked_ns;
	int64_t began_ns;       /* the earliest that the thread may have stopped */
	int64_t rerun_pause_ns; /* in the brief stops of a rerun */
	int64_t dismissed_ns;   /* when it was let go unread because its tracer was busy, or 0 */
	struct regset regset;
	struct thread_state state; /* decoded from that */
};

/* The signal of a stop at a system call, under PTRACE_O_TRACESYSGOOD. */
enum { SYSCALL_TRAP = SIGTRAP | 0x80 };

enum stop_event { EVENT_NONE, EVENT_EXIT, EVENT_SIGNAL, EVENT_TRAP, EVENT_CALL };

/* Decodes waitid's si_code and si_status. */
enum stop_event stop_event_of(int code, int status);

/* Records why the thread is stopped, from waitid's si_status. */
void stop_note_cause(struct stop *stop, int status);

/* False if the thread has been killed. */
bool stop_read_registers(struct stop *stop);

/* Returns the bytes read. */
size_t stop_read_vectors(const struct stop *stop, uint8_t bytes[VECTOR_REGSET_LIMIT_BYTES]);

static inline int64_t stop_call_result(const struct stop *stop)
{
	return (int64_t)stop->state.registers.value[REGISTER_RESULT];
}

/* False for one that stays on the stopper's list only until the next poll. */
static inline bool stop_is_traced(const struct stop *stop)
{
	return !stop->dismissed_ns && !stop->was_reaped;
}

static inline bool stop_is_replaying(const struct stop *stop)
{
	return stop->rerun >= RERUN_REPLAY_ENTERING;
}

/* The thread runs its own call again, so it may not stop until that call ends. */
static inline bool stop_is_rerunning_call(const struct stop *stop)
{
	return stop->rerun && !stop_is_replaying(stop);
}

/* The stop broke into a wait, which the thread will take up again. With hidden calls, also true of a thread
 * that was just about to make one. */
bool stop_broke_wait(const struct stop *stop);

/* Whether the signal that the thread has stopped for has a handler. Safe in a signal handler. */
bool stop_signal_is_handled(const struct stop *stop);
