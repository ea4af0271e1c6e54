/* What the stub, which runs in the target with no libc, needs of x86-64. */
#pragma once

#include <stdint.h>

/* The stub's parts are mapped separately, so each starts at a multiple of the largest page size. */
enum { STUB_PAGE_BYTES = 4096 };

enum { STUB_PRCTL = 157, STUB_GETTID = 186, STUB_FUTEX = 202, STUB_SECCOMP = 317 };

/* Of the calling function: SP as it was before the call. */
#define STUB_CALLER_SP() ((uint64_t)__builtin_frame_address(0) + 2 * sizeof(uint64_t))

#define STUB_PRESERVES_REGISTERS __attribute__((no_caller_saved_registers))

__attribute__((always_inline)) static inline long stub_system_call(long number, const volatile void *a,
								   long b, long c, const void *d)
{
	register const void *fourth __asm__("r10") = d;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(fourth)
			 : "rcx", "r11", "memory");
	return number;
}

__attribute__((always_inline)) static inline uint64_t stub_thread_pointer(void)
{
	uint64_t pointer;
	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}
