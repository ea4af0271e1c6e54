/* The machine code that `pidprof heap` writes into the target, other than the stub. */
#include "arch/x86_64/x86_64.h"

#include <string.h>

// clang-format off
const uint8_t x86_trampoline[TRAMPOLINE_BYTES] = {
	0x0f, 0x05,			    /* syscall */
	0x58, 0x59, 0x41, 0x5b,		    /* pop rax, rcx, r11 */
	0x5f, 0x5e, 0x5a,		    /* pop rdi, rsi, rdx */
	0x41, 0x5a, 0x41, 0x58, 0x41, 0x59, /* pop r10, r8, r9 */
	0xc2, X86_RED_ZONE_BYTES, 0x00,	    /* ret, and step back over the red zone */
	[TRAMPOLINE_NAME_AT] = 'p', 'i', 'd', 'p', 'r', 'o', 'f',
};
// clang-format on

bool x86_enter_trampoline(pid_t tid, const struct regset *regset, int restart, uint64_t trampoline,
			  const struct system_call *call, struct trampoline_entry *entry)
{
	(void)tid;
	struct x86_regset u;
	memcpy(&u, regset, sizeof u);
	if (restart != NO_SYSCALL) {
		u.rax = (unsigned)restart;
		u.rip -= X86_SYSCALL_BYTES;
	}
	const uint64_t popped[] = { u.rax, u.rcx, u.r11, u.rdi, u.rsi, u.rdx, u.r10, u.r8, u.r9, u.rip };
	*entry = (struct trampoline_entry){ .sp = u.rsp - X86_RED_ZONE_BYTES - sizeof popped,
					    .saved_bytes = sizeof popped };
	memcpy(entry->saved, popped, sizeof popped);
	const uint64_t *arguments = call->arguments;
	u.rsp = entry->sp;
	u.rip = trampoline;
	u.rax = (unsigned)call->number;
	u.orig_rax = ~0ULL;
	u.rdi = arguments[0], u.rsi = arguments[1], u.rdx = arguments[2];
	u.r10 = arguments[3], u.r8 = arguments[4], u.r9 = arguments[5];
	memcpy(&entry->regset, &u, sizeof u);
	return true;
}

enum { RETURN = 0xc3, NO_OPERATION = 0x90, JUMP = 0xe9, JUMP_BYTES = 5 };

/* Where the `ret` is, if the code is that, perhaps after an endbr64, and then alignment; or else -1. */
static int find_lone_return(const uint8_t code[DETOUR_BYTES])
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa },
			     filler[] = { 0x00, 0x0f, 0x1f, 0x2e, 0x40, 0x44, 0x66, 0x80, 0x84, 0x90, 0xcc };
	int at = memcmp(code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
	for (int i = at + 1; i < DETOUR_BYTES; i++)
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
bool x86_plan_detour(const uint8_t code[DETOUR_BYTES], uint64_t address, uint64_t to, struct detour *detour)
{
	int at = find_lone_return(code);
	size_t jump = detour->live_bytes = (size_t)at + 1;
	memcpy(detour->off, code, DETOUR_BYTES);
	if (at < 0 || !encode_jump(detour->off + jump, DETOUR_BYTES - jump, address + jump, to))
		return false;
	memcpy(detour->on, detour->off, DETOUR_BYTES);
	detour->on[at] = NO_OPERATION;
	return true;
}
