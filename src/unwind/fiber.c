#include "unwind/fiber.h"

#include "arch/arch.h"

enum { EXIT_BYTES = 24, REACH_BYTES = 128, WORD = 8 };

bool fiber_is_exit(const struct module *module, uint64_t address)
{
	const struct arch *arch = module->image.arch;
	uint8_t code[EXIT_BYTES + INSTRUCTION_LIMIT_BYTES];
	size_t size = module_read_some(module, address, code, sizeof code);
	for (size_t at = 0; at < MIN(size, EXIT_BYTES);) {
		struct instruction next = arch->decode(code + at, size - at);
		at += next.length;
		if (next.operation == OP_CALL || next.operation == OP_CALL_INDIRECT)
			return at < size && arch->decode(code + at, size - at).operation == OP_HALT;
		if (next.operation != OP_OTHER)
			break;
	}
	return false;
}

/*
 * A straight run through a switch. Both fibers were stopped by this same code, so their frames are alike,
 * and the run can go on as if the stack pointer had not been replaced.
 */
struct run {
	int64_t sp; /* these are relative to the stack pointer at the sampled instruction */
	int64_t slots[REGISTER_LIMIT];
	register_mask loaded;  /* the registers that are restored from the stack after the switch */
	register_mask pending; /* those of them that the sampled thread has yet to restore */
	bool switched;
};

static void load(struct run *run, int reg, int64_t offset)
{
	run->slots[reg] = run->sp + offset;
	if (run->switched) {
		run->loaded |= REGISTER_BIT(reg);
		run->pending |= REGISTER_BIT(reg);
	}
}

/* Returns the register that the run leaves through; NO_REGISTER if it goes on, or -1 if it is no switch. */
static int advance(const struct arch *arch, struct run *run, struct instruction next)
{
	switch (next.operation) {
	case OP_OTHER:
		return NO_REGISTER;
	case OP_PUSH:
		run->sp -= WORD;
		return NO_REGISTER;
	case OP_ADD_TO_SP:
		run->sp += next.operand;
		return NO_REGISTER;
	case OP_LOAD:
		load(run, next.reg, next.operand);
		return NO_REGISTER;
	case OP_RESTORE:
		load(run, next.reg, next.operand);
		load(run, next.second, next.operand + WORD);
		run->sp += next.sp_change;
		return NO_REGISTER;
	case OP_SAVE:
		run->sp += next.sp_change;
		return NO_REGISTER;
	case OP_POP:
	case OP_RETURN:
		if (arch_has_link_register(arch))
			return arch->link_register;
		load(run, next.reg, 0);
		run->sp += WORD;
		return next.operation == OP_RETURN ? REGISTER_PC : NO_REGISTER;
	case OP_SP_UNKNOWN:
		run->switched = !run->switched;
		return run->switched ? NO_REGISTER : -1;
	case OP_JUMP_INDIRECT:
		return next.reg == REGISTER_PC ? -1 : next.reg;
	default:
		return -1;
	}
}

static bool make_rule(const struct arch *arch, const struct run *run, int exit, bool resuming,
		      struct rule *rule)
{
	register_mask needed = arch->callee_saved | REGISTER_BIT(exit);
	if ((run->loaded & needed) != needed)
		return false;
	*rule = rule_empty(arch);
	bool on_stack = run->pending >> exit & 1;
	rule_add(rule, REGISTER_PC, on_stack ? REGISTER_SP : exit, on_stack ? run->slots[exit] : 0, on_stack);
	rule_add(rule, REGISTER_SP, REGISTER_SP, run->sp, false);
	/* Before the switch the registers are still the caller's, and may not have been saved yet. */
	for (int reg = 0; resuming && reg < arch->register_count; reg++)
		if ((run->pending & arch->callee_saved) >> reg & 1)
			rule_add(rule, reg, REGISTER_SP, run->slots[reg], true);
	return true;
}

/* `sampled` is the offset in `code` of the instruction that the rule is for. */
static bool try_run(const struct arch *arch, const uint8_t *code, size_t size, size_t sampled,
		    struct rule *rule)
{
	struct run run = { 0 };
	bool reached = false, resuming = false;
	int exit = NO_REGISTER;
	for (size_t at = 0; at < size && exit == NO_REGISTER;) {
		if (at == sampled) {
			reached = true;
			resuming = run.switched;
			run.sp = 0;
			run.pending = 0;
		}
		struct instruction next = arch->decode(code + at, size - at);
		exit = advance(arch, &run, next);
		at += next.length;
	}
	return reached && exit >= 0 && exit != NO_REGISTER && make_rule(arch, &run, exit, resuming, rule);
}

bool fiber_switch_rule(const struct module *module, uint64_t address, struct rule *rule)
{
	const struct arch *arch = module->image.arch;
	uint8_t code[3 * REACH_BYTES];
	size_t before = REACH_BYTES, size;
	/* The segment may begin closer than that. */
	while ((size = module_read_some(module, address - before, code, sizeof code)) <= before && before)
		before /= 2;
	/* Instructions cannot be decoded backwards, so each byte is tried as the start of the switch. */
	for (size_t back = 0; size > before && back <= before; back++) {
		const uint8_t *start = code + before - back;
		size_t left = size - before + back;
		if ((!back || arch->decode(start, left).operation == OP_SP_UNKNOWN) &&
		    try_run(arch, start, left, back, rule))
			return true;
	}
	return false;
}
