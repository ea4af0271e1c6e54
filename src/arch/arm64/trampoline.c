/*
 * The trampoline of `pidprof heap`. A jump back needs a free register, and an interrupted thread has none. So
 * the way back is rt_sigreturn, from a frame like that of a signal.
 */
#include "arch/arm64/arm64.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum { RESTART_SYSCALL = 128, RT_SIGRETURN = 139 };

#define BYTES(instruction)                                                                                   \
	(instruction) & 0xff, (instruction) >> 8 & 0xff, (instruction) >> 16 & 0xff, (instruction) >> 24

/* rt_sigreturn forgets what restart_syscall would resume, so that call is made here. */
// clang-format off
const uint8_t arm64_trampoline[TRAMPOLINE_BYTES] = {
	BYTES(ARM64_SVC),
	BYTES(0xf94003e8U), /* ldr x8, [sp]: the next call's number */
	BYTES(ARM64_SVC),
	BYTES(0xf9009fe0U), /* str x0, [sp, 312]: its result */
	BYTES(0xd2801168U), /* mov x8, 139 */
	BYTES(ARM64_SVC),
	[TRAMPOLINE_NAME_AT] = 'p', 'i', 'd', 'p', 'r', 'o', 'f',
};
// clang-format on

/* Newer than the oldest supported headers. */
enum { REGSET_SVE = 0x405, REGSET_STREAMING_SVE = 0x40b, REGSET_SHADOW_STACK = 0x410 };

enum { FPSIMD_MAGIC = 0x46508001, SVE_MAGIC = 0x53564501, SVE_IS_LIVE = 1, PSTATE_BRANCH_TYPE = 3 << 10 };

/* The kernel's rt_sigframe, with its first record. Other records follow, and then one of zeros. */
struct signal_frame {
	uint64_t next_call, rest_of_siginfo[15];
	uint64_t flags, link, alternate_stack;
	uint64_t alternate_stack_flags; /* sigreturn ignores a stack with invalid ones, and so keeps the
					   thread's */
	uint64_t alternate_stack_bytes, blocked_signals, unused[16], fault_address;
	struct regset regset;
	uint64_t padding;
	uint32_t magic, size, status, control;
	uint64_t vectors[64];
};

_Static_assert(offsetof(struct signal_frame, regset) == ARM64_SIGNAL_REGISTERS_AT, "the kernel's layout");

struct sve_record {
	uint32_t magic, size;
	uint16_t vector_bytes, reserved[3];
};

/* The start of the regset. The registers follow as they do the record. */
struct sve_header {
	uint32_t size, size_limit;
	uint16_t vector_bytes, vector_limit_bytes, flags, reserved;
};

/* Returns the bytes read; 0 if the CPU has no such registers. */
static size_t read_regset(pid_t tid, uint32_t type, void *to, size_t size)
{
	struct iovec buffer = { to, size };
	return ptrace(PTRACE_GETREGSET, tid, (uintptr_t)type, &buffer) ? 0 : buffer.iov_len;
}

/* A system call ends streaming mode, and sigreturn checks the shadow stack. */
static bool can_return(pid_t tid)
{
	struct sve_header streaming = { 0 };
	uint64_t shadow_stack_features = 0;
	read_regset(tid, REGSET_STREAMING_SVE, &streaming, sizeof streaming);
	read_regset(tid, REGSET_SHADOW_STACK, &shadow_stack_features, sizeof shadow_stack_features);
	return !(streaming.flags & SVE_IS_LIVE) && !(shadow_stack_features & 1);
}

static bool add_frame(pid_t tid, const struct regset *regset, int restart, struct trampoline_entry *entry)
{
	struct {
		uint64_t vectors[64];
		uint32_t status, control, reserved[2];
	} floating;
	struct signal_frame frame = { .next_call =
					      restart == RESTART_SYSCALL ? RESTART_SYSCALL : RT_SIGRETURN,
				      .alternate_stack_flags = UINT32_MAX,
				      .regset = *regset,
				      .magic = FPSIMD_MAGIC,
				      .size = sizeof frame - offsetof(struct signal_frame, magic) };
	if (read_regset(tid, NT_PRFPREG, &floating, sizeof floating) != sizeof floating ||
	    ptrace(PTRACE_GETSIGMASK, tid, sizeof frame.blocked_signals, &frame.blocked_signals))
		return false;
	if (restart == RESTART_SYSCALL)
		frame.regset.words[MACHINE_PC] += ARM64_INSTRUCTION_BYTES;
	frame.status = floating.status;
	frame.control = floating.control;
	memcpy(frame.vectors, floating.vectors, sizeof frame.vectors);
	memcpy(entry->saved, &frame, sizeof frame);
	entry->saved_bytes = sizeof frame;
	return true;
}

/* A system call discards these, and a thread may have been stopped in the middle of a memcpy that uses them.
 */
static bool add_sve(pid_t tid, struct trampoline_entry *entry)
{
	enum { VECTORS = 32, PREDICATES = 17, WIDEST_IN_FRAME = 64 };
	struct sve_header header;
	size_t size = read_regset(tid, REGSET_SVE, entry->lost, sizeof entry->lost);
	memcpy(&header, entry->lost, sizeof header);
	if (!(header.flags & SVE_IS_LIVE))
		return true;
	if (header.vector_bytes > WIDEST_IN_FRAME || size < header.size)
		return false;
	entry->lost_type = REGSET_SVE;
	entry->lost_bytes = header.size;
	uint32_t register_bytes =
		(uint32_t)(header.vector_bytes * VECTORS + header.vector_bytes / 8 * PREDICATES);
	struct sve_record record = { SVE_MAGIC, ((uint32_t)sizeof record + register_bytes + 15) & ~15U,
				     .vector_bytes = header.vector_bytes };
	memcpy(entry->saved + entry->saved_bytes, &record, sizeof record);
	memcpy(entry->saved + entry->saved_bytes + sizeof record, entry->lost + sizeof header,
	       register_bytes);
	entry->saved_bytes += record.size;
	return true;
}

/* A thread that must enter a call again is at its instruction already. */
bool arm64_enter_trampoline(pid_t tid, const struct regset *regset, int restart, uint64_t trampoline,
			    const struct system_call *call, struct trampoline_entry *entry)
{
	enum { LAST_RECORD_BYTES = 16, ALIGNMENT = 16 };
	*entry = (struct trampoline_entry){ .regset = *regset };
	if (!can_return(tid) || !add_frame(tid, regset, restart, entry) || !add_sve(tid, entry))
		return false;
	entry->saved_bytes += LAST_RECORD_BYTES;
	entry->sp = (regset->words[MACHINE_SP] - arm64_arch.red_zone_bytes - entry->saved_bytes) / ALIGNMENT *
		    ALIGNMENT;
	uint64_t *words = entry->regset.words;
	memcpy(words, call->arguments, sizeof call->arguments);
	words[MACHINE_CALL_NUMBER] = (uint64_t)call->number;
	words[MACHINE_SP] = entry->sp;
	words[MACHINE_PC] = trampoline;
	/* Just after an indirect branch, the CPU would insist on a landing pad. */
	words[MACHINE_PSTATE] &= ~(uint64_t)PSTATE_BRANCH_TYPE;
	return true;
}
