/* Decodes instructions just far enough to follow control flow and the stack pointer. */
#include "arch/x86_64/x86_64.h"

#include <string.h>
#include <sys/param.h>

/*
 * What follows each opcode: . nothing, m ModRM, b byte, w word, z word or dword, B and Z ModRM then
 * byte or z, v up to a qword, a address, e enter, g ModRM then an immediate for TEST alone,
 * p (a prefix), x (invalid or a trap).
 */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzpxmmmmbzpx"
				     "mmmmbzpxmmmmbzpx"
				     "pppppppppppppppp"
				     "................"
				     "xxxmppppzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZxBmmmmmmmmmmmm"
				     "..........x....."
				     "aaaa....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw.xxBZe.xxxbxx"
				     "mmmmxxx.mmmmmmmm"
				     "bbbbbbbbzzxb...."
				     "pxppx.gg......mm";
static const char two_byte_forms[] = "mmmmx.xxxxxxxm.B"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmxxxxmmmmmmmm"
				     "......xxxxxxxxxx"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mmxxmmmm"
				     "zzzzzzzzzzzzzzzz"
				     "mmmmmmmmmmmmmmmm"
				     "...mBmxx...mBmmm"
				     "mmmmmmmmmxBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmx";

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, MACHINE_SP = 4, MACHINE_BP = 5, NO_BASE = -1 };

struct decoder {
	uint8_t code[3 * INSTRUCTION_LIMIT_BYTES]; /* padded, so that only the total needs checking */
	size_t at;
	unsigned rex, map, opcode;
	bool short_operand, vector, from_pc;
	int reg, direct, base; /* of ModRM: its register, its register operand, its lone base */
	int32_t displacement, immediate;
};

static int32_t take_signed(struct decoder *d, size_t size)
{
	int32_t value = 0;
	memcpy(&value, d->code + d->at, MIN(size, sizeof value));
	d->at += size;
	return size == 1 ? (int8_t)value : size == 2 ? (int16_t)value : value;
}

static void take_modrm(struct decoder *d)
{
	int modrm = d->code[d->at++], mode = modrm >> 6, rm = modrm & 7, high = d->rex & REX_B ? 8 : 0;
	d->reg = (modrm >> 3 & 7) | (d->rex & REX_R ? 8 : 0);
	if (mode == 3) {
		d->direct = rm | high;
		return;
	}
	bool indexed = false;
	d->from_pc = mode == 0 && rm == MACHINE_BP;
	if (rm == MACHINE_SP) {
		int sib = d->code[d->at++];
		indexed = (sib >> 3 & 7) != MACHINE_SP || d->rex & REX_X;
		rm = sib & 7;
	}
	bool absolute = mode == 0 && rm == MACHINE_BP;
	d->displacement = take_signed(d, mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
	d->base = absolute || indexed ? NO_BASE : rm | high;
}

static char take_opcode(struct decoder *d)
{
	while (d->at < INSTRUCTION_LIMIT_BYTES && one_byte_forms[d->code[d->at]] == 'p') {
		unsigned prefix = d->code[d->at++];
		d->short_operand |= prefix == 0x66;
		d->rex = prefix >> 4 == 4 ? prefix : 0;
	}
	unsigned first = d->code[d->at++], next = d->code[d->at];
	d->vector = first == 0xc5 || first == 0xc4 || first == 0x62;
	if (d->vector) {
		d->map = first == 0xc5 ? 1 : next & 7;
		d->at += first == 0xc5 ? 1 : first == 0xc4 ? 2 : 3;
	} else if (first == 0x0f) {
		d->map = next == 0x38 ? 2 : next == 0x3a ? 3 : 1;
		d->at += d->map > 1;
	} else {
		d->opcode = first;
		return one_byte_forms[first];
	}
	d->opcode = d->code[d->at++];
	if (d->map != 1)
		return d->map == 3 ? 'B' : 'm';
	if (d->vector && d->opcode != 0x77)
		return two_byte_forms[d->opcode] == 'B' ? 'B' : 'm';
	return two_byte_forms[d->opcode];
}

static size_t immediate_size(const struct decoder *d, char form)
{
	size_t z = d->short_operand && !(d->rex & REX_W) ? 2 : 4;
	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'z':
	case 'Z':
		return z;
	case 'v':
		return d->rex & REX_W ? 8 : z;
	case 'a':
		return 8;
	case 'g':
		return (d->reg & 7) > 1 ? 0 : d->opcode & 1 ? z : 1;
	default:
		return 0;
	}
}

static struct instruction op(enum operation operation, int32_t operand)
{
	return (struct instruction){ .operation = operation, .reg = RIP, .operand = operand };
}

static struct instruction move(int to, int from, int32_t offset)
{
	if (to == MACHINE_SP)
		return op(from == MACHINE_BP   ? OP_SP_FROM_FP
			  : from == MACHINE_SP ? OP_ADD_TO_SP
					       : OP_SP_UNKNOWN,
			  offset);
	return op(to == MACHINE_BP && from == MACHINE_SP ? OP_FP_FROM_SP : OP_OTHER, offset);
}

static struct instruction arithmetic_with_immediate(const struct decoder *d)
{
	enum { ADD = 0, SUB = 5, CMP = 7 };
	int which = d->reg & 7;
	if (d->direct != MACHINE_SP || which == CMP)
		return op(OP_OTHER, 0);
	if ((which != ADD && which != SUB) || d->immediate == INT32_MIN)
		return op(OP_SP_UNKNOWN, 0);
	return op(OP_ADD_TO_SP, which == ADD ? d->immediate : -d->immediate);
}

static struct instruction op_on(enum operation operation, unsigned machine_number, int32_t operand)
{
	static const int by_machine_number[] = { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
						 R8,  R9,  R10, R11, R12, R13, R14, R15 };
	return (struct instruction){ operation, by_machine_number[machine_number], .operand = operand };
}

static struct instruction classify(const struct decoder *d)
{
	static const enum operation group_ff[8] = {
		[2] = OP_CALL_INDIRECT, [4] = OP_JUMP_INDIRECT, [6] = OP_PUSH
	};
	unsigned opcode = d->opcode;
	if (d->map)
		return op(d->map == 1 && !d->vector && opcode >> 4 == 8 ? OP_BRANCH : OP_OTHER, d->immediate);
	if (opcode >> 4 == 5)
		return op_on(opcode & 8 ? OP_POP : OP_PUSH, (opcode & 7) | (d->rex & REX_B ? 8 : 0), 0);
	if (opcode >> 4 == 7 || (opcode >= 0xe0 && opcode <= 0xe3))
		return op(OP_BRANCH, d->immediate);
	switch (opcode) {
	case 0x68:
	case 0x6a:
	case 0x9c:
		return op(OP_PUSH, 0);
	case 0x8f:
	case 0x9d:
		return op(OP_POP, 0);
	case 0x81:
	case 0x83:
		return arithmetic_with_immediate(d);
	case 0x01: /* add, and, sub */
	case 0x21:
	case 0x29:
		return move(d->direct, NO_BASE, 0);
	case 0x03:
	case 0x23:
	case 0x2b:
		return move(d->reg, NO_BASE, 0);
	case 0x89:
		return move(d->direct, d->reg, 0);
	case 0x8b:
		if (d->base == MACHINE_SP && d->reg != MACHINE_SP && d->rex & REX_W)
			return op_on(OP_LOAD, (unsigned)d->reg, d->displacement);
		return move(d->reg, d->direct, 0);
	case 0x8d:
		return move(d->reg, d->base, d->displacement);
	case 0xc2:
	case 0xc3:
		return op(OP_RETURN, 0);
	case 0xc8:
		return op(OP_SP_UNKNOWN, 0);
	case 0xc9:
		return op(OP_LEAVE, 0);
	case 0xe8:
		return op(OP_CALL, d->immediate);
	case 0xe9:
	case 0xeb:
		return op(OP_JUMP, d->immediate);
	case 0xff:
		if (group_ff[d->reg & 7] == OP_JUMP_INDIRECT && d->direct != NO_BASE)
			return op_on(OP_JUMP_INDIRECT, (unsigned)d->direct, 0);
		return op(group_ff[d->reg & 7], 0);
	default:
		return op(OP_OTHER, 0);
	}
}

/* Sets `variable` to the distance from the next instruction to the static data that this names, or to 0. */
static struct instruction decode(const uint8_t *code, size_t size, int32_t *variable)
{
	struct decoder d = { .direct = NO_BASE, .base = NO_BASE };
	size = MIN(size, INSTRUCTION_LIMIT_BYTES);
	memcpy(d.code, code, size);
	char form = take_opcode(&d);
	if (strchr("mBZg", form))
		take_modrm(&d);
	d.immediate = take_signed(&d, immediate_size(&d, form));
	struct instruction instruction = form == 'x' || d.at > size ? op(OP_HALT, 0) : classify(&d);
	instruction.length = (uint32_t)d.at;
	*variable = d.from_pc ? d.displacement : 0;
	return instruction;
}

struct instruction x86_decode(const uint8_t *code, size_t size)
{
	return decode(code, size, &(int32_t){ 0 });
}

struct instruction x86_decode_ending_call(const uint8_t code[CALL_LIMIT_BYTES])
{
	static const uint8_t lengths[] = { 5, 2, 3, 6, 4, 7 }; /* most common first */
	for (size_t i = 0; i < sizeof lengths; i++) {
		struct instruction call = x86_decode(code + CALL_LIMIT_BYTES - lengths[i], lengths[i]);
		if (call.length == lengths[i] &&
		    (call.operation == OP_CALL || call.operation == OP_CALL_INDIRECT))
			return call;
	}
	return op(OP_OTHER, 0);
}

bool x86_is_sigreturn(const uint8_t *code, size_t size)
{
	static const uint8_t wide[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 };
	static const uint8_t narrow[] = { 0xb8, 15, 0, 0, 0, 0x0f, 0x05 };
	return (size >= sizeof wide && memcmp(code, wide, sizeof wide) == 0) ||
	       (size >= sizeof narrow && memcmp(code, narrow, sizeof narrow) == 0);
}

bool x86_is_goroutine_exit(const uint8_t before[CALL_LIMIT_BYTES], const uint8_t code[SIGRETURN_LIMIT_BYTES])
{
	enum { NOP = 0x90, CALL = 0xe8 };
	return before[CALL_LIMIT_BYTES - 1] == NOP && code[0] == CALL && code[5] == NOP;
}

static bool clears_frame_pointer(const uint8_t *code, size_t size)
{
	return memmem(code, size, "\x31\xed", 2);
}

bool x86_is_outermost_call(const uint8_t *code, size_t size)
{
	return clears_frame_pointer(code, size);
}

uint64_t x86_plt_got_entry(const uint8_t *code, size_t size, uint64_t address)
{
	int32_t displacement;
	const uint8_t *jump = memmem(code, size - sizeof displacement, "\xff\x25", 2);
	if (!jump)
		return 0;
	memcpy(&displacement, jump + 2, sizeof displacement);
	return address + (uint64_t)(jump + 2 + sizeof displacement - code + displacement);
}

bool x86_next_variable(struct variable_scan *scan, struct variable_use *use)
{
	static const uint8_t moves_and_comparisons[] = { 0x8b, 0x83, 0x39, 0x3b };
	while (scan->at < scan->size) {
		const uint8_t *start = scan->code + scan->at;
		int32_t variable;
		struct instruction next = decode(start, scan->size - scan->at, &variable);
		scan->at += next.length;
		scan->passed_return |= next.operation == OP_HALT || next.operation == OP_RETURN;
		if (!variable || scan->at > scan->size)
			continue;
		*use = (struct variable_use){ scan->address + scan->at + (uint64_t)(int64_t)variable,
					      start[0] == 0x48 && memchr(moves_and_comparisons, start[1],
									 sizeof moves_and_comparisons) };
		return true;
	}
	return false;
}

bool x86_is_clone(const uint8_t *code, size_t size)
{
	return memcmp(code, "\x0f\x05", 2) == 0 && clears_frame_pointer(code, size);
}
