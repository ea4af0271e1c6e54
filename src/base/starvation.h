/* A thread that changes another's priority when that one is runnable but runs too little. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct starvation_rule {
	bool of_real_time; /* it applies while the thread has such a priority, or else while it has none */
	int64_t period_ns, least_cpu_ns;
	bool (*remedy)(pid_t tid);
};

struct starvation_guard {
	bool started;
	pthread_t thread;
	sem_t changed;
	_Atomic bool ending;
	_Atomic bool is_needed; /* the thread may clear this while the rule does not apply */
	_Atomic bool has_acted;
	const struct starvation_rule *rule;
	pid_t tid;       /* of the guarded thread */
	clockid_t clock; /* likewise */
};

/*
 * Guards the calling thread. The guard must be in the other class, or it would starve too: it inherits the
 * caller's real-time priority, or gives that up. A second call only sets `is_needed`.
 */
void starvation_guard_start(struct starvation_guard *guard, const struct starvation_rule *rule);
void starvation_guard_stop(struct starvation_guard *guard);
