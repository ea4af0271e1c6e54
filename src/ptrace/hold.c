#include "ptrace/hold.h"

#include "base/file.h"
#include "base/worker.h"
#include "proc/memory.h"

#include <fcntl.h>
#include <sys/ptrace.h>

/* Threads that have stopped wait for the rest; a lone one keeps nobody waiting. */
#define STOP_WAIT_NS (20 * MILLISECOND)
#define LONE_STOP_WAIT_NS (250 * MILLISECOND)

#define GET_RSEQ_CONFIGURATION 0x420f

struct timed_wait {
	int64_t timeslices, seen_ns; /* the thread's times on a CPU, when it was last seen waiting */
	int64_t began_after_ns;
};

void holder_init(struct holder *holder, const struct process *process)
{
	*holder = (struct holder){ .process = process,
				   .timed_waits = TABLE_OF(struct timed_wait),
				   .fresh_wait_ns = FRESH_WAIT_NS };
}

void holder_deinit(struct holder *holder)
{
	table_deinit(&holder->timed_waits);
}

static bool wait_is_fresh(struct holder *holder, struct thread_files *files)
{
	struct timed_wait *wait = table_put(&holder->timed_waits, &files->tid, sizeof files->tid, NULL);
	struct schedstat now;
	int64_t now_ns = clock_now();
	if (!thread_read_schedstat(files, &now))
		return false;
	*wait = (struct timed_wait){ now.timeslices, now_ns,
				     now.timeslices == wait->timeslices ? wait->began_after_ns
									: wait->seen_ns };
	return now_ns - wait->began_after_ns < holder->fresh_wait_ns;
}

static enum stop_risk risk_of(struct holder *holder, struct thread_files *files)
{
	struct wait_facts wait;
	enum stop_risk risk = stop_risk_read(files, &wait);
	if (risk != RISK_RESTARTS_TIMEOUT)
		return risk;
	wait.fresh = wait_is_fresh(holder, files);
	return stop_risk_of_wait(&wait);
}

static enum stop_risk risk_by_id(struct holder *holder, pid_t tid)
{
	scoped(thread_files_deinit) struct thread_files files;
	thread_files_init(&files, holder->process, tid);
	return risk_of(holder, &files);
}

static struct stop *stop_of(struct hold *hold, pid_t tid)
{
	return table_put(&hold->stops, &tid, sizeof tid, NULL);
}

/* Asks a thread to stop unless its risk is over `most`. Returns the risk, or RISK_UNSAFE if the kernel
 * refuses. */
static enum stop_risk ask(struct hold *hold, pid_t tid, enum stop_risk most)
{
	scoped(thread_files_deinit) struct thread_files files;
	thread_files_init(&files, hold->holder->process, tid);
	enum stop_risk risk = risk_of(hold->holder, &files);
	if (risk > most)
		return risk;
	/* The wait that the stop restarts must not pass for a new one, or its timeout might never fire. */
	uint32_t wait = table_find(&hold->holder->timed_waits, &tid, sizeof tid);
	if (wait != NO_ID)
		*(struct timed_wait *)table_value(&hold->holder->timed_waits, wait) =
			(struct timed_wait){ 0 };
	return stopper_ask(&hold->stopper, stop_of(hold, tid), &files, risk) ? risk : RISK_UNSAFE;
}

/* True if every thread that was asked is held, or gone. Gives up once none has come for a while. */
static bool await_stops(struct hold *hold, int64_t wait_ns)
{
	for (int64_t deadline_ns = clock_now() + wait_ns;;) {
		while (stopper_poll(&hold->stopper))
			deadline_ns = clock_now() + wait_ns;
		bool awaited = false, hopeless = false;
		vec_each (stop, &hold->stopper.traced) {
			awaited |= (*stop)->phase != STOP_HELD;
			hopeless |= stop_is_rerunning_call(*stop);
		}
		if (!awaited || hopeless || clock_now() >= deadline_ns)
			return !awaited;
		stopper_sleep(&hold->stopper, MIN(deadline_ns - clock_now(), MILLISECOND), 0);
	}
}

struct stop *hold_thread(struct hold *hold, pid_t tid)
{
	scoped(thread_files_deinit) struct thread_files files;
	thread_files_init(&files, hold->holder->process, tid);
	enum stop_risk risk = stop_risk_read(&files, &(struct wait_facts){ 0 });
	if (risk > TOLERATED_ONCE)
		return NULL;
	struct stop *stop = stop_of(hold, tid);
	if (stop->phase == STOP_NONE && stopper_ask(&hold->stopper, stop, &files, risk))
		await_stops(hold, LONE_STOP_WAIT_NS);
	return stop;
}

/* Only reads. The threads in timed waits come first, since they are few and decide the most. */
static bool list_if_all_stoppable(struct holder *holder, pid_vec *blocked, pid_vec *running)
{
	enum { WAIT_LIMIT = 4096 };
	bool possible = true;
	if (table_count(&holder->timed_waits) > WAIT_LIMIT)
		table_deinit(&holder->timed_waits);
	for (uint32_t id = 0; id < table_count(&holder->timed_waits); id++)
		possible &= risk_by_id(holder, *(const pid_t *)table_key(&holder->timed_waits, id)) !=
			    RISK_RESTARTS_TIMEOUT;
	scoped_vec pid_vec tids = { 0 };
	if (possible)
		process_list_threads(holder->process, &tids);
	vec_each (tid, &tids) {
		enum stop_risk risk = risk_by_id(holder, *tid);
		possible &= risk == RISK_NO_USER_CODE || risk <= TOLERATED_ONCE;
		vec_push(risk == RISK_NONE ? running : blocked, *tid);
	}
	return possible;
}

/* Adds to `asked`. False if one of them cannot be stopped. */
static bool ask_each(struct hold *hold, const pid_vec *tids, size_t *asked)
{
	vec_each (tid, tids) {
		enum stop_risk risk =
			stop_of(hold, *tid)->phase ? RISK_NO_USER_CODE : ask(hold, *tid, TOLERATED_ONCE);
		if (risk != RISK_NO_USER_CODE && risk > TOLERATED_ONCE)
			return false;
		/* One at a time, so that pidprof's death can leave no more than one call unrepaired. */
		if (risk >= RISK_NEEDS_REPAIR && risk <= TOLERATED_ONCE && !await_stops(hold, STOP_WAIT_NS))
			return false;
		*asked += risk != RISK_NO_USER_CODE;
	}
	return true;
}

/* Running threads last, since only they lose by waiting. Until they stop, threads may start others. */
static bool stop_all(struct hold *hold)
{
	enum { PASS_LIMIT = 8 };
	const struct process *process = hold->holder->process;
	scoped_vec pid_vec blocked = { 0 };
	scoped_vec pid_vec tids = { 0 };
	size_t asked = 0;
	if (!list_if_all_stoppable(hold->holder, &blocked, &tids) || !ask_each(hold, &blocked, &asked) ||
	    !ask_each(hold, &tids, &asked))
		return false;
	for (int pass = 0; pass < PASS_LIMIT && await_stops(hold, STOP_WAIT_NS); pass++) {
		process_list_threads(process, &tids);
		asked = 0;
		if (!ask_each(hold, &tids, &asked))
			return false;
		if (!asked && tids.count && tids.count == process_count_threads(process))
			return true;
	}
	return false;
}

/* One that is slow to stop runs none of the program's code meanwhile. */
static bool stop_running(struct hold *hold)
{
	scoped_vec pid_vec tids = { 0 };
	scoped_vec pid_vec running = { 0 };
	process_list_threads(hold->holder->process, &tids);
	vec_each (tid, &tids)
		if (risk_by_id(hold->holder, *tid) == RISK_NONE)
			vec_push(&running, *tid);
	vec_each (tid, &running)
		ask(hold, *tid, RISK_NONE);
	await_stops(hold, STOP_WAIT_NS);
	return !hold->holder->writes_through_thread || hold_borrow_thread(hold);
}

/*
 * The kernel aborts a restartable sequence by the instruction pointer, which borrowing would hide from it.
 * No sequence holds a system call. Before Linux 5.13 nothing more can be known.
 */
static bool may_be_in_sequence(const struct stop *stop)
{
	struct {
		uint64_t area;
		uint32_t size, signature, flags, padding;
	} rseq = { 0 };
	uint64_t sequence = 0;
	if (stop->state.call.number >= 0)
		return false;
	if (ptrace(GET_RSEQ_CONFIGURATION, stop->tid, sizeof rseq, &rseq) <= 0)
		return true;
	return rseq.area &&
	       (!memory_read(stop->tid, rseq.area + sizeof sequence, &sequence, sizeof sequence) || sequence);
}

static bool can_be_borrowed(const struct stop *stop)
{
	return stop->phase == STOP_HELD && !stop->signal && !stop->by_job_control &&
	       !stop->state.in_32_bit_code && !may_be_in_sequence(stop);
}

struct stop *hold_borrow_thread(struct hold *hold)
{
	struct holder *holder = hold->holder;
	vec_each (stop, &hold->stopper.traced)
		if (can_be_borrowed(*stop))
			return *stop;
	scoped_vec pid_vec tids = { 0 };
	process_list_threads(holder->process, &tids);
	for (enum stop_risk most = RISK_WAITS_ON; most <= hold->stopper.tolerated; most++) {
		vec_each (tid, &tids) {
			struct stop *stop = stop_of(hold, *tid);
			enum stop_risk risk = stop->phase ? RISK_UNSAFE : ask(hold, *tid, most);
			if (risk > most)
				continue;
			holder->restarted_timeout |= risk == RISK_RESTARTS_TIMEOUT;
			await_stops(hold, STOP_WAIT_NS);
			return can_be_borrowed(stop) ? stop : NULL;
		}
	}
	return NULL;
}

bool hold_write(struct hold *hold, uint64_t address, const void *bytes, size_t size)
{
	if (pwrite(hold->memory, bytes, size, (off_t)address) == (ssize_t)size)
		return true;
	hold->holder->writes_through_thread = true;
	/* A hardened kernel lets only ptrace write to read-only pages. A thread that was not held during the
	 * caller's checks may since have called exec. */
	for (size_t i = 0, at = 0; i < hold->stopper.traced.count; i++) {
		const struct stop *stop = hold->stopper.traced.items[i];
		for (uint64_t word; stop->phase == STOP_HELD && at < size; at += sizeof word) {
			memcpy(&word, (const char *)bytes + at, sizeof word);
			if (ptrace(PTRACE_POKEDATA, stop->tid, address + at, word))
				return false;
		}
		if (at == size)
			return true;
	}
	return false;
}

struct job {
	struct holder *holder;
	enum hold_scope scope;
	void (*work)(struct hold *hold, void *context);
	void *context;
	int64_t pause_ns;
};

static void *run(void *argument)
{
	struct job *job = argument;
	scoped_free char *path = text_format("/proc/%d/mem", process_live_thread(job->holder->process));
	struct hold hold = { .holder = job->holder,
			     .stops = TABLE_OF(struct stop),
			     .memory = job->scope == HOLD_CHOSEN || job->holder->only_reads
					       ? -1
					       : open(path, O_RDWR | O_CLOEXEC) };
	stopper_init(&hold.stopper,
		     job->holder->may_restart_timeout ? TOLERATED_AS_LAST_RESORT : TOLERATED_ONCE, 0);
	if (job->scope == HOLD_CHOSEN || (job->scope == HOLD_ALL ? stop_all(&hold) : stop_running(&hold)))
		job->work(&hold, job->context);
	job->pause_ns = stopper_drain(&hold.stopper, true);
	stopper_deinit(&hold.stopper);
	table_deinit(&hold.stops);
	fd_release(&hold.memory);
	return NULL;
}

/* In a thread of its own, whose end releases even a thread that never stopped. */
int64_t hold_process(struct holder *holder, enum hold_scope scope,
		     void (*work)(struct hold *hold, void *context), void *context)
{
	struct job job = { holder, scope, work, context, 0 };
	pthread_t thread;
	if (worker_start(&thread, run, &job, &holder->failure))
		pthread_join(thread, NULL);
	return job.pause_ns;
}
