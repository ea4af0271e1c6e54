/* The registers of a stopped thread, and the 32-bit system calls that it may be in. */
#include "arch/x86_64/x86_64.h"

#include "base/alloc.h"

#include <linux/audit.h>
#include <string.h>
#include <sys/ptrace.h>

_Static_assert(sizeof(struct x86_regset) <= sizeof(struct regset), "a regset holds the kernel's");

enum { CODE_SEGMENT_64 = 0x33, GET_REGISTERS = 12, SET_REGISTERS = 13, I386_RESTART_SYSCALL = 0 };

/* Unlike PTRACE_GETREGSET, this request keeps the 64-bit layout for a thread in 32-bit code. */
bool x86_read_regset(pid_t tid, struct regset *regset)
{
	return ptrace((enum __ptrace_request)GET_REGISTERS, tid, 0, regset) == 0;
}

bool x86_write_regset(pid_t tid, const struct regset *regset)
{
	return ptrace((enum __ptrace_request)SET_REGISTERS, tid, 0, regset) == 0;
}

struct thread_state x86_decode_regset(const struct regset *regset)
{
	struct x86_regset u;
	memcpy(&u, regset, sizeof u);
	return (struct thread_state){
		.registers = { { [RIP] = u.rip,
				 u.rsp,
				 u.rbp,
				 u.rax,
				 u.rdx,
				 u.rcx,
				 u.rbx,
				 u.rsi,
				 u.rdi,
				 u.r8,
				 u.r9,
				 u.r10,
				 u.r11,
				 u.r12,
				 u.r13,
				 u.r14,
				 u.r15 },
			       (1U << X86_REGISTER_COUNT) - 1 },
		.call = { arch_syscall_kind(&x86_64_arch, (int)u.orig_rax),
			  { u.rdi, u.rsi, u.rdx, u.r10, u.r8, u.r9 },
			  (int)u.orig_rax },
		.thread_pointer = u.fs_base,
		.in_32_bit_code = u.cs != CODE_SEGMENT_64,
	};
}

void x86_set_call_result(pid_t tid, struct regset *regset, int64_t result)
{
	regset->words[offsetof(struct x86_regset, rax) / sizeof *regset->words] = (uint64_t)result;
	ptrace(PTRACE_POKEUSER, tid, offsetof(struct x86_regset, rax), result);
}

/* 64-bit code can make such calls too, with int 0x80. */
static bool is_i386_call(pid_t tid)
{
	struct {
		uint32_t operation, architecture;
	} info = { 0 };
	return ptrace((enum __ptrace_request)GET_SYSCALL_INFO, tid, sizeof info, &info) > 0 &&
	       info.architecture == AUDIT_ARCH_I386;
}

enum compat_call x86_compat_call(pid_t tid, const struct regset *regset)
{
	// clang-format off
	static const int repeatable[] = {
		3, 4, 145, 146, 378, 379,          /* read and write, with their vector forms */
		187, 239, 313,                     /* sendfile and splice */
		102, 362, 364, 369, 370, 371, 372, /* socketcall, and its parts as calls of their own */
		337, 345, 417,                     /* recvmmsg and sendmmsg */
		117, 420,                          /* ipc and semtimedop */
		177, 421,                          /* rt_sigtimedwait */
		256, 319, 441,                     /* epoll_wait */
		142, 308, 309, 413, 414,           /* select, pselect6 and ppoll */
		247, 385, 416, 426,                /* io_getevents and io_uring_enter */
	};
	// clang-format on
	struct thread_state state = x86_decode_regset(regset);
	if (!state.in_32_bit_code && !is_i386_call(tid))
		return COMPAT_NONE;
	for (size_t i = 0; i < COUNT_OF(repeatable); i++)
		if (repeatable[i] == state.call.number)
			return COMPAT_REPEATABLE;
	return state.call.number == I386_RESTART_SYSCALL ? COMPAT_RESTART_SYSCALL : COMPAT_OTHER;
}
