/*
 * The code that runs in the target, in the place of its allocator's functions. It uses no libc,
 * thread-local variable, lock or signal, leaves errno alone, and never waits long for pidprof.
 *
 * Its parts are headers of this one unit, so that fast paths are inlined and slow ones are reached by a jump.
 */
#include "malloc_hooks.h"
#include "mapping_hooks.h"
#include "python_hooks.h"
#include "seccomp_hooks.h"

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
