#include "unwind/libunwind_step.h"

#include "space/fde_index.h"

#include <libunwind-ptrace.h>

/*
 * libunwind exports this for libunwind-ptrace, but declares it in no installed header. Neither public way to
 * it will do. _UPT_find_proc_info maps the file by its path, which may be gone, replaced or truncated. The
 * list behind get_dyn_info_list_addr leaks at each step, and 1.6 misreads its own unw_dyn_info_t there.
 */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table, unw_proc_info_t *info,
			int need_unwind_info, void *argument);

/* libunwind sees one address space. The module is moved up in it, where no stack can be. */
#define IMAGE_BASE (UINT64_C(1) << 60)
#define TABLE_ADDRESS (IMAGE_BASE - MIN_PAGE_BYTES)

/* libunwind reads the table through the accessor too, so READ_LIMIT bounds all of its work. */
enum { READ_LIMIT = 200000, BLOCK_BYTES = 512 };

struct attempt {
	const struct module *module;
	struct fde_place place;
	struct registers registers;
	struct stack_copy *stack;
	bool described;
	int reads;
	uint64_t block_address;
	uint8_t block[BLOCK_BYTES];
};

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
	else if (!stack_read_word(attempt->stack, address, value))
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

static unw_addr_space_t create_space(void)
{
	/* The stock accessors need the thread held, reread its maps for each frame and open files by path. */
	unw_accessors_t accessors = _UPT_accessors;
	accessors.find_proc_info = find_procedure;
	accessors.get_dyn_info_list_addr = no_dynamic_info;
	accessors.access_mem = access_memory;
	accessors.access_reg = access_register;
	accessors.access_fpreg = NULL;
	accessors.get_proc_name = NULL;
	unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
	if (!space)
		out_of_memory();
	unw_set_caching_policy(space, UNW_CACHE_NONE);
	return space;
}

static void destroy_space(unw_addr_space_t *space)
{
	unw_destroy_addr_space(*space);
}

bool libunwind_step(const struct module *module, uint64_t address, struct registers *registers,
		    struct stack_copy *stack)
{
	const struct arch *arch = module->image.arch;
	struct attempt attempt = {
		.module = module, .registers = *registers, .stack = stack, .block_address = IMAGE_BASE
	};
	register_set(&attempt.registers, REGISTER_PC, IMAGE_BASE + address);
	scoped(destroy_space) unw_addr_space_t space = create_space();
	unw_cursor_t cursor;
	if (!fde_index_find(module, address, &attempt.place) || unw_init_remote(&cursor, space, &attempt) ||
	    unw_step(&cursor) <= 0 || !attempt.described)
		return false;
	struct registers caller = { 0 };
	for (int reg = 0; reg < arch->register_count; reg++) {
		unw_word_t value;
		if ((arch->callee_saved | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC)) >> reg & 1 &&
		    unw_get_reg(&cursor, arch->dwarf_numbers[reg], &value) == 0)
			register_set(&caller, reg, value);
	}
	if (!register_known(&caller, REGISTER_SP) || !register_known(&caller, REGISTER_PC))
		return false;
	*registers = caller;
	return true;
}
