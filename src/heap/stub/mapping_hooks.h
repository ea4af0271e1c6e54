/* The hooks of mmap and of shared memory. */
#pragma once

#include "mailbox.h"
#include "outer_frame.h"

/* A result this close to the top is an error. */
enum { ERRORS = 4096 };

static void note_unmapping(word address, word size)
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
