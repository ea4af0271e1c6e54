/*
 * Gives a thread its real-time priority back when it runs too little without. Among a thousand runnable
 * threads a fair share is a thousandth of a CPU, and a capture of seconds would burden the target for a
 * minute.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/types.h>

struct starvation_guard {
	bool started;
	pthread_t thread;
	sem_t changed;
	_Atomic bool ending;
	_Atomic bool is_needed; /* the thread clears this when it has its priority again */
	bool (*promote)(pid_t tid);
	pid_t tid;       /* of the guarded thread */
	clockid_t clock; /* likewise */
};

/* Guards the calling thread, whose real-time priority the guard inherits. Does nothing the second time. */
void starvation_guard_start(struct starvation_guard *guard, bool (*promote)(pid_t tid));
void starvation_guard_stop(struct starvation_guard *guard);
