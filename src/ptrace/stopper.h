/*
 * Stopping threads for an instant. A thread is traced only from the request to its release, so
 * between samples nothing in the target can depend on pidprof.
 *
 * One thread of pidprof makes all these calls, and SIGCHLD is blocked in every thread. When that
 * thread ends, the kernel releases whatever it still traces.
 */
#pragma once

#include "ptrace/busy_period.h"
#include "ptrace/stopper_state.h"

void stopper_init(struct stopper *stopper, enum stop_risk tolerated, pid_t own_child);
void stopper_deinit(struct stopper *stopper);

/*
 * False if `risk`, which comes from stop_policy.h, is more than is tolerated; if the thread has begun to exit
 * or dump core; or if the kernel refuses. `stop` must stay in place until its phase is STOP_NONE again.
 */
must_check bool stopper_ask(struct stopper *stopper, struct stop *stop, struct thread_files *thread,
			    enum stop_risk risk);

/* Some kernels drop the request when an exec ends the thread's siblings. Harmless if it still stands. */
void stopper_ask_again(const struct stop *stop);

/* A thread that has newly stopped and is now held, or that has been dismissed; or NULL. Never waits. */
struct stop *stopper_poll(struct stopper *stopper);

/* Call it often while threads are held for long. It takes late stops, and reaps what an exec has killed. */
void stopper_tend(struct stopper *stopper);

/*
 * Sleeps until a stop may have come, or `other_signal` unless that is 0, or for `limit_ns`. It also reaps
 * the threads that an exec has killed, which would block both the exec and the next request.
 */
void stopper_sleep(struct stopper *stopper, int64_t limit_ns, int other_signal);

/* Resumes a held thread with a ptrace request and waits. Returns its next stop's status, or 0 if none comes.
 */
int stopper_step(struct stopper *stopper, const struct stop *stop, int request);

/* Has a held thread replay the hidden call that it is to restart, and waits. If that fails it is no longer
 * held. */
void stopper_replay(struct stopper *stopper, struct stop *stop);

/* Returns how long the thread was stopped. */
int64_t stopper_release(struct stopper *stopper, struct stop *stop);

/*
 * How long to wait for the stops that are still to come before ending the tracer. A caller that may soon stop
 * the thread again waits `for_reruns` too, or the call might never finish.
 */
int64_t stopper_patience(const struct stopper *stopper, bool for_reruns);

/* Lets go of every thread, those that have yet to stop too. Returns the longest of their pauses. */
int64_t stopper_drain(struct stopper *stopper, bool for_reruns);

/*
 * For when pidprof is about to die: no stopper asks for another stop, and this waits briefly for those under
 * way, whose calls nobody would repair. Safe in a signal handler.
 */
void stoppers_wind_down(void);
