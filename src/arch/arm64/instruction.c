/* Decodes instructions just far enough to follow control flow, the stack pointer and static data. */
#include "arch/arm64/arm64.h"

#include <string.h>

enum { VENEER_REGISTER = 16, LAST_CALL_CLOBBERED = 18 };

#define CLEAR_FP 0xd280001dU
#define CLEAR_FP_BY_MOVE 0xaa1f03fdU
#define POP_THREAD_FUNCTION 0xa8c103e1U /* ldp x1, x0, [sp], 16, in musl's clone */
#define BRANCH_TARGET 0xd503245fU

/* 0, which is no instruction, past the end. */
static uint32_t fetch(const uint8_t *code, size_t size, size_t index)
{
	uint32_t word = 0;
	if (size / sizeof word > index)
		memcpy(&word, code + index * sizeof word, sizeof word);
	return word;
}

static int bits(uint32_t word, int lowest, int count)
{
	return (int)(word >> lowest & ((1U << count) - 1));
}

static int32_t signed_bits(uint32_t word, int lowest, int count)
{
	return bits(word, lowest, count - 1) - (bits(word, lowest + count - 1, 1) << (count - 1));
}

static int destination_of(uint32_t word)
{
	return bits(word, 0, 5);
}

static int base_of(uint32_t word)
{
	return bits(word, 5, 5);
}

static struct instruction op(enum operation operation, int32_t operand)
{
	return (struct instruction){ operation, .operand = operand, .length = ARM64_INSTRUCTION_BYTES };
}

static struct instruction branch(enum operation operation, int32_t instructions)
{
	return op(operation, (instructions - 1) * ARM64_INSTRUCTION_BYTES);
}

/* br, blr and ret, with or without pointer authentication. */
static struct instruction branch_to_register(uint32_t word)
{
	enum { JUMP, CALL, RETURN };
	int kind = bits(word, 21, 3), to = base_of(word);
	if (kind == CALL)
		return op(OP_CALL_INDIRECT, 0);
	/* The ABI keeps x16 and x17 for PLT stubs and tail calls, which leave the stack as a return does. */
	if ((kind == RETURN && to >= MACHINE_LR) || (kind == JUMP && (to & ~1) == VENEER_REGISTER))
		return op(OP_RETURN, 0);
	struct instruction jump = op(kind > RETURN || to == MACHINE_SP ? OP_HALT : OP_JUMP_INDIRECT, 0);
	jump.reg = ARM64_REGISTER(to);
	return jump;
}

/* A load or store of one register or two, at a constant distance from a base. */
struct transfer {
	bool loads, is_of_words; /* rather than of vectors or parts of words */
	int first, second;       /* MACHINE_SP stands for zero, or none */
	int32_t offset, base_change;
};

static bool decode_transfer(uint32_t word, struct transfer *transfer)
{
	enum { AFTER = 1, BEFORE = 3 }; /* when the base changes */
	bool is_vector = bits(word, 26, 1);
	int size = bits(word, 30, 2), indexing = 0;
	*transfer =
		(struct transfer){ bits(word, 22, 1), .first = destination_of(word), .second = MACHINE_SP };
	if ((word & 0x3a000000) == 0x28000000) {
		indexing = bits(word, 23, 2);
		transfer->is_of_words = !is_vector && size == 2;
		transfer->second = bits(word, 10, 5);
		transfer->offset = signed_bits(word, 15, 7) * (4 << (is_vector ? size : size / 2));
	} else if ((word & 0x3b000000) == 0x39000000) {
		transfer->is_of_words = !is_vector && size == 3 && !bits(word, 23, 1);
		transfer->offset = bits(word, 10, 12) << (is_vector && bits(word, 23, 1) ? 4 : size);
	} else if ((word & 0x3b200000) == 0x38000000) {
		indexing = bits(word, 10, 2);
		transfer->is_of_words = !is_vector && size == 3 && !bits(word, 23, 1);
		transfer->offset = signed_bits(word, 12, 9);
	} else {
		return false;
	}
	/* A load that extends the sign has another bit set. */
	transfer->loads |= !is_vector && bits(word, 28, 1) && bits(word, 23, 1);
	transfer->base_change = indexing == AFTER || indexing == BEFORE ? transfer->offset : 0;
	transfer->offset = indexing == AFTER ? 0 : transfer->offset;
	return true;
}

static int transferred(const struct transfer *transfer, int machine_number)
{
	return transfer->is_of_words && machine_number != MACHINE_SP ? ARM64_REGISTER(machine_number)
								     : REGISTER_PC;
}

static struct instruction stack_transfer(const struct transfer *transfer)
{
	struct instruction instruction = op(transfer->loads ? OP_RESTORE : OP_SAVE, transfer->offset);
	instruction.reg = transferred(transfer, transfer->first);
	instruction.second = transferred(transfer, transfer->second);
	instruction.sp_change = transfer->base_change;
	return instruction;
}

/* add or sub of a constant; also mov, to or from SP. */
static bool decode_addition(uint32_t word, int32_t *constant)
{
	*constant = (bits(word, 30, 1) ? -1 : 1) * (bits(word, 10, 12) << 12 * bits(word, 22, 1));
	return (word & 0xbf800000) == 0x91000000;
}

static struct instruction addition(int to, int from, int32_t constant)
{
	if (to == MACHINE_SP)
		return op(from == MACHINE_SP   ? OP_ADD_TO_SP
			  : from == MACHINE_FP ? OP_SP_FROM_FP
					       : OP_SP_UNKNOWN,
			  constant);
	return op(to == MACHINE_FP && from == MACHINE_SP ? OP_FP_FROM_SP : OP_OTHER, constant);
}

static bool writes_sp_otherwise(uint32_t word)
{
	bool adds_register = (word & 0xbfe00000) == 0x8b200000,
	     adds_vector_lengths = (word & 0xffa0f800) == 0x04205000,
	     masks = (word & 0x9f800000) == 0x92000000 && bits(word, 29, 2) != 3;
	return destination_of(word) == MACHINE_SP && (adds_register || adds_vector_lengths || masks);
}

struct instruction arm64_decode(const uint8_t *code, size_t size)
{
	uint32_t word = fetch(code, size, 0);
	struct transfer transfer;
	int32_t constant;
	bool is_undefined = !(word >> 16), is_breakpoint = (word & 0xffe0001f) == 0xd4200000;
	if (is_undefined || is_breakpoint)
		return op(OP_HALT, 0);
	if ((word & 0x7c000000) == 0x14000000)
		return branch(word >> 31 ? OP_CALL : OP_JUMP, signed_bits(word, 0, 26));
	/* b.cond; cbz and cbnz; then tbz and tbnz */
	if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000)
		return branch(OP_BRANCH, signed_bits(word, 5, 19));
	if ((word & 0x7e000000) == 0x36000000)
		return branch(OP_BRANCH, signed_bits(word, 5, 14));
	if ((word & 0xfe1f0000) == 0xd61f0000)
		return branch_to_register(word);
	if (decode_addition(word, &constant))
		return addition(destination_of(word), base_of(word), constant);
	if (base_of(word) == MACHINE_SP && decode_transfer(word, &transfer))
		return stack_transfer(&transfer);
	return op(writes_sp_otherwise(word) ? OP_SP_UNKNOWN : OP_OTHER, 0);
}

struct instruction arm64_decode_ending_call(const uint8_t code[CALL_LIMIT_BYTES])
{
	struct instruction call =
		arm64_decode(code + CALL_LIMIT_BYTES - ARM64_INSTRUCTION_BYTES, ARM64_INSTRUCTION_BYTES);
	return call.operation == OP_CALL || call.operation == OP_CALL_INDIRECT ? call : op(OP_OTHER, 0);
}

bool arm64_is_sigreturn(const uint8_t *code, size_t size)
{
	return fetch(code, size, 0) == 0xd2801168 /* mov x8, 139 */ && fetch(code, size, 1) == ARM64_SVC;
}

bool arm64_is_goroutine_exit(const uint8_t before[CALL_LIMIT_BYTES],
			     const uint8_t code[SIGRETURN_LIMIT_BYTES])
{
	return fetch(before + CALL_LIMIT_BYTES - ARM64_INSTRUCTION_BYTES, ARM64_INSTRUCTION_BYTES, 0) ==
		       0xaa0003e0 /* mov x0, x0 */
	       && arm64_decode(code, SIGRETURN_LIMIT_BYTES).operation == OP_CALL;
}

bool arm64_is_outermost_call(const uint8_t *code, size_t size)
{
	for (size_t i = 0; i < size / ARM64_INSTRUCTION_BYTES; i++)
		if (fetch(code, size, i) == CLEAR_FP || fetch(code, size, i) == CLEAR_FP_BY_MOVE ||
		    fetch(code, size, i) == POP_THREAD_FUNCTION)
			return true;
	return false;
}

/* musl's: cbz x0, to just after the parent's return. glibc's has unwind tables. */
bool arm64_is_clone(const uint8_t *code, size_t size)
{
	return fetch(code, size, 0) == ARM64_SVC && fetch(code, size, 1) == 0xb4000040;
}

/* adrp: the 4 KiB page of some data, which a later instruction completes. */
static bool decode_page(uint32_t word, uint64_t address, uint64_t *page)
{
	int64_t pages = (int64_t)signed_bits(word, 5, 19) * 4 + bits(word, 29, 2);
	*page = (address / MIN_PAGE_BYTES + (uint64_t)pages) * MIN_PAGE_BYTES;
	return (word & 0x9f000000) == 0x90000000;
}

uint64_t arm64_plt_got_entry(const uint8_t *code, size_t size, uint64_t address)
{
	size_t first = fetch(code, size, 0) == BRANCH_TARGET;
	uint64_t page;
	struct transfer load;
	return decode_page(fetch(code, size, first), address + first * ARM64_INSTRUCTION_BYTES, &page) &&
			       decode_transfer(fetch(code, size, first + 1), &load)
		       ? page + (uint64_t)(int64_t)load.offset
		       : 0;
}

/* Returns the address that the instruction names, or 0. The code is taken in the order in which it is laid
 * out. */
static struct variable_use follow_addresses(struct variable_scan *scan, uint32_t word, uint64_t address)
{
	uint64_t *held = scan->addresses, base = base_of(word) == MACHINE_SP ? 0 : held[base_of(word)], page;
	int to = destination_of(word);
	struct transfer transfer;
	int32_t constant;
	if (decode_page(word, address, &page)) {
		held[to] = page;
	} else if (decode_addition(word, &constant)) {
		held[to] = base ? base + (uint64_t)(int64_t)constant : 0;
		return (struct variable_use){ held[to], false };
	} else if (decode_transfer(word, &transfer)) {
		if (transfer.loads && !bits(word, 26, 1))
			held[transfer.first] = held[transfer.second] = 0;
		return (struct variable_use){ base ? base + (uint64_t)(int64_t)transfer.offset : 0,
					      transfer.loads && transfer.is_of_words };
	} else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000 ||
		   (word & 0x0e400000) == 0x08400000) {
		held[to] = 0; /* any other arithmetic or load */
	}
	return (struct variable_use){ 0 };
}

bool arm64_next_variable(struct variable_scan *scan, struct variable_use *use)
{
	while (scan->at < scan->size) {
		const uint8_t *code = scan->code + scan->at;
		size_t size = scan->size - scan->at;
		enum operation operation = arm64_decode(code, size).operation;
		scan->passed_return |= operation == OP_HALT || operation == OP_RETURN;
		if (operation == OP_CALL || operation == OP_CALL_INDIRECT)
			memset(scan->addresses, 0, (LAST_CALL_CLOBBERED + 1) * sizeof *scan->addresses);
		*use = follow_addresses(scan, fetch(code, size, 0), scan->address + scan->at);
		scan->at += ARM64_INSTRUCTION_BYTES;
		if (use->address)
			return true;
	}
	return false;
}
