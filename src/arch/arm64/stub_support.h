/* What the stub, which runs in the target with no libc, needs of arm64. */
#pragma once

#include <stdint.h>

/* The stub's parts are mapped separately, so each starts at a multiple of the largest page size. */
enum { STUB_PAGE_BYTES = 64 << 10 };

enum { STUB_FUTEX = 98, STUB_PRCTL = 167, STUB_GETTID = 178, STUB_SECCOMP = 277 };

/* Of the calling function: SP as it was before the call. The frame pointer does not tell. */
#ifdef __clang__
#define STUB_CALLER_SP() ((uint64_t)__builtin_sponentry())
#else
#define STUB_CALLER_SP() ((uint64_t)__builtin_dwarf_cfa())
#endif

/* No detour leads to the function that has this. */
#define STUB_PRESERVES_REGISTERS

__attribute__((always_inline)) static inline long stub_system_call(long number, const volatile void *a,
								   long b, long c, const void *d)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = (long)a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register const void *x3 __asm__("x3") = d;
	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
	return x0;
}

__attribute__((always_inline)) static inline uint64_t stub_thread_pointer(void)
{
	return (uint64_t)__builtin_thread_pointer();
}
