#include "unwind/eh_frame.h"

#include "base/random.h"
#include "space/fde_index.h"

#include <libunwind-ptrace.h>

/* Exported for remote unwinders, but in no installed header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table, unw_proc_info_t *info,
			int need_unwind_info, void *argument);

/*
 * libunwind sees one address space, in three parts that cannot collide: real addresses, for the
 * stack; the module, moved up to IMAGE_BASE; and symbols, which have their top bit set.
 */
#define IMAGE_BASE (UINT64_C(1) << 60)
#define TABLE_ADDRESS (IMAGE_BASE - MIN_PAGE_BYTES)
#define SYMBOL_BIT (UINT64_C(1) << 63)

/* libunwind reads expressions through the accessor too, so this also ends a looping one. */
enum { READ_LIMIT = 200000, BLOCK_BYTES = 512 };

struct eh_frame {
	unw_addr_space_t space;
	uint64_t symbols[STEP_SLOT(RULE_STEP_LIMIT)]; /* scattered, so that only slot + offset is near one */
};

struct attempt {
	const struct eh_frame *eh;
	const struct module *module;
	struct fde_place place;
	struct registers registers;
	struct stack_copy *stack; /* for real values */
	struct rule *rule;        /* for symbols */
	bool described, irregular;
	int reads;
	uint64_t block_address;
	uint8_t block[BLOCK_BYTES];
};

static int slot_near(const struct attempt *attempt, uint64_t value, int64_t *offset)
{
	for (int slot = 0; slot < STEP_SLOT((int)attempt->rule->count); slot++) {
		*offset = (int64_t)(value - attempt->eh->symbols[slot]);
		if (*offset == (int32_t)*offset)
			return slot;
	}
	return -1;
}

static bool load_symbol(struct attempt *attempt, uint64_t address, uint64_t *value)
{
	int64_t offset = 0;
	int from = slot_near(attempt, address, &offset), slot = -1;
	for (uint32_t i = 0; i < attempt->rule->count; i++) {
		const struct rule_step *step = &attempt->rule->steps[i];
		if (step->load && step->from == from && step->offset == offset)
			slot = STEP_SLOT((int)i);
	}
	if (slot < 0)
		slot = rule_add(attempt->rule, NO_REGISTER, from, offset, true);
	attempt->irregular |= slot < 0;
	*value = slot < 0 ? 0 : attempt->eh->symbols[slot];
	return slot >= 0;
}

static uint64_t image_word(struct attempt *attempt, uint64_t address)
{
	uint64_t word;
	if (address - attempt->block_address > BLOCK_BYTES - sizeof word) {
		attempt->block_address = address;
		memset(attempt->block, 0, BLOCK_BYTES);
		module_read_some(attempt->module, address, attempt->block, BLOCK_BYTES);
	}
	memcpy(&word, attempt->block + (address - attempt->block_address), sizeof word);
	return word;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
			 void *argument)
{
	(void)space;
	struct attempt *attempt = argument;
	if (write || ++attempt->reads > READ_LIMIT)
		return -UNW_EINVAL;
	if (address == TABLE_ADDRESS)
		*value = (attempt->place.fde - attempt->place.function) << 32;
	else if ((address - IMAGE_BASE) >> ADDRESS_BITS == 0)
		*value = image_word(attempt, address - IMAGE_BASE);
	else if (!(attempt->rule ? load_symbol(attempt, address, value)
				 : stack_read_word(attempt->stack, address, value)))
		return -UNW_EINVAL;
	return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
			   void *argument)
{
	(void)space;
	const struct attempt *attempt = argument;
	int reg = arch_register_of_dwarf(attempt->module->image.arch, (uint64_t)number);
	if (write || reg < 0 || !register_known(&attempt->registers, reg))
		return -UNW_EBADREG;
	*value = attempt->registers.value[reg];
	return 0;
}

/* The FDE is found already, so libunwind is given a table of that one entry. */
static int find_procedure(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info, int need_unwind_info,
			  void *argument)
{
	struct attempt *attempt = argument;
	unw_dyn_info_t table = {
		.end_ip = UINT64_MAX,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = IMAGE_BASE + attempt->place.function,
			   .table_data = TABLE_ADDRESS,
			   .table_len = 1 },
	};
	int result = search_unwind_table(space, ip, &table, info, need_unwind_info, argument);
	attempt->described = result >= 0;
	/* On UNW_ENOINFO libunwind would go on to guess. */
	return result >= 0 ? result : -UNW_EINVAL;
}

static int no_dynamic_info(unw_addr_space_t space, unw_word_t *list, void *argument)
{
	(void)space, (void)argument;
	*list = 0;
	return -UNW_ENOINFO;
}

struct eh_frame *eh_frame_create(void)
{
	/* The stock accessors need the thread held, reread its maps for each frame and open files by path. */
	unw_accessors_t accessors = _UPT_accessors;
	accessors.find_proc_info = find_procedure;
	accessors.get_dyn_info_list_addr = no_dynamic_info;
	accessors.access_mem = access_memory;
	accessors.access_reg = access_register;
	accessors.access_fpreg = NULL;
	accessors.get_proc_name = NULL;
	struct eh_frame *eh = allocate(1, sizeof *eh);
	eh->space = unw_create_addr_space(&accessors, 0);
	if (!eh->space)
		out_of_memory();
	unw_set_caching_policy(eh->space, UNW_CACHE_NONE);
	uint64_t seed = 0;
	for (size_t slot = 0; slot < COUNT_OF(eh->symbols); slot++)
		eh->symbols[slot] = random_next(&seed) | SYMBOL_BIT;
	return eh;
}

void eh_frame_destroy(struct eh_frame *eh)
{
	unw_destroy_addr_space(eh->space);
	free(eh);
}

/* Returns unw_step's result, with the caller's registers in `caller`. */
static int step(struct attempt *attempt, uint64_t address, struct registers *caller)
{
	const struct arch *arch = attempt->module->image.arch;
	unw_cursor_t cursor;
	attempt->block_address = IMAGE_BASE;
	register_set(&attempt->registers, REGISTER_PC, IMAGE_BASE + address);
	if (!fde_index_find(attempt->module, address, &attempt->place) ||
	    unw_init_remote(&cursor, attempt->eh->space, attempt))
		return -UNW_ENOINFO;
	int result = unw_step(&cursor);
	*caller = (struct registers){ 0 };
	for (int reg = 0; result > 0 && reg < arch->register_count; reg++) {
		unw_word_t value;
		if ((arch->callee_saved | 1 << REGISTER_SP | 1 << REGISTER_PC) >> reg & 1 &&
		    unw_get_reg(&cursor, arch->dwarf_numbers[reg], &value) == 0)
			register_set(caller, reg, value);
	}
	return attempt->described ? result : -UNW_ENOINFO;
}

static bool assign(struct attempt *attempt, int reg, uint64_t value)
{
	struct rule *rule = attempt->rule;
	int64_t offset = 0;
	int slot = slot_near(attempt, value, &offset);
	if (!offset && slot >= 0 && slot == reg && reg != REGISTER_SP)
		rule->kept |= 1U << reg;
	else if (!offset && slot >= REGISTER_LIMIT && rule->steps[slot - REGISTER_LIMIT].to == NO_REGISTER)
		rule->steps[slot - REGISTER_LIMIT].to = (uint8_t)reg;
	else
		return rule_add(rule, reg, slot, offset, false) >= 0;
	return true;
}

enum rule_status eh_frame_rule(struct eh_frame *eh, const struct module *module, uint64_t address,
			       struct rule *rule)
{
	*rule = (struct rule){ 0 };
	struct attempt attempt = { .eh = eh, .module = module, .rule = rule };
	for (int reg = 0; reg < REGISTER_LIMIT; reg++)
		register_set(&attempt.registers, reg, eh->symbols[reg]);
	struct registers caller;
	int result = step(&attempt, address, &caller);
	if (attempt.irregular)
		return RULE_IRREGULAR;
	if (result <= 0)
		return result ? RULE_NONE : RULE_OUTERMOST;
	for (int reg = 0; reg < REGISTER_LIMIT; reg++)
		if (register_known(&caller, reg) && !assign(&attempt, reg, caller.value[reg]))
			return RULE_IRREGULAR;
	return RULE_FOUND;
}

bool eh_frame_step(struct eh_frame *eh, const struct module *module, uint64_t address,
		   struct registers *registers, struct stack_copy *stack)
{
	struct attempt attempt = { .eh = eh, .module = module, .registers = *registers, .stack = stack };
	struct registers caller;
	if (step(&attempt, address, &caller) <= 0 || !register_known(&caller, REGISTER_SP) ||
	    !register_known(&caller, REGISTER_PC))
		return false;
	*registers = caller;
	return true;
}
