#include "heap/hooks/unload_lock.h"

#include <link.h>

enum { RETURN = 0xc3, NO_OPERATION = 0x90, JUMP = 0xe9, JUMP_BYTES = 5 };

/* Where the `ret` is, if the code is that, perhaps after an endbr64, and then alignment; or else -1. */
static int find_lone_return(const uint8_t code[DEBUG_FUNCTION_BYTES])
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa },
			     filler[] = { 0x00, 0x0f, 0x1f, 0x2e, 0x40, 0x44, 0x66, 0x80, 0x84, 0x90, 0xcc };
	int at = memcmp(code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
	for (int i = at + 1; i < DEBUG_FUNCTION_BYTES; i++)
		if (!memchr(filler, code[i], sizeof filler))
			return -1;
	return code[at] == RETURN ? at : -1;
}

/* False if there is no room for a jump that far. */
static bool encode_jump(uint8_t *code, size_t room, uint64_t address, uint64_t to)
{
	static const uint8_t through_next_word[] = { 0xff, 0x25, 0, 0, 0, 0 };
	int64_t distance = (int64_t)(to - address - JUMP_BYTES);
	if (distance == (int32_t)distance) {
		*code = JUMP;
		memcpy(code + 1, &(int32_t){ (int32_t)distance }, sizeof(int32_t));
		return true;
	}
	if (room < sizeof through_next_word + sizeof to)
		return false;
	memcpy(code, through_next_word, sizeof through_next_word);
	memcpy(code + sizeof through_next_word, &to, sizeof to);
	return true;
}

/* The jump lies in the alignment, and one byte before it turns it on, so no thread can meet half of it. */
void unload_lock_init(struct unload_lock *lock, const struct linker *linker, const struct code_map *code,
		      const struct installation *installation, pid_t tid)
{
	*lock = (struct unload_lock){ .installation = installation, .state = linker->state };
	struct r_debug state;
	uint8_t in_file[DEBUG_FUNCTION_BYTES], now[DEBUG_FUNCTION_BYTES];
	bool is_glibc = linker->scope_offset;
	if (!is_glibc || !memory_read(tid, linker->state, &state, sizeof state) ||
	    state.r_brk % DEBUG_FUNCTION_BYTES)
		return;
	const struct region *region = code_map_find(code, state.r_brk);
	if (!region || !module_read(region->module, state.r_brk - region->bias, in_file, sizeof in_file) ||
	    !memory_read(tid, state.r_brk, now, sizeof now))
		return;
	int at = find_lone_return(in_file), jump = at + 1;
	memcpy(lock->unlocked, in_file, sizeof in_file);
	if (at < 0 ||
	    !encode_jump(lock->unlocked + jump, sizeof in_file - (size_t)jump, state.r_brk + (uint64_t)jump,
			 installation->base + installation->code.unload_entry))
		return;
	memcpy(lock->locked, lock->unlocked, sizeof in_file);
	lock->locked[at] = NO_OPERATION;
	/* Anything else, such as a probe's breakpoint, is not pidprof's to overwrite. */
	if (memcmp(now, in_file, (size_t)jump) == 0 || memcmp(now, lock->locked, sizeof now) == 0)
		lock->function = state.r_brk;
}

bool unload_lock_take(const struct unload_lock *lock, struct hold *hold, pid_t tid)
{
	struct r_debug state;
	lock->installation->shared->unloading_locked = true;
	/* A thread that has already passed the function has set the state first. */
	return hold_write(hold, lock->function, lock->unlocked, sizeof lock->unlocked) &&
	       hold_write(hold, lock->function, lock->locked, sizeof lock->locked) &&
	       memory_read(tid, lock->state, &state, sizeof state) && state.r_state == RT_CONSISTENT &&
	       stub_is_ours(lock->installation, tid);
}

void unload_lock_release(const struct unload_lock *lock, struct hold *hold)
{
	lock->installation->shared->unloading_locked = false;
	/* Should this fail, the stub just returns. */
	(void)!hold_write(hold, lock->function, lock->unlocked, sizeof lock->unlocked);
}
