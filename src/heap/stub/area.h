/*
 * The memory that `pidprof heap` adds to the target, as both the stub and pidprof see it.
 * The stub is freestanding, so this includes nothing that needs libc.
 */
#pragma once

#include "arch/stub_support.h"

#include <stdatomic.h>
#include <stdint.h>

/* Each hook has one way of passing its arguments, and serves one function. */
enum hook {
	HOOK_PRCTL, /* these two can install a seccomp filter */
	HOOK_SYSCALL,
	HOOK_FREE,
	HOOK_FREE_SIZED,
	HOOK_FREE_ALIGNED_SIZED,
	HOOK_DALLOCX,
	HOOK_SDALLOCX,
	HOOK_DELETE,
	HOOK_DELETE_ARRAY,
	HOOK_DELETE_SIZED,
	HOOK_DELETE_ARRAY_SIZED,
	HOOK_DELETE_ALIGNED,
	HOOK_DELETE_ARRAY_ALIGNED,
	HOOK_DELETE_SIZED_ALIGNED,
	HOOK_DELETE_ARRAY_SIZED_ALIGNED,
	HOOK_DELETE_NOTHROW,
	HOOK_DELETE_ARRAY_NOTHROW,
	HOOK_DELETE_ALIGNED_NOTHROW,
	HOOK_DELETE_ARRAY_ALIGNED_NOTHROW,
	HOOK_MUNMAP,
	HOOK_SHMDT,
	HOOK_REALLOC, /* these three release and allocate */
	HOOK_RALLOCX,
	HOOK_MREMAP,
	HOOK_MALLOC,
	HOOK_CALLOC,
	HOOK_MALLOCX,
	HOOK_VALLOC,
	HOOK_PVALLOC,
	HOOK_MEMALIGN,
	HOOK_ALIGNED_ALLOC,
	HOOK_POSIX_MEMALIGN,
	HOOK_NEW,
	HOOK_NEW_ARRAY,
	HOOK_NEW_NOTHROW,
	HOOK_NEW_ARRAY_NOTHROW,
	HOOK_NEW_ALIGNED,
	HOOK_NEW_ARRAY_ALIGNED,
	HOOK_NEW_ALIGNED_NOTHROW,
	HOOK_NEW_ARRAY_ALIGNED_NOTHROW,
	HOOK_MMAP,
	HOOK_SHMAT,
	HOOK_PYTHON_FREE, /* these go in CPython's tables of allocator functions, and have no names */
	HOOK_PYTHON_REALLOC,
	HOOK_PYTHON_ARENA,
	HOOK_PYTHON_MALLOC,
	HOOK_PYTHON_CALLOC,
	HOOK_COUNT,
};

/* The form of an operator new that returns NULL where it throws. Any other hook is its own. */
static inline enum hook hook_without_exceptions(enum hook hook)
{
	return hook == HOOK_NEW                 ? HOOK_NEW_NOTHROW
	       : hook == HOOK_NEW_ARRAY         ? HOOK_NEW_ARRAY_NOTHROW
	       : hook == HOOK_NEW_ALIGNED       ? HOOK_NEW_ALIGNED_NOTHROW
	       : hook == HOOK_NEW_ARRAY_ALIGNED ? HOOK_NEW_ARRAY_ALIGNED_NOTHROW
						: hook;
}

enum {
	STUB_CODE_BYTES = STUB_PAGE_BYTES > 16 << 10 ? STUB_PAGE_BYTES : 16 << 10,
	COUNTDOWNS = 256,
	COUNTDOWN_STEP_BYTES = 64 << 10,
	MAILBOXES = 128,
	BUCKETS = 1 << 16,
	BUCKET_KEYS = 8,
	UNMAP_RING = 4096,
	QUANTILES = 4096,
	QUANTILE_SHIFT = 16,
	STUB_PATIENCE_MS = 100,
	OWNER_ID_MASK = 0x3fffffff,
};

/* A mailbox's state is a serial number times MAILBOX_PHASES, plus its phase. */
enum { MAILBOX_FREE, MAILBOX_FILLING, MAILBOX_READY, MAILBOX_PHASES = 4 };

/* A sampled call, whose thread waits while pidprof unwinds it. */
struct mailbox_message {
	uint32_t hook, thread_id;
	uint64_t address, size;
	uint64_t interval; /* that it was sampled at; 0 if it was certain */
	uint64_t thread_pointer;
	uint64_t caller_sp, caller_fp, return_address;
};

struct mailbox {
	_Alignas(64) _Atomic uint32_t state;
	struct mailbox_message message;
};

/*
 * shmat and shmdt are given no size, and asking for it is a system call that a filter may forbid. So shmat
 * is sampled as if it had this one, which biases nothing, and pidprof finds the real one in the maps.
 */
enum { SEGMENT_NOMINAL_BYTES = 1 << 20 };

/* As an unmapping's size: all of the segment that shmat put at its address. */
#define WHOLE_SEGMENT UINT64_MAX

struct unmapping {
	_Atomic uint64_t serial; /* its position + 1, once the rest is written */
	uint64_t address, size;
};

struct stub_code {
	uint64_t entries[HOOK_COUNT]; /* offsets of the hooks */
	uint64_t unload_entry;        /* and of the function that waits for the unload lock */
	uint8_t instructions[STUB_CODE_BYTES - (2 * HOOK_COUNT + 1) * sizeof(uint64_t)];
	uint64_t real[HOOK_COUNT];
};

/* The kernel zeroes this in a forked child, which so passes every call straight on. */
struct stub_private {
	_Alignas(STUB_PAGE_BYTES) volatile uint64_t on;
	/* Threads that share one race for it; that loses a little precision and nothing else. */
	struct countdown {
		/* The way to the next sample is gone in steps, so that a new interval is soon noticed. */
		_Alignas(64) uint64_t bytes; /* left of this step */
		uint64_t later_bytes;
		uint64_t interval; /* 0 until it is armed */
		/* How a Python hook and the hooks below it agree on which of them counts some memory. */
		volatile uint64_t reallocated;  /* the block that realloc was last given */
		volatile uint64_t python_frame; /* of a Python hook that awaits the real function's return */
		volatile uint64_t python_caller_sp;
	} countdowns[COUNTDOWNS];
};

struct stub_shared {
	/* pidprof's thread id, as a robust futex: the kernel clears it when that thread dies. */
	_Alignas(STUB_PAGE_BYTES) _Atomic uint32_t owner;
	_Atomic uint32_t stalled; /* pidprof did not answer, so nobody waits for it until it clears this */
	_Atomic uint32_t every_mapping;
	_Atomic uint32_t despite_seccomp;
	_Atomic uint32_t unloading_locked; /* see unload_lock.h */
	_Atomic uint32_t sandboxed; /* the target is getting a seccomp filter, so the stub makes no more
				       system calls */
	_Atomic uint64_t interval;
	uint64_t attach_id; /* by which a pidprof knows the memory that it mapped */
	_Alignas(64) _Atomic uint32_t doorbell;
	_Atomic uint32_t callers; /* threads that may be about to make a system call */
	_Atomic uint64_t draws, lost_bytes, unmappings;
	struct mailbox mailboxes[MAILBOXES];
	struct unmapping unmap_ring[UNMAP_RING];
	uint32_t quantiles[QUANTILES]; /* of the exponential distribution */
	/* The sampled blocks that are live. Only pidprof adds one, and the stub clears it before the real
	 * free. */
	_Alignas(STUB_PAGE_BYTES) _Atomic uint64_t occupied[BUCKETS / 64]; /* bits, to stay in the cache */
	_Atomic uint64_t keys[BUCKETS][BUCKET_KEYS];
};

struct stub_area {
	struct stub_code code;
	struct stub_private private;
	struct stub_shared shared;
};

/* Set in a key while its block is being reallocated. */
enum { KEY_MOVING = 1 };

static inline uint64_t scatter(uint64_t value)
{
	return value * 0x9e3779b97f4a7c15U;
}

static inline uint32_t bucket_of(uint64_t address)
{
	return (uint32_t)(scatter(address) >> 48);
}

static inline uint64_t occupied_bit(uint32_t bucket)
{
	return UINT64_C(1) << bucket % 64;
}
