/* What every hook needs: the area, the real function, and its caller's frame. */
#pragma once

#include "area.h"

#include <stdbool.h>
#include <stddef.h>

#define HIDDEN __attribute__((visibility("hidden")))
#define SLOW __attribute__((noinline)) static
#define FAST __attribute__((always_inline)) static inline

/* The linker script puts this at the start of the code. */
HIDDEN extern struct stub_area area;

enum { FUTEX_WAIT = 0, FUTEX_WAKE = 1, TIMED_OUT = 110, LEAST_PAGE_BYTES = 4096 };

/* Every hooked function takes and returns integers, so one type serves them all. */
typedef uint64_t word;
typedef word function(word, word, word, word, word, word);
typedef word short_function(word, word, word);

/* What pidprof needs to unwind from a hook's caller. */
struct frame {
	const word *record; /* the caller's FP, and then the return address */
	word caller_sp;
};

/* The slow paths are reached by a jump, so their frame is the one that the target's call made. */
#define FRAME ((struct frame){ __builtin_frame_address(0), STUB_CALLER_SP() })

FAST word call_real(enum hook hook, word a, word b, word c)
{
	return ((short_function *)area.code.real[hook])(a, b, c);
}

FAST bool is_watched(void)
{
	return area.private.on && area.shared.owner & OWNER_ID_MASK;
}
