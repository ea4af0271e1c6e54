#include "census/native/freeze.h"

#include "proc/pagemap.h"

#include <inttypes.h>

/*
 * A stop begins some timed waits afresh, and a thread's registers cannot be had without one. The hold waits
 * for a moment when all such waits are young: at first within FRESH_WAIT_NS, and then within the first of
 * these.
 */
#define YOUNG_WAIT_NS SECOND
#define STRICT_FOR_NS SECOND
#define PATIENCE_NS (12 * SECOND)

/* To stop one thread, read its registers and let it go. */
#define THREAD_COST_NS (100 * MICROSECOND)

struct freeze {
	struct bulk *bulk;
	thread_roots_vec *threads;
	bool held, copied;
};

static bool reserve(struct census_job *job, struct bulk *bulk, struct error *err)
{
	enum { GROWTH_ROOM_BYTES = 16 << 20 };
	vec_each (mapping, &bulk->maps.mappings)
		if (bulk->wants(mapping) && mapping->end - mapping->start > PAGEMAP_RANGE_LIMIT_BYTES)
			return fail(err,
				    "process %d has a mapping that is too large to search for pointers; try "
				    "--retained",
				    job->process->pid);
	uint64_t size = spans_size(&bulk->committed);
	if (!census_job_may_go_on(job, "a copy of the process", 0, size, err))
		return false;
	return bulk_reserve(bulk, size + size / 8 + GROWTH_ROOM_BYTES) ||
	       fail(err, "there is no memory for a copy of the process; free some first");
}

/* By copying a part while the process runs. */
static int64_t estimate_copy(struct bulk *bulk)
{
	enum { TRIAL_BYTES = 64 << 20 };
	int64_t began_ns = clock_now();
	size_t done = 0;
	vec_each (span, &bulk->committed) {
		size_t size = MIN(span_size(*span), TRIAL_BYTES - done);
		space_read_bulk(bulk->space, span->start, bulk->buffer + done, size);
		done += size;
	}
	return (int64_t)((double)(clock_now() - began_ns) * (double)spans_size(&bulk->committed) /
			 (double)MAX(done, 1));
}

/* With hundreds of threads, to stop them and to find their stacks' pages takes longer than the copy. */
static bool announce_hold(struct census_job *job, struct bulk *bulk, struct error *err)
{
	int64_t hold_ns = estimate_copy(bulk), began_ns = clock_now();
	if (!bulk_read_maps(bulk))
		return fail(err, "cannot read the memory map of process %d; it may have exited",
			    job->process->pid);
	hold_ns += clock_now() - began_ns + THREAD_COST_NS * (int64_t)process_count_threads(job->process);
	job->announce("holding process %d for about %" PRId64 " ms, to copy %s", job->process->pid,
		      hold_ns / (10 * MILLISECOND) * 10 + 10,
		      quantity_text((int64_t)spans_size(&bulk->committed), UNIT_BYTES).text);
	return true;
}

static void copy(struct hold *hold, void *context)
{
	struct freeze *freeze = context;
	freeze->held = true;
	freeze->copied = bulk_read_maps(freeze->bulk) && bulk_copy(freeze->bulk, NULL, NULL);
	if (freeze->copied)
		threads_of_hold(hold, freeze->threads);
}

static bool explain_unsafe_call(const struct census_job *job, struct thread_files *files, struct error *err)
{
	struct thread_state state = { 0 };
	const char *name = thread_locate(files, &state.call, &state.registers) == THREAD_BLOCKED
				   ? arch_syscall_name(job->space->arch, (int)state.call.number)
				   : NULL;
	return fail(err,
		    "--unreachable must stop every thread, and a stop would disturb thread %d in %s; "
		    "try again later, or try --retained",
		    files->tid, name ? name : "its call");
}

static bool explain_refusal(const struct census_job *job, struct error *err)
{
	const struct process *process = job->process;
	struct status status;
	if (status_read(process->pid, &status) && status.tracer)
		return fail(err, "process %d is held by tracer %d; detach that first", process->pid,
			    status.tracer);
	scoped_vec pid_vec tids = { 0 };
	process_list_threads(process, &tids);
	pid_t timed = 0;
	vec_each (tid, &tids) {
		scoped(thread_files_deinit) struct thread_files files;
		thread_files_init(&files, process, *tid);
		enum stop_risk risk = stop_risk_read(&files, &(struct wait_facts){ 0 });
		if (risk == RISK_UNSAFE)
			return explain_unsafe_call(job, &files, err);
		timed = risk == RISK_RESTARTS_TIMEOUT ? *tid : timed;
	}
	return timed ? fail(err,
			    "--unreachable must stop every thread, and that would begin thread %d's timeout "
			    "afresh; "
			    "add --despite-timeouts if it may come late once",
			    timed)
		     : fail(err,
			    "the threads of process %d could not all be stopped at once; try again, or try "
			    "--retained",
			    process->pid);
}

static bool hold_when_safe(struct census_job *job, struct holder *holder, struct freeze *freeze,
			   struct error *err)
{
	int64_t began_ns = clock_now();
	for (freeze->held = false;;) {
		int64_t pause_ns = hold_process(holder, HOLD_ALL, copy, freeze),
			waited_ns = clock_now() - began_ns;
		if (pause_ns)
			capture_facts_add_pause(&job->profile->facts, pause_ns);
		if (freeze->held)
			return true;
		if (*holder->failure.text)
			return fail(err, "%s", holder->failure.text);
		if (process_has_exited(job->process))
			return fail(err, "process %d exited during the census", job->process->pid);
		if (waited_ns > PATIENCE_NS)
			return explain_refusal(job, err);
		if (!census_job_may_go_on(job, "waiting for a safe moment", (double)waited_ns / PATIENCE_NS,
					  0, err))
			return false;
		if (waited_ns > STRICT_FOR_NS)
			holder->fresh_wait_ns = job->options->despite_timeouts ? NEVER : YOUNG_WAIT_NS;
		/* An attempt that stopped some threads must not be repeated so often that they feel it. */
		struct timespec rest = timespec_of(5 * MILLISECOND + 10 * pause_ns);
		nanosleep(&rest, NULL);
	}
}

bool freeze_process(struct census_job *job, struct bulk *bulk, thread_roots_vec *threads, struct error *err)
{
	enum { ATTEMPTS = 3 };
	struct freeze freeze = { .bulk = bulk, .threads = threads };
	scoped(holder_deinit) struct holder holder;
	holder_init(&holder, job->process);
	holder.only_reads = true;
	for (int attempt = 0; attempt < ATTEMPTS && !freeze.copied; attempt++)
		if (!reserve(job, bulk, err) || (!attempt && !announce_hold(job, bulk, err)) ||
		    !hold_when_safe(job, &holder, &freeze, err))
			return false;
	if (holder.fresh_wait_ns > FRESH_WAIT_NS)
		profile_add_note(job->profile,
				 "the hold began some waits afresh, so their timeouts came late once, by %s",
				 holder.fresh_wait_ns == NEVER ? "as long as they had lasted"
							       : "up to a second");
	return (freeze.copied && process_live_thread(job->process)) ||
	       fail(err, "process %d grew too fast to be copied, or has exited; try again",
		    job->process->pid);
}
