/*
 * A thread that frees the sampler from a CPU that it cannot get.
 *
 * The kernel cannot move a pinned thread out of a real-time one's way, and whatever the sampler had
 * asked to stop would stay stopped meanwhile.
 */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct watchdog {
	bool started;
	pthread_t thread, sampler;
	pid_t sampler_tid;
	cpu_set_t allowed;
	int timer;
	_Atomic bool ending;
	_Atomic bool unpinned; /* the sampler was late, and may now run on any CPU */
	_Atomic int cpu;       /* that it was to be on */
	_Atomic int64_t expected_ns;
	_Atomic int64_t freed_ns; /* the last time that it could not run at all */
	_Atomic int starved_cpu;
};

/* Guards the calling thread, which must not be pinned yet. False if the system has no thread to spare. */
bool watchdog_start(struct watchdog *watchdog, const cpu_set_t *allowed);
void watchdog_stop(struct watchdog *watchdog);

/* The sampler is to be running on that CPU by then, and to call this again soon after. */
void watchdog_expect(struct watchdog *watchdog, int cpu, int64_t ns);
void watchdog_relax(struct watchdog *watchdog);
