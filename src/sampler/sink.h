/*
 * What the sampler emits: timed samples for wall time, CPU samples, and the kernel's account of each thread's
 * CPU time. A sink consumes them. counting/ adds them up for a profile; snapshot/live.c keeps one for each
 * thread.
 *
 * The calls come from the sampler's thread, or from sampler_take's caller once that has stopped. They delay
 * the next tick, so they must be quick.
 */
#pragma once

#include "base/clock.h"
#include "proc/thread.h"
#include "sampler/batch.h"
#include "sampler/threads/switch_time.h"
#include "stack/capture.h"
#include "stack/identity.h"

enum state {
	STATE_RUNNING,
	STATE_QUEUED,
	STATE_SLEEPING,
	STATE_UNINTERRUPTIBLE,
	STATE_STOPPED,
	STATE_UNKNOWN, /* only in a core file */
};

/*
 * A runnable thread is seldom stopped just to learn its stack. These stand in: it has one of the stacks of
 * its CPU samples, or it has been woken and still has the stack of one of its waits.
 */
#define STACK_OF_CPU_SAMPLES NO_ID
#define STACK_OF_WAITS (NO_ID - 1)

static inline bool stack_is_known(uint32_t stack)
{
	return stack < STACK_OF_WAITS;
}

/* What a thread was seen doing. It can be a table's key. */
struct observation {
	uint32_t stack;  /* among the batch's */
	int16_t syscall; /* the number of the call that it waits in, or NO_SYSCALL */
	uint8_t state;   /* an enum state */
	uint8_t gil;     /* an enum gil */
};

/*
 * A point in a capture: how many ticks came before it, and its time. For a tick that is the start of its slot
 * in the schedule. The jittered instant would not do: a tick early in its slot would weigh more, which
 * misleads about work of the same period.
 */
struct moment {
	int64_t tick, ns;
};

/* One sample covers all the ticks for which a thread is known not to have moved, so an idle thread costs
 * nothing. */
struct timed_sample {
	struct observation observation;
	struct moment from, to;
	uint32_t flags; /* SPAN_HIDES_WAIT and SPAN_IS_SPARSE */
};

/* A thread's stack at an instant when it had a CPU. */
struct cpu_sample {
	uint32_t stack;
	uint8_t gil;
	bool in_kernel;      /* the stack ends in kernel frames */
	bool timed;          /* the same stack also goes into a timed sample */
	int64_t weight_ns;   /* the CPU time that such a sample stands for, on average */
	int64_t ns;          /* when it was taken, to within a tick */
	int64_t measured_ns; /* CPU time that the same stack is known to have used about then */
	int64_t span_ns;     /* for how long it kept that stack, if it was in a long system call */
	bool in_brief_phase; /* see threads/burst_phase.h */
	bool at_wait;        /* a probe found it in one of the calls in which it waits */
};

enum thread_fate { THREAD_LIVES, THREAD_ENDED, THREAD_ENDED_WITH_PROCESS };

/* A sink may keep what it likes for each thread and each process, behind a pointer that starts as NULL. */
typedef void *sink_state;

/* Follows a thread's samples, when it ends and at the end of each batch. */
struct thread_report {
	struct identity identity;
	enum thread_fate fate;
	bool short_lived;            /* it began during the capture, only a few ticks ago */
	int64_t cpu_ns;              /* since its last report */
	int64_t window_ns;           /* the length of the batch, if that ends here; otherwise 0 */
	double unseen_share;         /* of the CPU time: system time, where only user time may be sampled */
	double brief_share;          /* of the CPU time: in phases of brief bursts */
	struct switch_cost switches; /* the part of the CPU time that is owed to its waits */
	sink_state *state, *process_state;
};

/* Follows the reports of a process's threads, when it ends and at the end of each batch. */
struct process_report {
	pid_t pid;
	const char *name;
	bool ended;
	int64_t unclaimed_cpu_ns; /* of threads after their last reading, or of those that no tick saw */
	int64_t children_cpu_ns;  /* the same of child processes */
	double unseen_share;
	sink_state *state;
};

/* Less CPU time than this is only the lag between readings, or a long-lived thread's last moments. */
#define CPU_NOISE_NS (20 * MILLISECOND)

struct sample_sink {
	void (*add_sample)(struct sample_sink *self, sink_state *thread, const struct timed_sample *sample);
	void (*add_cpu_sample)(struct sample_sink *self, sink_state *thread, const struct cpu_sample *sample);
	void (*report_thread)(struct sample_sink *self, struct batch *batch,
			      const struct thread_report *report);
	void (*forget_thread)(sink_state thread);
	/* The rest may be NULL. */
	/* What lies behind the thread's latest observation. */
	void (*note_capture)(sink_state *thread, const struct stack_capture *capture);
	void (*report_process)(struct sample_sink *self, struct batch *batch,
			       const struct process_report *report);
	void (*forget_process)(sink_state process);
	/* The batch is about to be returned by sampler_take; later calls belong to the next. */
	void (*end_batch)(struct sample_sink *self, struct batch *batch);
};

/* As profiles and dumps show them. The last two may be "". */
const char *observation_state_text(struct observation observation);
const char *observation_gil_text(struct observation observation);
struct syscall_text {
	char text[32];
} observation_syscall_text(struct observation observation, const struct arch *arch);
