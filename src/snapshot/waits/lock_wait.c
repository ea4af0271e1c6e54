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
	for (size_t depth = 0, i = 0; i < thread->stack.frames.count && depth < LIBRARY_DEPTH; i++) {
		const struct snapshot_frame *frame = &thread->stack.frames.items[i];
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
	vec_each (frame, &thread->stack.frames)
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
	const struct waiter *first = waiter - (waiter->thread - waiter->process->threads.items);
	bool is_outer = inner_id_of(waiter->seen) == waiter->thread->tid,
	     is_listed = table_count(&inquiry->by_inner_id);
	for (const struct waiter *other = first; !is_listed && other < first + waiter->process->threads.count;
	     other++) {
		pid_t id = is_outer ? other->thread->tid : inner_id_of(other->seen);
		*(const struct waiter **)table_put(&inquiry->by_inner_id, &id, sizeof id, NULL) = other;
	}
	uint32_t found = table_find(&inquiry->by_inner_id, &inner_id, sizeof inner_id);
	return found == NO_ID ? NULL : *(const struct waiter **)table_value(&inquiry->by_inner_id, found);
}

static const struct waiter *blame_thread(struct inquiry *inquiry, const struct waiter *waiter, pid_t owner,
					 struct snapshot_wait *wait)
{
	const struct waiter *holder = thread_of_process(inquiry, waiter, owner);
	if (holder) {
		wait->holder = holder->thread->tid;
		wait->holder_name = holder->thread->name;
	} else if (!text_equal(wait->kind, "thread")) {
		wait->detail = inquiry_text(inquiry,
					    "locked by a thread that has ended, or that a fork left behind");
	}
	return holder;
}

/* NULL for memory that only this process has. */
static const struct mapping *shared_mapping_at(struct inquiry *inquiry, const struct waiter *waiter,
					       uint64_t address)
{
	if (!inquiry->has_maps && !space_read_maps(waiter_space(waiter), &inquiry->maps))
		inquiry->maps.mappings.count = 0;
	inquiry->has_maps = true;
	const struct mapping *mapping = vec_find_range(&inquiry->maps.mappings, address);
	return mapping && mapping->permissions[3] != 'p' ? mapping : NULL;
}

static bool maps_same_memory(pid_t tid, const struct mapping *shared)
{
	scoped_maps maps;
	bool same = false;
	if (maps_read(&maps, tid))
		vec_each (mapping, &maps.mappings)
			same |= mapping->inode == shared->inode && mapping->device == shared->device;
	return same;
}

/*
 * In shared memory the owner's id may be from any PID namespace, and containers all use the same few. So it
 * is believed only in pidprof's own namespace, of another thread that has the same memory.
 */
static void blame_sharer(struct inquiry *inquiry, const struct waiter *waiter, pid_t owner,
			 const struct mapping *shared, struct snapshot_wait *wait)
{
	struct status status;
	bool is_sibling = thread_of_process(inquiry, waiter, owner);
	if (inquiry->live && inner_id_of(waiter->seen) == waiter->thread->tid &&
	    owner != waiter->thread->tid && status_read(owner, &status) &&
	    (is_sibling || maps_same_memory(owner, shared))) {
		wait->holder = owner;
		wait->holder_name = snapshot_text(inquiry->snapshot, status.name);
	} else {
		wait->detail = inquiry_text(
			inquiry,
			"in shared memory, and locked by a thread that has the id %d in its own namespace",
			owner);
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

/* The GIL changes hands every few milliseconds, so a holder stands only if it had it when its own stack was
 * read. */
static void explain_gil(struct inquiry *inquiry, const struct waiter *holder, struct snapshot_wait *wait)
{
	wait->ends_only_by_holder = holder && holder->seen->observation.gil == GIL_HELD;
	if (!wait->ends_only_by_holder) {
		wait->holder = 0;
		wait->holder_name = wait->detail = snapshot_text(inquiry->snapshot, "");
	}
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
	const struct waiter *holder = found.holder ? blame_thread(inquiry, waiter, found.holder, wait) : NULL;
	wait->ends_only_by_holder = !found.has_timeout;
	if (text_equal(found.kind, "GIL"))
		explain_gil(inquiry, holder, wait);
	return true;
}

/* For a lock that only the waiting function has given away, whose futex need not be at its start. */
static void qualify_by_function(struct inquiry *inquiry, const struct futex_wait *futex,
				struct libc_lock *lock, struct snapshot_wait *wait)
{
	enum { OWN_FRAMES_BYTES = 512 };
	bool is_mutex = text_equal(lock->kind, "mutex"),
	     is_condition = text_equal(lock->kind, "condition variable"),
	     on_own_stack = futex->address - futex->sp < OWN_FRAMES_BYTES;
	/* musl's waiters for a condition each have a futex there; glibc sleeps on one for ever after EDEADLK.
	 */
	if (on_own_stack && (is_condition || (is_mutex && !futex->expected && !futex->inherits_priority))) {
		lock->address = 0;
		if (is_mutex)
			wait->detail = inquiry_text(inquiry, "which inherits priority; the kernel refused it "
							     "as a deadlock, or its owner has ended");
	} else if (is_condition || text_equal(lock->kind, "rwlock")) {
		wait->detail = inquiry_text(inquiry, "by the address of a word inside it");
	}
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
	/* The fields of these two say less than a function's name does. A mutex may be awaited under any of
	 * those. */
	bool is_doubtful = lock.kind && named && !text_equal(named, lock.kind) &&
			   (text_equal(lock.kind, "rwlock") || text_equal(lock.kind, "condition variable"));
	bool is_known = lock.kind && !is_doubtful;
	if (!is_known)
		lock = (struct libc_lock){ named ? named : "futex", .address = futex.address };
	if (!is_known && lock.kind == named)
		qualify_by_function(inquiry, &futex, &lock, wait);
	wait->kind = lock.kind;
	wait->address = lock.address;
	wait->name = variable_at(inquiry, space, lock.address);
	wait->ends_only_by_holder = !call->arguments[3];
	const struct mapping *shared = lock.owner && lock.address && !futex.is_private
					       ? shared_mapping_at(inquiry, waiter, lock.address)
					       : NULL;
	if (shared)
		blame_sharer(inquiry, waiter, lock.owner, shared, wait);
	else if (lock.owner)
		blame_thread(inquiry, waiter, lock.owner, wait);
	if (lock.readers)
		wait->detail = inquiry_text(inquiry, "held by %" PRIu32 " reader%s", lock.readers,
					    lock.readers == 1 ? "" : "s");
}
