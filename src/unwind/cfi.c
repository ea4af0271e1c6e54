#include "unwind/cfi.h"

#include <dwarf.h>

/* What an expression comes to: an input of the rule's steps plus an offset. */
struct sum {
	int input; /* -1 if the expression is beyond what steps can do */
	uint64_t offset;
	bool is_value; /* of the register; otherwise it is the address at which that was saved */
};

/* Follows an expression that only adds constants and loads, as nearly all do. Each load adds a step. */
static struct sum evaluate(const struct arch *arch, const Dwarf_Op *ops, size_t count, struct sum cfa,
			   struct rule *rule)
{
	struct sum sum = { .input = -1 };
	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (op->atom == DW_OP_call_frame_cfa)
			sum = cfa;
		else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
			sum = (struct sum){ arch_register_of_dwarf(arch, op->atom - DW_OP_breg0), op->number,
					    false };
		else if (op->atom == DW_OP_bregx)
			sum = (struct sum){ arch_register_of_dwarf(arch, op->number), op->number2, false };
		else if (op->atom == DW_OP_regx)
			sum = (struct sum){ arch_register_of_dwarf(arch, op->number), 0, true };
		else if (op->atom == DW_OP_plus_uconst)
			sum.offset += op->number;
		else if (op->atom == DW_OP_deref)
			sum = (struct sum){ .input = rule_add(rule, NO_REGISTER, sum.input,
							      (int64_t)sum.offset, true) };
		else if (op->atom == DW_OP_stack_value)
			sum.is_value = true;
		else
			return (struct sum){ .input = -1 };
	}
	return sum;
}

/* Adds the steps that give the caller's `reg` from a column of the table, if that says where it is. */
static enum rule_status add_column(const struct arch *arch, Dwarf_Frame *frame, int column, int reg,
				   struct sum cfa, struct rule *rule)
{
	Dwarf_Op storage[3], *ops;
	size_t count;
	if (dwarf_frame_register(frame, column, storage, &ops, &count))
		return RULE_NONE;
	/* No operations mean DW_CFA_undefined, or DW_CFA_same_value if `ops` is NULL too. */
	if (!count)
		return ops ? RULE_OUTERMOST : RULE_NONE;
	struct sum sum = evaluate(arch, ops, count, cfa, rule);
	return rule_add(rule, reg, sum.input, (int64_t)sum.offset, !sum.is_value) < 0 ? RULE_IRREGULAR
										      : RULE_FOUND;
}

static enum rule_status rule_of_frame(const struct arch *arch, Dwarf_Frame *frame, struct rule *rule)
{
	Dwarf_Op *ops;
	size_t count;
	if (dwarf_frame_cfa(frame, &ops, &count) || !count)
		return RULE_NONE;
	*rule = rule_empty(arch);
	struct sum cfa = evaluate(arch, ops, count, (struct sum){ .input = -1 }, rule);
	int returns = dwarf_frame_info(frame, NULL, NULL, NULL);
	enum rule_status status = add_column(arch, frame, returns, REGISTER_PC, cfa, rule);
	/* The function has not saved its link register, or has restored it. */
	if (status == RULE_NONE && arch_has_link_register(arch) &&
	    rule_add(rule, REGISTER_PC, arch_register_of_dwarf(arch, (uint64_t)returns), 0, false) >= 0)
		status = RULE_FOUND;
	if (status != RULE_FOUND)
		return status;
	if (rule_add(rule, REGISTER_SP, cfa.input, (int64_t)cfa.offset, false) < 0)
		return RULE_IRREGULAR;
	/* libdw reports a register that the table leaves out as undefined; the ABI says that it is unchanged.
	 */
	for (int reg = 0; reg < arch->register_count; reg++)
		if (arch->callee_saved >> reg & 1 &&
		    add_column(arch, frame, arch->dwarf_numbers[reg], reg, cfa, rule) == RULE_IRREGULAR)
			return RULE_IRREGULAR;
	return RULE_FOUND;
}

/*
 * libunwind traps on INT64_MIN / -1, takes DW_CFA_register's number as an index unchecked, and follows
 * a branch to bytes that libdw has not decoded. Compilers write none of these.
 */
static bool is_harmless(const struct arch *arch, const Dwarf_Op *ops, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (ops[i].atom == DW_OP_div || ops[i].atom == DW_OP_skip || ops[i].atom == DW_OP_bra ||
		    (ops[i].atom == DW_OP_regx && arch_register_of_dwarf(arch, ops[i].number) < 0))
			return false;
	return true;
}

static bool suits_libunwind(const struct arch *arch, Dwarf_Frame *frame)
{
	Dwarf_Op storage[3], *ops;
	size_t count;
	for (int reg = 0; reg < arch->register_count; reg++)
		if (dwarf_frame_register(frame, arch->dwarf_numbers[reg], storage, &ops, &count) ||
		    !is_harmless(arch, ops, count))
			return false;
	return !dwarf_frame_cfa(frame, &ops, &count) && is_harmless(arch, ops, count);
}

enum rule_status cfi_rule(Dwarf_CFI *cfi, const struct arch *arch, uint64_t address, struct rule *rule)
{
	scoped_free Dwarf_Frame *frame = NULL;
	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame))
		return RULE_NONE;
	enum rule_status status = rule_of_frame(arch, frame, rule);
	/* libunwind is built for one CPU. */
	return status == RULE_IRREGULAR && (arch != host_arch || !suits_libunwind(arch, frame)) ? RULE_NONE
												: status;
}
