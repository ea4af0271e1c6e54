#include "snapshot/waits/lock_wait.h"

#include "base/text.h"
#include "runtimes/python/locks.h"
#include "snapshot/waits/libc_locks.h"
#include "stack/variables.h"

#include <fnmatch.h>
#include <inttypes.h>

/* The kinds that their fields do not give away, by the library function that waits. */
static const char *kind_by_function(const struct snapshot_thread *thread)
{
	enum { LIBRARY_DEPTH = 8 };
	static const char *const kinds[][2] = {
		{ "*pthread_cond_*wait*", "condition variable" },
		{ "sem_*wait*", "semaphore" },
		{ "__new_sem_wait*", "semaphore" },
		{ "*pthread_barrier_wait", "barrier" },
		{ "*pthread_once*", "once" },
		{ "*pthread_mutex_*lock*", "mutex" },
		{ "*pthread_rwlock_*lock*", "rwlock" },
		{ "__cxa_guard_acquire", "static initializer" },
	};
	for (size_t depth = 0, i = 0; i < thread->frames.count && depth < LIBRARY_DEPTH; i++) {
		const struct snapshot_frame *frame = &thread->frames.items[i];
		depth += !frame->inlined && !text_ends(frame->function, "_[k]");
		for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
			if (fnmatch(kinds[kind][0], frame->function, 0) == 0)
				return kinds[kind][1];
	}
	return NULL;
}

/* Rust's and Go's locks, and those that programs make for themselves, keep other things beside their futexes.
 */
static bool bypasses_libc(const struct snapshot_thread *thread)
{
	vec_each (frame, &thread->frames)
		if (!text_ends(frame->function, "_[k]"))
			return text_equal(frame->function, "syscall") ||
			       text_starts(frame->function, "runtime.");
	return false;
}

static pid_t inner_id_of(struct seen_thread *thread)
{
	struct status status;
	if (!thread->inner_id)
		thread->inner_id = status_read(thread->identity.tid, &status) ? status.inner_id : -1;
	return thread->inner_id;
}

static const struct waiter *thread_of_process(struct inquiry *inquiry, const struct waiter *waiter,
					      pid_t inner_id)
{
	bool is_outer = inner_id_of(waiter->seen) == waiter->thread->tid;
	vec_each (other, &inquiry->waiters)
		if (other->process == waiter->process &&
		    (is_outer ? other->thread->tid : inner_id_of(other->seen)) == inner_id)
			return other;
	return NULL;
}

/* A lock in shared memory may be held from another process, which is taken to be in the same PID namespace.
 */
static void blame_owner(struct inquiry *inquiry, const struct waiter *waiter, pid_t owner, bool may_be_shared,
			struct snapshot_wait *wait)
{
	const struct waiter *holder = thread_of_process(inquiry, waiter, owner);
	struct status status;
	if (holder) {
		wait->holder = holder->thread->tid;
		wait->holder_name = holder->thread->name;
	} else if (may_be_shared && inquiry->live && (owner = process_outer_id(waiter->thread->tid, owner)) &&
		   status_read(owner, &status)) {
		wait->holder = owner;
		wait->holder_name = snapshot_text(inquiry->snapshot, status.name);
	} else if (!may_be_shared && !text_equal(wait->kind, "thread")) {
		wait->detail = inquiry_text(inquiry,
					    "locked by a thread that has ended, or that a fork left behind");
	}
}

static const char *variable_at(struct inquiry *inquiry, const struct space *space, uint64_t address)
{
	code_address data = static_data_address(space, address);
	uint64_t offset;
	scoped_free char *name = data ? symbolizer_name_variable(&inquiry->symbolizer->native,
								 space->modules->items[code_module(data)],
								 code_offset(data), &offset)
				      : NULL;
	return !name    ? ""
	       : offset ? inquiry_text(inquiry, "%s+%#" PRIx64, name, offset)
			: inquiry_text(inquiry, "%s", name);
}

/* It changes hands every few milliseconds, so a holder stands only if it had the GIL when its own stack was
 * read. */
static void explain_gil(struct inquiry *inquiry, const struct waiter *waiter, struct snapshot_wait *wait)
{
	bool held = false;
	vec_each (other, &inquiry->waiters)
		held |= other->process == waiter->process && other->thread->tid == wait->holder &&
			other->seen->observation.gil == GIL_HELD;
	if (!held) {
		wait->holder = 0;
		wait->holder_name = snapshot_text(inquiry->snapshot, "");
	}
	wait->ends_only_by_holder = held;
	/* Its waiters wake as often, but only to ask again. */
	wait->timeout_ns = NO_TIMEOUT;
}

static bool explain_python(struct inquiry *inquiry, const struct waiter *waiter, struct snapshot_wait *wait)
{
	struct seen_thread *seen = waiter->seen;
	struct python_wait found = { 0 };
	if (!stack_process_runs_python(seen->stack->process) ||
	    !python_wait_find(python_subject_of(seen->stack), &seen->python, &seen->call, &found))
		return false;
	wait->kind = found.kind;
	wait->name = snapshot_text(inquiry->snapshot, found.name);
	wait->address = found.address;
	if (found.holder)
		blame_owner(inquiry, waiter, found.holder, false, wait);
	wait->ends_only_by_holder = !found.has_timeout;
	if (text_equal(found.kind, "GIL"))
		explain_gil(inquiry, waiter, wait);
	return true;
}

void lock_wait_explain(struct inquiry *inquiry, const struct waiter *waiter, struct snapshot_wait *wait)
{
	struct futex_wait futex;
	const struct system_call *call = &waiter->seen->call;
	if (!futex_wait_of(call, waiter->seen->registers.value[REGISTER_SP], &futex) ||
	    explain_python(inquiry, waiter, wait))
		return;
	const struct space *space = waiter_space(waiter);
	const char *named = kind_by_function(waiter->thread);
	struct libc_lock lock =
		bypasses_libc(waiter->thread) ? (struct libc_lock){ 0 } : libc_lock_find(space, &futex);
	if (!lock.kind || (named && !text_equal(named, lock.kind) && !text_equal(lock.kind, "thread")))
		lock = (struct libc_lock){ named ? named : "futex", .address = futex.address };
	/* musl's waiters each have a futex of their own, on their stacks. */
	if (lock.address - futex.sp < MIN_PAGE_BYTES && lock.address == futex.address && named &&
	    text_equal(named, "condition variable"))
		lock.address = 0;
	wait->kind = lock.kind;
	wait->address = lock.address;
	wait->name = variable_at(inquiry, space, lock.address);
	wait->ends_only_by_holder = !call->arguments[3];
	if (lock.owner)
		blame_owner(inquiry, waiter, lock.owner,
			    !futex.is_private && !text_equal(lock.kind, "thread"), wait);
	if (lock.readers)
		wait->detail = inquiry_text(inquiry, "held by %" PRIu32 " reader%s", lock.readers,
					    lock.readers == 1 ? "" : "s");
}
