/* The hooks of pymalloc, Python's allocator of small objects. */
#pragma once

#include "malloc_hooks.h"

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
