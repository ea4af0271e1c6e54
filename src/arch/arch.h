/* All that depends on the target's CPU. Each CPU fills in one struct arch, in a folder of its own. */
#pragma once

#include "arch/instruction.h"
#include "arch/registers.h"
#include "arch/syscall.h"

#include <stddef.h>
#include <sys/types.h>

/* On every CPU. The real page size is the kernel's choice, and a multiple of this; an address space has it.
 */
enum { MIN_PAGE_BYTES = 4096, ADDRESS_BITS = 48 };

/* A thread's general registers as the kernel lays them out, for ptrace and in a core file. */
struct regset {
	uint64_t words[34];
};

/* The most that is read of a thread's vector registers. */
enum { VECTOR_REGSET_LIMIT_BYTES = 4096 };

enum { SIGNAL_CONTEXT_BYTES = 640 }; /* the start of a signal frame, which holds every general register */

enum { GET_SYSCALL_INFO = 0x420e }; /* the ptrace request, which older C libraries do not name */

/* What a regset says. */
struct thread_state {
	struct registers registers;
	struct system_call call; /* that it is in or is leaving */
	uint64_t thread_pointer;
	bool in_32_bit_code;
};

/* Whether a stopped thread's call was made through the 32-bit interface, whose numbers differ. */
enum compat_call { COMPAT_NONE, COMPAT_REPEATABLE, COMPAT_RESTART_SYSCALL, COMPAT_OTHER };

/* The text "pidprof" follows the trampoline's code, for calls that need a name. */
enum { TRAMPOLINE_BYTES = 32, TRAMPOLINE_NAME_AT = 24 };

/* The registers with which a thread enters the trampoline, and the bytes that it needs at its new SP. */
struct trampoline_entry {
	struct regset regset;
	uint64_t sp;
	uint8_t saved[2 * VECTOR_REGSET_LIMIT_BYTES];
	size_t saved_bytes;
	/* A regset that any system call destroys, for the tracer to put back; its type is 0 if there is none.
	 */
	uint32_t lost_type;
	uint8_t lost[VECTOR_REGSET_LIMIT_BYTES];
	size_t lost_bytes;
};

/* An empty function with its alignment, rewritten so that one store turns a jump on or off. */
enum { DETOUR_BYTES = 16 };
struct detour {
	uint8_t off[DETOUR_BYTES], on[DETOUR_BYTES];
	size_t live_bytes; /* at the start, which a call of the unchanged function runs */
};

/* Offsets in the structure that a pthread_t points to; see space/thread_record.h. */
struct pthread_layout {
	int glibc_keys, glibc_first_keys; /* the first holds the address of the second */
	int glibc_id, glibc_cancel_state;
	int musl_id, musl_join_state, old_musl_id;
	int below_thread_pointer_limit; /* 0 if the thread pointer is the pthread_t */
	int glibc_mutex_bytes;
};

/*
 * For a kernel that has finished with a thread's system call before it stops the thread for its tracer: it
 * has forgotten the number, and has gone back to the call's instruction if it means to restart it.
 */
struct hidden_calls {
	/* Fills in the call from the code before and at PC, as other kernels would show it. The result of one
	 * that will be restarted is -ERESTARTSYS. The first argument of any other is UNKNOWN_ARGUMENT. */
	void (*infer)(struct thread_state *state, const uint8_t *before, const uint8_t *at);
	/* Sets PC, the register of the first argument and the result, and that of the call's number. */
	void (*place)(struct regset *regset, uint64_t pc, uint64_t first, int number);
	/* Changes the kernel's own note of the call that a stopped thread is in. */
	bool (*set_number)(pid_t tid, int number);
};

struct arch {
	/* ELF */
	uint16_t elf_machine;
	/* Types of notes and of ptrace's regsets. The second is 0 if the general registers include that. */
	uint32_t vector_regset, thread_pointer_regset;
	uint32_t relocation_jump_slot, relocation_global_data, relocation_absolute;

	/* Registers and frames */
	int register_count;
	const uint8_t *dwarf_numbers; /* by register */
	const uint8_t *perf_numbers;  /* the same, as perf events number them */
	register_mask callee_saved;
	uint32_t red_zone_bytes;     /* below SP, which a function may use */
	uint32_t call_push_bytes;    /* by which a call moves SP, to store the return address */
	int link_register;           /* where a call puts that instead, if it pushes nothing */
	bool signs_return_addresses; /* in the bits that addresses do not use */
	/* Where a signal frame keeps a register, from the stack pointer at the sigreturn call. */
	int32_t (*signal_frame_offset)(int reg);
	struct pthread_layout pthread;
	int go_vdso_sp_register; /* in which Go keeps its SP while it calls the vDSO */

	/* System calls */
	const char *const *syscall_names; /* by number */
	size_t syscall_count;
	uint8_t syscall_argument_registers[SYSCALL_ARGUMENTS];

	/* A thread in a ptrace stop. All of these are safe in a signal handler. */
	bool (*read_regset)(pid_t tid, struct regset *regset);
	bool (*write_regset)(pid_t tid, const struct regset *regset);
	struct thread_state (*decode_regset)(const struct regset *regset);
	/* Changes the thread and `regset` alike. One of the ERESTART results makes the kernel repeat the
	 * call; with hidden_calls, only at the stop for that call's end. */
	void (*set_call_result)(pid_t tid, struct regset *regset, int64_t result);
	enum compat_call (*compat_call)(pid_t tid, const struct regset *regset);
	const struct hidden_calls *hidden_calls; /* or NULL */

	/* Code that pidprof puts in the target */
	const uint8_t *trampoline;  /* makes one system call, and then puts the thread back as it was */
	bool trampoline_needs_room; /* more of the stack than a goroutine or a small fiber is sure to have */
	/* `restart` is the number of the call that the thread must then enter again, or NO_SYSCALL. False if
	 * the trampoline could not put this thread back. */
	bool (*enter_trampoline)(pid_t tid, const struct regset *regset, int restart, uint64_t trampoline,
				 const struct system_call *call, struct trampoline_entry *entry);
	/* False unless `code`, at `address`, is an empty function with room for a jump to `to`. May be NULL.
	 */
	bool (*plan_detour)(const uint8_t code[DETOUR_BYTES], uint64_t address, uint64_t to,
			    struct detour *detour);

	/* Reading the target's code */
	struct instruction (*decode)(const uint8_t *code, size_t size);
	/* The call that ends these bytes; OP_OTHER if none does. */
	struct instruction (*decode_ending_call)(const uint8_t code[CALL_LIMIT_BYTES]);
	/* Does the code begin with the rt_sigreturn call that signal handlers return to? */
	bool (*is_sigreturn)(const uint8_t *code, size_t size);
	/* Is `code`, which follows `before`, the place in runtime.goexit that a goroutine returns to? */
	bool (*is_goroutine_exit)(const uint8_t before[CALL_LIMIT_BYTES],
				  const uint8_t code[SIGRETURN_LIMIT_BYTES]);
	/* Does the code end in a stack's outermost call? As a rule it zeroes the frame pointer first. */
	bool (*is_outermost_call)(const uint8_t *code, size_t size);
	uint32_t syscall_instruction_bytes;
	/* Is this a system call, and then the test that tells a new thread from its parent? */
	bool (*is_clone)(const uint8_t *code, size_t size);
	/* The GOT entry that the PLT stub at `address` jumps through, or 0. */
	uint64_t (*plt_got_entry)(const uint8_t *code, size_t size, uint64_t address);
	/* False at the end of the code. */
	bool (*next_variable)(struct variable_scan *scan, struct variable_use *use);
};

/* Of this machine, and so of every live target. */
extern const struct arch *const host_arch;

/* NULL if pidprof does not know that CPU. */
const struct arch *arch_of_elf_machine(uint16_t machine);

static inline bool arch_has_link_register(const struct arch *arch)
{
	return !arch->call_push_bytes;
}

/* The first static variable that the code at `address` loads or compares before it returns, or 0. */
uint64_t arch_first_variable_read(const struct arch *arch, const uint8_t *code, size_t size,
				  uint64_t address);

/* -1 if unwinding has no use for that register. */
int arch_register_of_dwarf(const struct arch *arch, uint64_t dwarf_number);

/* NULL if unknown. */
const char *arch_syscall_name(const struct arch *arch, int number);

/* Safe in a signal handler. */
enum syscall_kind arch_syscall_kind(const struct arch *arch, int number);

/* NO_SYSCALL if the CPU has no such call. */
int arch_syscall_number(const struct arch *arch, enum syscall_kind kind);
