/* The hooks of malloc, its relatives, and the operators new and delete. */
#pragma once

#include "keys.h"
#include "mailbox.h"
#include "outer_frame.h"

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
// clang-format on
