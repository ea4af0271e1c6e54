#include "unwind/rule.h"

int rule_add(struct rule *rule, int to, int from, int64_t offset, bool load)
{
	if (rule->count == RULE_STEP_LIMIT || from < 0 || offset != (int32_t)offset)
		return -1;
	if (to != NO_REGISTER)
		rule->kept &= ~REGISTER_BIT(to);
	rule->steps[rule->count] = (struct rule_step){ (uint8_t)from, (uint8_t)to, load, (int32_t)offset };
	return STEP_SLOT((int)rule->count++);
}

/*
 * Late in an epilogue the tables still place a register in the slot from which it has been restored. That is
 * below the stack pointer, where a copy made by a perf event does not reach.
 */
static bool was_popped(const struct rule_step *step, uint64_t slot, const struct registers *registers,
		       const struct stack_copy *stack)
{
	uint64_t sp = registers->value[REGISTER_SP];
	return slot < sp && sp == stack->parts[0].start && step->to != NO_REGISTER &&
	       step->to > REGISTER_SP && register_known(registers, step->to);
}

bool rule_apply(const struct rule *rule, struct registers *registers, struct stack_copy *stack)
{
	uint64_t results[RULE_STEP_LIMIT], known = registers->known;
	register_mask found = 0;
	for (uint32_t i = 0; i < rule->count; i++) {
		const struct rule_step *step = &rule->steps[i];
		results[i] = 0;
		if (!(known >> step->from & 1))
			continue;
		uint64_t base = step->from < REGISTER_LIMIT ? registers->value[step->from]
							    : results[step->from - REGISTER_LIMIT];
		results[i] = base + (uint64_t)(int64_t)step->offset;
		if (step->load && was_popped(step, results[i], registers, stack))
			results[i] = registers->value[step->to];
		else if (step->load && !stack_read_word(stack, results[i], &results[i]))
			continue;
		known |= UINT64_C(1) << STEP_SLOT(i);
		if (step->to != NO_REGISTER)
			found |= REGISTER_BIT(step->to);
	}
	if (!(found >> REGISTER_SP & 1) || !(found >> REGISTER_PC & 1))
		return false;
	for (uint32_t i = 0; i < rule->count; i++)
		if (rule->steps[i].to != NO_REGISTER)
			registers->value[rule->steps[i].to] = results[i];
	registers->known = (registers->known & rule->kept) | found;
	return true;
}

bool rule_reads(const struct rule *rule, int reg)
{
	for (uint32_t i = 0; i < rule->count; i++)
		if (rule->steps[i].from == reg)
			return true;
	return false;
}

struct rule rule_of_signal_frame(const struct arch *arch)
{
	struct rule rule = rule_empty(arch);
	for (int reg = 0; reg < arch->register_count; reg++)
		rule_add(&rule, reg, REGISTER_SP, arch->signal_frame_offset(reg), true);
	return rule;
}

struct rule rule_of_frame_pointer(void)
{
	struct rule rule = { 0 };
	rule_add(&rule, REGISTER_FP, REGISTER_FP, 0, true);
	rule_add(&rule, REGISTER_PC, REGISTER_FP, 8, true);
	rule_add(&rule, REGISTER_SP, REGISTER_FP, 16, false);
	return rule;
}

void rule_add_return(struct rule *rule, const struct arch *arch, int base, int64_t offset)
{
	if (arch_has_link_register(arch))
		rule_add(rule, REGISTER_PC, arch->link_register, 0, false);
	else
		rule_add(rule, REGISTER_PC, base, offset, true);
	rule_add(rule, REGISTER_SP, base, offset + arch->call_push_bytes, false);
}
