#include "target/hold.h"

#include "base/clock.h"
#include "base/file.h"
#include "target/memory.h"
#include "target/thread.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define STOP_WAIT_NS (20 * MILLISECOND)
#define DRAIN_NS (250 * MILLISECOND)

#define GET_RSEQ_CONFIGURATION 0x420f

static void await_stops(struct hold *hold, int64_t patience_ns, bool release)
{
	for (int64_t deadline_ns = clock_now() + patience_ns;;) {
		for (struct stop *stop; (stop = stopper_poll(&hold->stopper));)
			if (release)
				stopper_release(&hold->stopper, stop);
		bool awaited = false;
		vec_each (stop, &hold->stopper.traced)
			awaited |= (*stop)->phase == STOP_ASKED;
		if (!awaited || clock_now() >= deadline_ns)
			return;
		stopper_sleep(&hold->stopper, MIN(deadline_ns - clock_now(), MILLISECOND));
	}
}

static struct stop *ask(struct hold *hold, pid_t tid)
{
	struct stop *stop = allocate(1, sizeof *stop);
	vec_push(&hold->stops, stop);
	return stopper_ask(&hold->stopper, stop, hold->process->pid, tid) == STOP_COMING ? stop : NULL;
}

/* In order of how little a stop would disturb the thread. */
enum ease { UNSTOPPABLE, RESTARTS_TIMEOUT, WAITS_ON, RUNNING };

static enum ease ease_of(const struct process *process, pid_t tid)
{
	scoped(thread_files_deinit) struct thread_files files;
	thread_files_init(&files, process, tid);
	struct thread_stat stat;
	struct system_call call;
	if (!thread_read_stat(&files, &stat) || stat.exiting || stat.kernel_worker ||
	    (stat.state != 'R' && stat.state != 'S'))
		return UNSTOPPABLE;
	if (stat.state == 'R' || thread_locate(&files, &call, &(struct registers){ 0 }) != THREAD_BLOCKED)
		return RUNNING;
	if (syscall_ignores_stop(&call))
		return WAITS_ON;
	return syscall_only_waits(call.number) || call.number == SYS_read || call.number == SYS_recvfrom ||
			       call.number == SYS_recvmsg
		       ? RESTARTS_TIMEOUT
		       : UNSTOPPABLE;
}

/* The kernel aborts a restartable sequence by the instruction pointer, which borrowing would hide from it. */
static bool may_be_in_sequence(const struct stop *stop)
{
	struct {
		uint64_t area;
		uint32_t size, signature, flags, padding;
	} rseq = { 0 };
	uint64_t sequence = 0;
	return stop_syscall(stop) < 0 && ptrace(GET_RSEQ_CONFIGURATION, stop->tid, sizeof rseq, &rseq) > 0 &&
	       rseq.area && memory_read(stop->tid, rseq.area + sizeof sequence, &sequence, sizeof sequence) &&
	       sequence;
}

static bool can_be_borrowed(const struct stop *stop)
{
	enum { CODE_SEGMENT_64 = 0x33 };
	return stop && stop->phase == STOP_HELD && !stop->signal && !stop->by_job_control &&
	       stop->user.cs == CODE_SEGMENT_64 && !may_be_in_sequence(stop);
}

struct stop *hold_borrow_thread(struct hold *hold)
{
	vec_each (stop, &hold->stops)
		if (can_be_borrowed(*stop))
			return *stop;
	scoped_vec pid_vec tids = { 0 };
	process_list_threads(hold->process, &tids);
	for (enum ease wanted = WAITS_ON; wanted > UNSTOPPABLE; wanted--) {
		vec_each (tid, &tids) {
			struct stop *stop = ease_of(hold->process, *tid) >= wanted ? ask(hold, *tid) : NULL;
			if (!stop)
				continue;
			await_stops(hold, STOP_WAIT_NS, false);
			return can_be_borrowed(stop) ? stop : NULL;
		}
	}
	return NULL;
}

bool hold_write(struct hold *hold, uint64_t address, const void *bytes, size_t size)
{
	if (pwrite(hold->memory, bytes, size, (off_t)address) == (ssize_t)size)
		return true;
	/* A hardened kernel lets only ptrace write to read-only pages. */
	const struct stop *stop = hold_borrow_thread(hold);
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word;
		memcpy(&word, (const char *)bytes + at, sizeof word);
		if (!stop || ptrace(PTRACE_POKEDATA, stop->tid, address + at, word))
			return false;
	}
	return true;
}

struct job {
	const struct process *process;
	void (*work)(struct hold *hold, void *context);
	void *context;
	int64_t held_ns;
};

static void *run(void *argument)
{
	struct job *job = argument;
	scoped_free char *path = text_format("/proc/%d/mem", process_live_thread(job->process));
	struct hold hold = { .process = job->process, .memory = open(path, O_RDWR | O_CLOEXEC) };
	stopper_init(&hold.stopper, 0);
	scoped_vec pid_vec tids = { 0 };
	process_list_threads(job->process, &tids);
	int64_t began = 0;
	vec_each (tid, &tids)
		if (ease_of(job->process, *tid) == RUNNING && ask(&hold, *tid) && !began)
			began = clock_now();
	began = began ? began : clock_now();
	await_stops(&hold, STOP_WAIT_NS, false);
	job->work(&hold, job->context);
	vec_each (stop, &hold.stops)
		if ((*stop)->phase == STOP_HELD)
			stopper_release(&hold.stopper, *stop);
	job->held_ns = hold.stops.count ? clock_now() - began : 0;
	await_stops(&hold, DRAIN_NS, true);
	stopper_deinit(&hold.stopper);
	vec_each (stop, &hold.stops)
		free(*stop);
	vec_deinit(&hold.stops);
	fd_release(&hold.memory);
	return NULL;
}

int64_t hold_process(const struct process *process, void (*work)(struct hold *hold, void *context),
		     void *context)
{
	struct job job = { process, work, context, 0 };
	pthread_t thread;
	if (pthread_create(&thread, NULL, run, &job) == 0)
		pthread_join(thread, NULL);
	return job.held_ns;
}
