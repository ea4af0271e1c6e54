/*
 * The code that runs in the target, in the place of its allocator's functions. It uses no libc,
 * thread-local variable, lock or signal, leaves errno alone, and never waits long for pidprof.
 */
#include "area.h"

#include <stdbool.h>
#include <stddef.h>

#define HIDDEN __attribute__((visibility("hidden")))
#define SLOW __attribute__((noinline)) static
#define FAST __attribute__((always_inline)) static inline

/* The linker script puts this at the start of the code. */
HIDDEN extern struct stub_area area;

enum {
	PR_SET_SECCOMP = 22,
	SECCOMP_MODE_STRICT = 1,
	SECCOMP_SET_MODE_STRICT = 0,
	SECCOMP_SET_MODE_FILTER = 1
};
enum { FUTEX_WAIT = 0, FUTEX_WAKE = 1, TIMED_OUT = 110, LEAST_PAGE_BYTES = 4096, ERRORS = 4096 };

/* Every hooked function takes and returns integers, so one type serves them all. */
typedef uint64_t word;
typedef word function(word, word, word, word, word, word);
typedef word short_function(word, word, word);

/* What pidprof needs to unwind from a hook's caller. */
struct frame {
	const word *record; /* the caller's FP, and then the return address */
	word caller_sp;
};

FAST word call_real(enum hook hook, word a, word b, word c)
{
	return ((short_function *)area.code.real[hook])(a, b, c);
}

FAST bool is_watched(void)
{
	return area.private.on && area.shared.owner & OWNER_ID_MASK;
}

FAST struct countdown *own_countdown(void)
{
	return &area.private.countdowns[scatter(stub_thread_pointer()) >> 56];
}

/* True if this allocation may be a sample. The count never wraps, so a race cannot leave it huge. */
FAST bool counts_down(word size)
{
	struct countdown *countdown = own_countdown();
	word left = countdown->bytes;
	if (__builtin_expect(size > left, 0))
		return true;
	countdown->bytes = left - size;
	return false;
}

static void set_countdown(struct countdown *countdown, word bytes)
{
	word step = bytes < COUNTDOWN_STEP_BYTES ? bytes : COUNTDOWN_STEP_BYTES;
	countdown->bytes = step;
	countdown->later_bytes = bytes - step;
}

static void arm(struct countdown *countdown, word interval)
{
	word draw = scatter(scatter(++area.shared.draws) >> 17);
	countdown->interval = interval;
	set_countdown(countdown,
		      interval * area.shared.quantiles[(draw >> 40) % QUANTILES] >> QUANTILE_SHIFT);
}

/*
 * The interval at which the allocation is sampled, or 0 if it is not. A countdown has no memory, so it can be
 * drawn afresh without bias, but not because it has run out: that would discard a sample.
 */
static word decide(word size)
{
	struct countdown *countdown = own_countdown();
	if (!is_watched()) {
		countdown->bytes = countdown->later_bytes = countdown->interval = 0;
		return 0;
	}
	word wanted = area.shared.interval;
	if (!countdown->interval || (countdown->interval != wanted && size > COUNTDOWN_STEP_BYTES))
		arm(countdown, wanted);
	word interval = countdown->interval, left = countdown->bytes + countdown->later_bytes;
	if (size > left || interval != wanted)
		arm(countdown, wanted);
	else
		set_countdown(countdown, left - size);
	return size > left ? interval : 0;
}

static void ring_doorbell(void)
{
	area.shared.doorbell++;
	stub_system_call(STUB_FUTEX, &area.shared.doorbell, FUTEX_WAKE, 1, NULL);
}

/* A signal restarts the wait, but only so often. */
static bool await_answer(struct mailbox *mailbox, uint32_t ready)
{
	enum { WAITS = 4 };
	const int64_t timeout[] = { 0, STUB_PATIENCE_MS * 1000000 / WAITS };
	for (int timeouts = 0, waits = 0;
	     mailbox->state == ready && timeouts < WAITS && waits < 1000 && is_watched(); waits++)
		timeouts += stub_system_call(STUB_FUTEX, &mailbox->state, FUTEX_WAIT, ready, timeout) ==
			    -TIMED_OUT;
	return !atomic_compare_exchange_strong(&mailbox->state, &ready,
					       ready - MAILBOX_READY + MAILBOX_PHASES);
}

/* Every system call lies between these two. */
FAST bool begin_system_calls(void)
{
	area.shared.callers++;
	return !area.shared.sandboxed;
}

FAST void end_system_calls(void)
{
	area.shared.callers--;
}

static bool deliver(enum hook hook, word address, word size, word interval, struct frame frame)
{
	for (int i = 0; i < MAILBOXES && !area.shared.stalled && is_watched(); i++) {
		struct mailbox *mailbox = &area.shared.mailboxes[i];
		uint32_t state = mailbox->state;
		if (state % MAILBOX_PHASES != MAILBOX_FREE ||
		    !atomic_compare_exchange_strong(&mailbox->state, &state, state + MAILBOX_FILLING))
			continue;
		struct mailbox_message *message = &mailbox->message;
		message->hook = hook;
		message->thread_id = (uint32_t)stub_system_call(STUB_GETTID, NULL, 0, 0, NULL);
		message->address = address;
		message->size = size;
		message->interval = interval;
		message->thread_pointer = stub_thread_pointer();
		message->caller_sp = frame.caller_sp;
		message->caller_fp = frame.record[0];
		message->return_address = frame.record[1];
		mailbox->state = state + MAILBOX_READY;
		ring_doorbell();
		if (await_answer(mailbox, state + MAILBOX_READY))
			return true;
		area.shared.stalled = true;
	}
	return false;
}

static void post(enum hook hook, word address, word size, word interval, struct frame frame)
{
	if (begin_system_calls() && !deliver(hook, address, size, interval, frame))
		area.shared.lost_bytes += size > interval ? size : interval;
	end_system_calls();
}

static _Atomic word *find_key(word address)
{
	_Atomic word *keys = area.shared.keys[bucket_of(address)];
	for (int i = 0; address && area.private.on && i < BUCKET_KEYS; i++)
		if (keys[i] == address)
			return &keys[i];
	return NULL;
}

static void replace_key(_Atomic word *key, word old, word new)
{
	if (key)
		atomic_compare_exchange_strong(key, &old, new);
}

FAST bool may_be_sampled(word address)
{
	uint32_t bucket = bucket_of(address);
	word bits = atomic_load_explicit(&area.shared.occupied[bucket / 64], memory_order_relaxed);
	return __builtin_expect((bits & occupied_bit(bucket)) != 0, 0);
}

/* The slow paths are reached by a jump, so their frame is the one that the target's call made. */
#define FRAME ((struct frame){ __builtin_frame_address(0), STUB_CALLER_SP() })

/* The frame of the Python hook that this call comes from, or `frame`. Another thread's is never so near. */
FAST struct frame outermost(struct frame frame)
{
	const struct countdown *own = own_countdown();
	struct frame above = { (const word *)own->python_frame, own->python_caller_sp };
	return (word)above.record - (word)frame.record < LEAST_PAGE_BYTES &&
			       above.caller_sp - frame.caller_sp < LEAST_PAGE_BYTES
		       ? above
		       : frame;
}

FAST void note_python_frame(struct frame frame)
{
	own_countdown()->python_caller_sp = frame.caller_sp;
	own_countdown()->python_frame = (word)frame.record;
}

SLOW word release(word address, word b, word c, enum hook hook)
{
	replace_key(find_key(address), address, 0);
	return call_real(hook, address, b, c);
}

SLOW word allocate(word a, word b, word c, enum hook hook, word size)
{
	word interval = decide(size);
	if (!interval)
		return call_real(hook, a, b, c);
	word result = call_real(hook, a, b, c);
	word address = hook != HOOK_POSIX_MEMALIGN ? result : (int)result ? 0 : *(word *)a;
	if (address)
		post(hook, address, size, interval, FRAME);
	return result;
}

/*
 * An exception must not cross the stub, which has no unwind tables: only a jump may lead to an operator
 * that throws. malloc would not do in its place, since an allocator may check that delete follows new.
 */
SLOW word allocate_for_new(word size, word b, word c, enum hook hook)
{
	enum hook quiet = hook_without_exceptions(hook);
	bool aligned = quiet == HOOK_NEW_ALIGNED_NOTHROW || quiet == HOOK_NEW_ARRAY_ALIGNED_NOTHROW;
	word interval = decide(size),
	     nothrow = (word)&area; /* an empty object, of which only the type counts */
	word address = interval ? call_real(quiet, size, aligned ? b : nothrow, nothrow) : 0;
	if (!address)
		return interval && quiet == hook ? 0 : call_real(hook, size, b, c);
	post(hook, address, size, interval, FRAME);
	return address;
}

SLOW word reallocate(word address, word size, word c, enum hook hook, bool counted_down)
{
	_Atomic word *key = find_key(address);
	word interval = counted_down ? decide(size) : 0;
	replace_key(key, address, address | KEY_MOVING);
	word moved = call_real(hook, address, size, c);
	replace_key(key, address | KEY_MOVING, moved || !size ? 0 : address);
	/* The stub has no unwind tables, so a stack starts at its outermost frame. */
	if (interval && moved)
		post(hook, moved, size, interval, outermost(FRAME));
	return moved;
}

#define RELEASER(name, hook)                                                                                 \
	static word name(word address, word b, word c)                                                       \
	{                                                                                                    \
		return may_be_sampled(address) ? release(address, b, c, hook)                                \
					       : call_real(hook, address, b, c);                             \
	}

#define ALLOCATOR(name, hook, size)                                                                          \
	static word name(word a, word b, word c)                                                             \
	{                                                                                                    \
		return counts_down(size) ? allocate(a, b, c, hook, size) : call_real(hook, a, b, c);         \
	}

#define OPERATOR_NEW(name, hook)                                                                             \
	static word name(word size, word b, word c)                                                          \
	{                                                                                                    \
		return counts_down(size) ? allocate_for_new(size, b, c, hook) : call_real(hook, size, b, c); \
	}

#define REALLOCATOR(name, hook)                                                                              \
	static word name(word address, word size, word c)                                                    \
	{                                                                                                    \
		own_countdown()->reallocated = address;                                                      \
		bool counted_down = counts_down(size);                                                       \
		return counted_down || may_be_sampled(address)                                               \
			       ? reallocate(address, size, c, hook, counted_down)                            \
			       : call_real(hook, address, size, c);                                          \
	}

// clang-format off
RELEASER(on_free, HOOK_FREE)
RELEASER(on_free_sized, HOOK_FREE_SIZED)
RELEASER(on_free_aligned_sized, HOOK_FREE_ALIGNED_SIZED)
RELEASER(on_dallocx, HOOK_DALLOCX)
RELEASER(on_sdallocx, HOOK_SDALLOCX)
RELEASER(on_delete, HOOK_DELETE)
RELEASER(on_delete_array, HOOK_DELETE_ARRAY)
RELEASER(on_delete_sized, HOOK_DELETE_SIZED)
RELEASER(on_delete_array_sized, HOOK_DELETE_ARRAY_SIZED)
RELEASER(on_delete_aligned, HOOK_DELETE_ALIGNED)
RELEASER(on_delete_array_aligned, HOOK_DELETE_ARRAY_ALIGNED)
RELEASER(on_delete_sized_aligned, HOOK_DELETE_SIZED_ALIGNED)
RELEASER(on_delete_array_sized_aligned, HOOK_DELETE_ARRAY_SIZED_ALIGNED)
RELEASER(on_delete_nothrow, HOOK_DELETE_NOTHROW)
RELEASER(on_delete_array_nothrow, HOOK_DELETE_ARRAY_NOTHROW)
RELEASER(on_delete_aligned_nothrow, HOOK_DELETE_ALIGNED_NOTHROW)
RELEASER(on_delete_array_aligned_nothrow, HOOK_DELETE_ARRAY_ALIGNED_NOTHROW)
REALLOCATOR(on_realloc, HOOK_REALLOC)
REALLOCATOR(on_rallocx, HOOK_RALLOCX)
ALLOCATOR(on_malloc, HOOK_MALLOC, a)
ALLOCATOR(on_calloc, HOOK_CALLOC, a * b)
ALLOCATOR(on_mallocx, HOOK_MALLOCX, a)
ALLOCATOR(on_valloc, HOOK_VALLOC, a)
ALLOCATOR(on_pvalloc, HOOK_PVALLOC, a)
ALLOCATOR(on_memalign, HOOK_MEMALIGN, b)
ALLOCATOR(on_aligned_alloc, HOOK_ALIGNED_ALLOC, b)
ALLOCATOR(on_posix_memalign, HOOK_POSIX_MEMALIGN, c)
OPERATOR_NEW(on_new, HOOK_NEW)
OPERATOR_NEW(on_new_array, HOOK_NEW_ARRAY)
OPERATOR_NEW(on_new_nothrow, HOOK_NEW_NOTHROW)
OPERATOR_NEW(on_new_array_nothrow, HOOK_NEW_ARRAY_NOTHROW)
OPERATOR_NEW(on_new_aligned, HOOK_NEW_ALIGNED)
OPERATOR_NEW(on_new_array_aligned, HOOK_NEW_ARRAY_ALIGNED)
OPERATOR_NEW(on_new_aligned_nothrow, HOOK_NEW_ALIGNED_NOTHROW)
OPERATOR_NEW(on_new_array_aligned_nothrow, HOOK_NEW_ARRAY_ALIGNED_NOTHROW)

static void note_unmapping(word address, word size)
// clang-format on
{
	if (!is_watched() || address % LEAST_PAGE_BYTES)
		return;
	word position = area.shared.unmappings++;
	struct unmapping *entry = &area.shared.unmap_ring[position % UNMAP_RING];
	entry->address = address;
	entry->size = size;
	entry->serial = position + 1;
	if (position % (UNMAP_RING / 8) || area.shared.stalled)
		return;
	if (begin_system_calls())
		ring_doorbell();
	end_system_calls();
}

FAST void note_mapping(enum hook hook, word address, word size, struct frame frame)
{
	if (address > (word)-ERRORS || !is_watched())
		return;
	/* An arena does not count. */
	bool counts = outermost(frame).record == frame.record, certain = counts && area.shared.every_mapping;
	word interval = counts && !certain && counts_down(size) ? decide(size) : 0;
	if (certain || interval)
		post(hook, address, size, interval, frame);
	else if (hook != HOOK_SHMAT)
		note_unmapping(address, size); /* it may have replaced one that was sampled */
}

/* Before the call, so that the note comes ahead of any mapping that reuses the range. */
static word on_munmap(word address, word size)
{
	note_unmapping(address, size);
	return call_real(HOOK_MUNMAP, address, size, 0);
}

static word on_mmap(word hint, word size, word protection, word flags, word fd, word offset)
{
	word address = ((function *)area.code.real[HOOK_MMAP])(hint, size, protection, flags, fd, offset);
	note_mapping(HOOK_MMAP, address, size, FRAME);
	return address;
}

static word on_mremap(word old, word old_size, word size, word flags, word wanted)
{
	word address = ((word(*)(word, word, word, word, ...))area.code.real[HOOK_MREMAP])(
		old, old_size, size, flags, wanted);
	if (address <= (word)-ERRORS)
		note_unmapping(old, old_size);
	note_mapping(HOOK_MREMAP, address, size, FRAME);
	return address;
}

static word on_shmdt(word address)
{
	note_unmapping(address, WHOLE_SEGMENT);
	return call_real(HOOK_SHMDT, address, 0, 0);
}

static word on_shmat(word id, word wanted, word flags)
{
	word address = call_real(HOOK_SHMAT, id, wanted, flags);
	note_mapping(HOOK_SHMAT, address, SEGMENT_NOMINAL_BYTES, FRAME);
	return address;
}

/* pymalloc hands any other size on to malloc, whose hook counts it. */
FAST bool is_small(word size)
{
	enum { SMALL_OBJECT_BYTES = 512 };
	return size - 1 < SMALL_OBJECT_BYTES;
}

/* The first argument of Python's functions is a context. */
static word on_python_malloc(word context, word size)
{
	return is_small(size) && counts_down(size) ? allocate(context, size, 0, HOOK_PYTHON_MALLOC, size)
						   : call_real(HOOK_PYTHON_MALLOC, context, size, 0);
}

static word on_python_calloc(word context, word count, word each)
{
	return is_small(count * each) && counts_down(count * each)
		       ? allocate(context, count, each, HOOK_PYTHON_CALLOC, count * each)
		       : call_real(HOOK_PYTHON_CALLOC, context, count, each);
}

SLOW word release_for_python(word context, word address)
{
	replace_key(find_key(address), address, 0);
	return call_real(HOOK_PYTHON_FREE, context, address, 0);
}

static word on_python_free(word context, word address)
{
	return may_be_sampled(address) ? release_for_python(context, address)
				       : call_real(HOOK_PYTHON_FREE, context, address, 0);
}

/*
 * The old block is forgotten first, so that a jump can lead on and no frame of the stub's lies under
 * realloc's sample. A block of malloc's stays there however small it gets, and realloc's hook counts it.
 */
SLOW word reallocate_for_python(word context, word address, word size, bool counted_down)
{
	replace_key(find_key(address), address, 0);
	word interval = counted_down ? decide(size) : 0;
	if (!interval)
		return call_real(HOOK_PYTHON_REALLOC, context, address, size);
	own_countdown()->reallocated = 0;
	note_python_frame(FRAME);
	word moved = call_real(HOOK_PYTHON_REALLOC, context, address, size);
	own_countdown()->python_frame = 0;
	if (moved && (!address || own_countdown()->reallocated != address))
		post(HOOK_PYTHON_REALLOC, moved, size, interval, FRAME);
	return moved;
}

static word on_python_realloc(word context, word address, word size)
{
	bool counted_down = is_small(size) && counts_down(size);
	return counted_down || may_be_sampled(address)
		       ? reallocate_for_python(context, address, size, counted_down)
		       : call_real(HOOK_PYTHON_REALLOC, context, address, size);
}

/* An arena's objects are counted, so it is not. From 3.11 the far smaller stacks of frames come this way too.
 */
static word on_python_arena(word context, word size)
{
	enum { LEAST_ARENA_BYTES = 256 << 10 };
	if (size < LEAST_ARENA_BYTES)
		return call_real(HOOK_PYTHON_ARENA, context, size, 0);
	note_python_frame(FRAME);
	word address = call_real(HOOK_PYTHON_ARENA, context, size, 0);
	own_countdown()->python_frame = 0;
	return address;
}

/* The filter may be for all threads, and might kill one that is still waiting for pidprof. */
SLOW void prepare_for_filter(void)
{
	const int64_t millisecond[] = { 0, 1000000 };
	if (!area.private.on || area.shared.despite_seccomp || atomic_exchange(&area.shared.sandboxed, true))
		return;
	for (uint32_t callers, waits = 0; (callers = area.shared.callers) && waits < 10 * STUB_PATIENCE_MS;
	     waits++)
		stub_system_call(STUB_FUTEX, &area.shared.callers, FUTEX_WAIT, callers, millisecond);
}

/* Programs test for seccomp with calls that are bound to fail: strict mode with flags, or no filter. */
FAST bool can_set_filter(word operation, word flags, word filter)
{
	return (int)operation == SECCOMP_SET_MODE_FILTER
		       ? filter
		       : (int)operation == SECCOMP_SET_MODE_STRICT && !(int)flags;
}

FAST bool can_set_mode(word option, word mode, word filter)
{
	return (int)option == PR_SET_SECCOMP && (mode == SECCOMP_MODE_STRICT || filter);
}

static word on_prctl(word option, word b, word c, word d, word e)
{
	if (can_set_mode(option, b, c))
		prepare_for_filter();
	return ((word(*)(word, ...))area.code.real[HOOK_PRCTL])(option, b, c, d, e);
}

static word on_syscall(word number, word a, word b, word c, word d, word e, word f)
{
	if ((number == STUB_SECCOMP && can_set_filter(a, b, c)) ||
	    (number == STUB_PRCTL && can_set_mode(a, b, c)))
		prepare_for_filter();
	return ((word(*)(word, ...))area.code.real[HOOK_SYSCALL])(number, a, b, c, d, e, f);
}

/* In the place of an empty function, whose callers may count on its changing no register. */
STUB_PRESERVES_REGISTERS static void await_unload_lock(void)
{
	const int64_t moment[] = { 0, 100000 };
	atomic_thread_fence(memory_order_seq_cst);
	while (is_watched() && area.shared.unloading_locked) {
		if (begin_system_calls())
			stub_system_call(STUB_FUTEX, &area.shared.unloading_locked, FUTEX_WAIT, true, moment);
		end_system_calls();
	}
}

/* The code is linked at address 0, so these are offsets. */
__attribute__((section(".entries"), used)) static void *const entries[HOOK_COUNT + 1] = {
	[HOOK_PRCTL] = on_prctl,
	[HOOK_SYSCALL] = on_syscall,
	[HOOK_FREE] = on_free,
	[HOOK_FREE_SIZED] = on_free_sized,
	[HOOK_FREE_ALIGNED_SIZED] = on_free_aligned_sized,
	[HOOK_DALLOCX] = on_dallocx,
	[HOOK_SDALLOCX] = on_sdallocx,
	[HOOK_DELETE] = on_delete,
	[HOOK_DELETE_ARRAY] = on_delete_array,
	[HOOK_DELETE_SIZED] = on_delete_sized,
	[HOOK_DELETE_ARRAY_SIZED] = on_delete_array_sized,
	[HOOK_DELETE_ALIGNED] = on_delete_aligned,
	[HOOK_DELETE_ARRAY_ALIGNED] = on_delete_array_aligned,
	[HOOK_DELETE_SIZED_ALIGNED] = on_delete_sized_aligned,
	[HOOK_DELETE_ARRAY_SIZED_ALIGNED] = on_delete_array_sized_aligned,
	[HOOK_DELETE_NOTHROW] = on_delete_nothrow,
	[HOOK_DELETE_ARRAY_NOTHROW] = on_delete_array_nothrow,
	[HOOK_DELETE_ALIGNED_NOTHROW] = on_delete_aligned_nothrow,
	[HOOK_DELETE_ARRAY_ALIGNED_NOTHROW] = on_delete_array_aligned_nothrow,
	[HOOK_MUNMAP] = on_munmap,
	[HOOK_SHMDT] = on_shmdt,
	[HOOK_REALLOC] = on_realloc,
	[HOOK_RALLOCX] = on_rallocx,
	[HOOK_MREMAP] = on_mremap,
	[HOOK_MALLOC] = on_malloc,
	[HOOK_CALLOC] = on_calloc,
	[HOOK_MALLOCX] = on_mallocx,
	[HOOK_VALLOC] = on_valloc,
	[HOOK_PVALLOC] = on_pvalloc,
	[HOOK_MEMALIGN] = on_memalign,
	[HOOK_ALIGNED_ALLOC] = on_aligned_alloc,
	[HOOK_POSIX_MEMALIGN] = on_posix_memalign,
	[HOOK_NEW] = on_new,
	[HOOK_NEW_ARRAY] = on_new_array,
	[HOOK_NEW_NOTHROW] = on_new_nothrow,
	[HOOK_NEW_ARRAY_NOTHROW] = on_new_array_nothrow,
	[HOOK_NEW_ALIGNED] = on_new_aligned,
	[HOOK_NEW_ARRAY_ALIGNED] = on_new_array_aligned,
	[HOOK_NEW_ALIGNED_NOTHROW] = on_new_aligned_nothrow,
	[HOOK_NEW_ARRAY_ALIGNED_NOTHROW] = on_new_array_aligned_nothrow,
	[HOOK_MMAP] = on_mmap,
	[HOOK_SHMAT] = on_shmat,
	[HOOK_PYTHON_FREE] = on_python_free,
	[HOOK_PYTHON_REALLOC] = on_python_realloc,
	[HOOK_PYTHON_ARENA] = on_python_arena,
	[HOOK_PYTHON_MALLOC] = on_python_malloc,
	[HOOK_PYTHON_CALLOC] = on_python_calloc,
	[HOOK_COUNT] = await_unload_lock,
};
