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

/* The registers with which a thread enters the trampoline, and the words that it needs at its new SP. */
struct trampoline_entry {
	struct regset regset;
	uint64_t sp, saved[16];
	size_t saved_count;
};

/* An empty function with its alignment, rewritten so that one store turns a jump on or off. */
enum { DETOUR_BYTES = 16 };
struct detour {
	uint8_t off[DETOUR_BYTES], on[DETOUR_BYTES];
	size_t live_bytes; /* at the start, which a call of the unchanged function runs */
};

/* Offsets in the structure that a pthread_t points to; see find_id_offset in runtimes/python/threads.c. */
struct pthread_layout {
	int glibc_self, glibc_flag, glibc_id, musl_id, old_musl_id;
};

struct arch {
	/* ELF */
	uint16_t elf_machine;
	uint32_t vector_regset; /* the type of the note, and of ptrace's regset, that has the vector registers
				 */
	uint32_t relocation_jump_slot, relocation_global_data, relocation_absolute;

	/* Registers and frames */
	int register_count;
	const uint8_t *dwarf_numbers; /* by register */
	const uint8_t *perf_numbers;  /* the same, as perf events number them */
	uint32_t callee_saved;        /* a bit for each register */
	uint32_t red_zone_bytes;      /* below SP, which a function may use */
	uint32_t call_push_bytes;     /* by which a call moves SP, to store the return address */
	/* Where a signal frame keeps a register, from the stack pointer at the sigreturn call. */
	int32_t (*signal_frame_offset)(int reg);
	/* The registers at `function`'s first instruction, given a frame record that was pushed there. */
	struct registers (*registers_at_entry)(uint64_t function, uint64_t frame_record, uint64_t caller_fp);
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
	 * call. */
	void (*set_call_result)(pid_t tid, struct regset *regset, int64_t result);
	enum compat_call (*compat_call)(pid_t tid, const struct regset *regset);

	/* Code that pidprof puts in the target */
	const uint8_t *trampoline; /* makes one system call, and then puts the thread back as it was */
	/* `restart` is the number of the call that the thread must then enter again, or NO_SYSCALL. */
	struct trampoline_entry (*enter_trampoline)(const struct regset *regset, int restart,
						    uint64_t trampoline, const struct system_call *call);
	/* False unless `code`, at `address`, is an empty function with room for a jump to `to`. */
	bool (*plan_detour)(const uint8_t code[DETOUR_BYTES], uint64_t address, uint64_t to,
			    struct detour *detour);

	/* Reading the target's code */
	struct instruction (*decode)(const uint8_t *code, size_t size);
	/* The call that ends these bytes; OP_OTHER if none does. */
	struct instruction (*decode_ending_call)(const uint8_t code[CALL_LIMIT_BYTES]);
	/* Does the code begin with the rt_sigreturn call that signal handlers return to? */
	bool (*is_sigreturn)(const uint8_t *code, size_t size);
	/* Is `code`, which follows the byte `before`, the place in runtime.goexit that a goroutine returns
	 * to? */
	bool (*is_goroutine_exit)(uint8_t before, const uint8_t code[SIGRETURN_LIMIT_BYTES]);
	/* Does the code zero the frame pointer, with which the ABI marks a stack's outermost frame? */
	bool (*clears_frame_pointer)(const uint8_t *code, size_t size);
	uint32_t syscall_instruction_bytes;
	/* Is this a system call, and then the test that tells a new thread from its parent? */
	bool (*is_clone)(const uint8_t *code, size_t size);
	/* The GOT entry that the PLT stub at `address` jumps through, or 0. */
	uint64_t (*plt_got_entry)(const uint8_t *code, size_t size, uint64_t address);
	/* The first static variable that the code at `address` loads or compares, or 0. */
	uint64_t (*first_variable_read)(const uint8_t *code, size_t size, uint64_t address);
};

/* Of this machine, and so of every live target. */
extern const struct arch *const host_arch;

/* NULL if pidprof does not know that CPU. */
const struct arch *arch_of_elf_machine(uint16_t machine);

/* -1 if unwinding has no use for that register. */
int arch_register_of_dwarf(const struct arch *arch, uint64_t dwarf_number);

/* NULL if unknown. */
const char *arch_syscall_name(const struct arch *arch, int number);

/* Safe in a signal handler. */
enum syscall_kind arch_syscall_kind(const struct arch *arch, int number);

/* NO_SYSCALL if the CPU has no such call. */
int arch_syscall_number(const struct arch *arch, enum syscall_kind kind);
