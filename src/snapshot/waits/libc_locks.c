#include "snapshot/waits/libc_locks.h"

#include "space/thread_record.h"

#include <linux/futex.h>

enum { LOCK_PI2 = 13, CONTENDED = 2 };

/* The layouts below are those of every 64-bit CPU. */

struct glibc_mutex {
	uint32_t lock, count;
	int32_t owner;
	uint32_t users, kind, spins;
	uint64_t robust_list[2];
};

enum {
	MUTEX_TYPE = 3,
	MUTEX_ROBUST = 16,
	MUTEX_INHERITS = 32,
	MUTEX_PROTECTS = 64,
	MUTEX_SHARED = 128,
	MUTEX_ELISION = 768
};
enum { CEILING_SHIFT = 19 };

/* From glibc 2.25. */
struct glibc_rwlock {
	uint32_t readers, writers, phase_futex, writers_futex, padding[2];
	int32_t writer, shared;
};

enum { WRITE_PHASE = 1, WRITE_LOCKED = 2, READERS_SHIFT = 3, FUTEX_IN_USE = 2 };

struct musl_mutex {
	uint32_t type, lock, waiters;
};

enum { MUSL_TYPE = 15, MUSL_SHARED = 128, MUSL_UNOWNED = 16 };

/* The lock of a FILE. */
struct glibc_stream_lock {
	uint32_t lock, count;
	uint64_t owner;
};

bool futex_wait_of(const struct system_call *call, uint64_t sp, struct futex_wait *wait)
{
	int flags = (int)call->arguments[1], operation = flags & FUTEX_CMD_MASK;
	*wait = (struct futex_wait){ call->arguments[0], (uint32_t)call->arguments[2],
				     operation == FUTEX_LOCK_PI || operation == LOCK_PI2,
				     flags & FUTEX_PRIVATE_FLAG, sp };
	bool waits = operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET || wait->inherits_priority;
	return waits && (call->kind == CALL_futex ||
			 (call->kind == CALL_restart_syscall && wait->is_private &&
			  call->arguments[1] <= UINT16_MAX && wait->address % sizeof(uint32_t) == 0));
}

static uint64_t word_at(const struct space *space, uint64_t address)
{
	uint64_t word;
	return space_read(space, address, &word, sizeof word) ? word : 0;
}

static pid_t id_at(const struct space *space, uint64_t address)
{
	pid_t id;
	return space_read(space, address, &id, sizeof id) ? id : 0;
}

static bool find_glibc_mutex(const struct space *space, const struct futex_wait *wait, struct libc_lock *lock)
{
	enum {
		KNOWN_KINDS = MUTEX_TYPE | MUTEX_ROBUST | MUTEX_INHERITS | MUTEX_PROTECTS | MUTEX_SHARED |
			      MUTEX_ELISION
	};
	struct glibc_mutex mutex;
	if (wait->address % sizeof(uint64_t) || !space_read(space, wait->address, &mutex, sizeof mutex))
		return false;
	uint32_t kind = mutex.kind & ((1U << CEILING_SHIFT) - 1),
		 low_bits = wait->expected & ((1U << CEILING_SHIFT) - 1);
	bool names_owner = kind & (MUTEX_ROBUST | MUTEX_INHERITS);
	if (kind & ~(uint32_t)KNOWN_KINDS || !!(kind & MUTEX_INHERITS) != wait->inherits_priority ||
	    !mutex.users || mutex.users > THREAD_ID_LIMIT || mutex.owner <= 0 ||
	    mutex.owner > THREAD_ID_LIMIT ||
	    (!(kind & MUTEX_ROBUST) && (mutex.robust_list[0] || mutex.robust_list[1])))
		return false;
	if (names_owner ? !(mutex.lock & FUTEX_WAITERS)
			: (kind & MUTEX_PROTECTS ? low_bits : wait->expected) != CONTENDED ||
				  mutex.lock != wait->expected)
		return false;
	*lock = (struct libc_lock){ "mutex", wait->address,
				    .owner = names_owner ? (pid_t)(mutex.lock & FUTEX_TID_MASK)
							 : mutex.owner };
	return true;
}

/* The lock is aligned to 8 bytes, so the alignment tells the writers' futex from the other two. */
static bool find_glibc_rwlock(const struct space *space, const struct futex_wait *wait,
			      struct libc_lock *lock)
{
	uint64_t offset = wait->address % sizeof(uint64_t) ? offsetof(struct glibc_rwlock, writers_futex)
			  : wait->expected <= (WRITE_PHASE | FUTEX_IN_USE)
				  ? offsetof(struct glibc_rwlock, phase_futex)
				  : 0;
	struct glibc_rwlock rwlock;
	uint32_t now;
	if (!(wait->expected & FUTEX_IN_USE) ||
	    !space_read(space, wait->address - offset, &rwlock, sizeof rwlock) ||
	    !space_read(space, wait->address, &now, sizeof now) || (offset && now != wait->expected))
		return false;
	bool writing = rwlock.readers & WRITE_PHASE;
	if (!(rwlock.readers & WRITE_LOCKED) || rwlock.padding[0] || rwlock.padding[1] ||
	    (uint32_t)rwlock.shared > 1 || rwlock.phase_futex > (WRITE_PHASE | FUTEX_IN_USE) ||
	    rwlock.writers_futex > (1 | FUTEX_IN_USE) || !(rwlock.writers_futex & 1) ||
	    writing != (rwlock.phase_futex & WRITE_PHASE) || (!writing && rwlock.writer))
		return false;
	*lock = (struct libc_lock){ "rwlock", wait->address - offset, rwlock.writer,
				    writing ? 0 : rwlock.readers >> READERS_SHIFT };
	return true;
}

/* The kernel clears the id of a thread that ends, and wakes whoever waits on it. */
static bool find_join(const struct space *space, const struct futex_wait *wait, struct libc_lock *lock)
{
	const struct pthread_layout *at = &space->arch->pthread;
	uint64_t glibc_thread = wait->address - (uint64_t)at->glibc_id,
		 musl_thread = wait->address - (uint64_t)at->musl_join_state;
	if (thread_record_is_glibc(space, glibc_thread) &&
	    (uint32_t)id_at(space, wait->address) == wait->expected)
		*lock = (struct libc_lock){ "thread", .owner = (pid_t)wait->expected };
	else if (thread_record_is_musl(space, musl_thread) && wait->is_private && wait->expected <= 3)
		*lock = (struct libc_lock){ "thread",
					    .owner = id_at(space, musl_thread + (uint64_t)at->musl_id) };
	return lock->kind;
}

/* Only a mutex of a type other than the default records its owner. */
static bool find_musl_mutex(const struct space *space, const struct futex_wait *wait, struct libc_lock *lock)
{
	struct musl_mutex mutex;
	uint64_t address = wait->address - offsetof(struct musl_mutex, lock);
	if (address % sizeof(uint64_t) || !space_read(space, address, &mutex, sizeof mutex) ||
	    !(mutex.lock & FUTEX_WAITERS) || mutex.type & ~(uint32_t)(MUSL_TYPE | MUSL_SHARED))
		return false;
	if (!wait->inherits_priority && (mutex.lock != wait->expected || !mutex.waiters))
		return false;
	pid_t owner = (pid_t)(mutex.lock & FUTEX_TID_MASK);
	*lock = (struct libc_lock){ "mutex", address, .owner = mutex.type & MUSL_TYPE ? owner : 0 };
	return lock->owner || owner == MUSL_UNOWNED;
}

static bool find_stream_lock(const struct space *space, const struct futex_wait *wait, struct libc_lock *lock)
{
	enum { DEPTH_LIMIT = 1000 };
	struct glibc_stream_lock stream;
	if (wait->expected != CONTENDED || !space_read(space, wait->address, &stream, sizeof stream) ||
	    stream.lock != CONTENDED || stream.count > DEPTH_LIMIT ||
	    !thread_record_is_glibc(space, stream.owner))
		return false;
	*lock = (struct libc_lock){ "stdio lock", wait->address,
				    .owner = thread_record_id(space, stream.owner) };
	return true;
}

/*
 * Waiters use either of two futexes, whose place changed in glibc 2.41. Each keeps the variable's address
 * near the top of its stack, for the case that it is cancelled, and is counted in the word before the
 * futexes.
 */
static bool find_glibc_condition(const struct space *space, const struct futex_wait *wait,
				 struct libc_lock *lock)
{
	enum { STACK_WORDS = 48, WAITERS_SHIFT = 3, OLD_OFFSET = 40, NEW_OFFSET = 32 };
	uint64_t futexes = wait->address - wait->address % sizeof(uint64_t), stack[STACK_WORDS];
	size_t count = space_read_some(space, wait->sp, stack, sizeof stack) / sizeof *stack;
	if (id_at(space, futexes - sizeof(uint32_t)) >> WAITERS_SHIFT <= 0)
		return false;
	/* The record holds a sequence number, the variable and the mutex. */
	for (size_t i = 1; i + 1 < count && !lock->kind; i++)
		if ((stack[i] == futexes - OLD_OFFSET || stack[i] == futexes - NEW_OFFSET) && stack[i + 1] &&
		    stack[i - 1] < word_at(space, stack[i]))
			*lock = (struct libc_lock){ "condition variable", .address = stack[i] };
	return lock->kind;
}

/* A neighbouring mutex's address on the stack can pass for a condition variable's, so musl's comes before
 * that. */
struct libc_lock libc_lock_find(const struct space *space, const struct futex_wait *wait)
{
	static bool (*const finders[])(const struct space *, const struct futex_wait *,
				       struct libc_lock *) = {
		find_join,        find_musl_mutex,  find_glibc_condition,
		find_stream_lock, find_glibc_mutex, find_glibc_rwlock,
	};
	for (size_t i = 0; i < COUNT_OF(finders); i++) {
		struct libc_lock lock = { 0 };
		if (finders[i](space, wait, &lock))
			return lock;
	}
	return (struct libc_lock){ 0 };
}
