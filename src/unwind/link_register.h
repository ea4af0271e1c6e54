/* The link register of a blocked thread. /proc does not show it, and a system call's wrapper may not save it.
 */
#pragma once

#include "unwind/cursor.h"

static inline bool link_register_is_known(const struct cursor *cursor)
{
	const struct arch *arch = cursor->space->arch;
	return arch_has_link_register(arch) && register_known(&cursor->registers, arch->link_register);
}

/* For the innermost frame. False if its rule reads that register, and the stack does not tell its value. */
must_check bool link_register_recover(struct cursor *cursor);
