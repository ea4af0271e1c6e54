#include "heap/hooks/unload_lock.h"

#include <link.h>

void unload_lock_init(struct unload_lock *lock, const struct linker *linker,
		      const struct installation *installation)
{
	const struct space *space = linker->space;
	*lock = (struct unload_lock){ .installation = installation, .state = linker->state };
	struct r_debug state;
	uint8_t in_file[DETOUR_BYTES], now[DETOUR_BYTES];
	bool is_glibc = linker->scope_offset;
	if (!is_glibc || !space->arch->plan_detour ||
	    !space_read(space, linker->state, &state, sizeof state) || state.r_brk % DETOUR_BYTES)
		return;
	const struct region *region = space_find_region(space, state.r_brk);
	if (!region || !module_read(region->module, state.r_brk - region->bias, in_file, sizeof in_file) ||
	    !space_read(space, state.r_brk, now, sizeof now))
		return;
	if (!region->module->image.arch->plan_detour(in_file, state.r_brk,
						     installation->base + installation->code.unload_entry,
						     &lock->detour))
		return;
	/* Anything else, such as a probe's breakpoint, is not pidprof's to overwrite. */
	if (memcmp(now, in_file, lock->detour.live_bytes) == 0 ||
	    memcmp(now, lock->detour.on, sizeof now) == 0)
		lock->function = state.r_brk;
}

bool unload_lock_take(const struct unload_lock *lock, struct hold *hold)
{
	struct r_debug state;
	lock->installation->shared->unloading_locked = true;
	/* A thread that has already passed the function has set the state first. */
	return hold_write(hold, lock->function, lock->detour.off, sizeof lock->detour.off) &&
	       hold_write(hold, lock->function, lock->detour.on, sizeof lock->detour.on) &&
	       space_read(lock->installation->space, lock->state, &state, sizeof state) &&
	       state.r_state == RT_CONSISTENT && stub_is_ours(lock->installation);
}

void unload_lock_release(const struct unload_lock *lock, struct hold *hold)
{
	lock->installation->shared->unloading_locked = false;
	/* Should this fail, the stub just returns. */
	(void)!hold_write(hold, lock->function, lock->detour.off, sizeof lock->detour.off);
}
