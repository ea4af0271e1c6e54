#include "unwind/code_walk.h"

#include "arch/arch.h"
#include "base/table.h"

enum {
	INSTRUCTION_BUDGET = 20000,
	FRAME_LIMIT_BYTES = 1 << 28,
	BLOCK_BYTES = 1024,
	UNKNOWN = NO_REGISTER,
	WORD = 8
};

/* A register as it was when the walk began, plus an offset. */
struct place {
	int32_t base, offset;
};

struct path {
	uint64_t address;
	struct place sp, fp;
	struct place popped[REGISTER_LIMIT]; /* where each register was last restored from */
	register_mask pushed, restored;
	struct place saved_link; /* where the link register was first saved */
	bool has_called;         /* since that register last held the return address */
};

/* Breadth first: the shortest path is the least likely to run past a call that never returns. */
struct walk {
	const struct module *module;
	VEC(struct path) queue;
	size_t next;
	struct table visited;
	uint64_t block_address;
	size_t block_size;
	uint8_t block[BLOCK_BYTES];
};

static void walk_init(struct walk *walk, const struct module *module, uint64_t address)
{
	*walk = (struct walk){ .module = module };
	vec_push(&walk->queue,
		 (struct path){ .address = address, .sp = { REGISTER_SP, 0 }, .fp = { REGISTER_FP, 0 } });
}

static void walk_deinit(struct walk *walk)
{
	vec_deinit(&walk->queue);
	table_deinit(&walk->visited);
}

static struct instruction fetch(struct walk *walk, uint64_t address)
{
	if (address < walk->block_address ||
	    address + INSTRUCTION_LIMIT_BYTES > walk->block_address + walk->block_size) {
		walk->block_address = address;
		walk->block_size = module_read_some(walk->module, address, walk->block, BLOCK_BYTES);
	}
	size_t offset = address - walk->block_address;
	return walk->module->image.arch->decode(walk->block + offset, walk->block_size - offset);
}

static struct place moved(struct place place, int64_t by)
{
	int64_t offset = place.offset + by;
	return llabs(offset) > FRAME_LIMIT_BYTES ? (struct place){ UNKNOWN, 0 }
						 : (struct place){ place.base, (int32_t)offset };
}

static void restore(struct path *path, int reg, struct place from)
{
	/* Popping what this path pushed only gives the register its own value back. */
	if (!(path->pushed >> reg & 1)) {
		path->popped[reg] = from;
		path->restored |= REGISTER_BIT(reg);
	}
	if (reg == REGISTER_FP)
		path->fp.base = UNKNOWN;
}

static void pop(struct path *path, int reg)
{
	restore(path, reg, path->sp);
	path->sp = moved(path->sp, WORD);
}

static void save_or_restore(const struct arch *arch, struct path *path, struct instruction instruction)
{
	const int registers[] = { instruction.reg, instruction.second };
	for (int i = 0; i < 2; i++) {
		int reg = registers[i];
		struct place slot = moved(path->sp, instruction.operand + i * WORD);
		if (instruction.operation == OP_RESTORE) {
			restore(path, reg, slot);
			path->has_called &= reg != arch->link_register;
		} else if (reg != arch->link_register) {
			path->pushed |= REGISTER_BIT(reg);
		} else if (!(path->pushed >> reg & 1)) {
			path->pushed |= REGISTER_BIT(reg);
			path->saved_link = slot;
			/* This is the next function's prologue, after a call that never returns. */
			if (path->has_called)
				path->sp.base = UNKNOWN;
		}
	}
	path->sp = moved(path->sp, instruction.sp_change);
}

static void move_stack(const struct arch *arch, struct path *path, struct instruction instruction)
{
	switch (instruction.operation) {
	case OP_PUSH:
		path->sp = moved(path->sp, -WORD);
		path->pushed |= REGISTER_BIT(instruction.reg);
		break;
	case OP_POP:
		pop(path, instruction.reg);
		break;
	case OP_SAVE:
	case OP_RESTORE:
		save_or_restore(arch, path, instruction);
		break;
	case OP_CALL:
	case OP_CALL_INDIRECT:
		path->has_called = arch_has_link_register(arch);
		break;
	case OP_ADD_TO_SP:
		path->sp = moved(path->sp, instruction.operand);
		break;
	case OP_SP_FROM_FP:
		path->sp = moved(path->fp, instruction.operand);
		break;
	case OP_FP_FROM_SP:
		path->fp = moved(path->sp, instruction.operand);
		break;
	case OP_SP_UNKNOWN:
		path->sp.base = UNKNOWN;
		break;
	case OP_LEAVE:
		path->sp = path->fp;
		pop(path, REGISTER_FP);
		break;
	default:
		break;
	}
}

/* Yields each reachable instruction once; `path` has its address, and SP and FP before it runs. */
static bool walk_next(struct walk *walk, struct path *path, enum operation *operation)
{
	for (bool fresh = false; !fresh;) {
		if (walk->next == walk->queue.count || table_count(&walk->visited) == INSTRUCTION_BUDGET)
			return false;
		*path = walk->queue.items[walk->next++];
		table_put(&walk->visited, &path->address, sizeof path->address, &fresh);
	}
	struct instruction instruction = fetch(walk, path->address);
	*operation = instruction.operation;
	struct path after = *path;
	after.address += instruction.length;
	move_stack(walk->module->image.arch, &after, instruction);
	if (*operation != OP_JUMP && *operation != OP_JUMP_INDIRECT && *operation != OP_RETURN &&
	    *operation != OP_HALT)
		vec_push(&walk->queue, after);
	after.address += (uint64_t)(int64_t)instruction.operand;
	if (*operation == OP_JUMP || *operation == OP_BRANCH)
		vec_push(&walk->queue, after);
	return true;
}

bool code_walk_to_return(const struct module *module, uint64_t address, struct rule *rule)
{
	scoped(walk_deinit) struct walk walk;
	walk_init(&walk, module, address);
	struct path path;
	for (enum operation operation; walk_next(&walk, &path, &operation);) {
		const struct arch *arch = module->image.arch;
		if (operation != OP_RETURN || path.sp.base == UNKNOWN || path.sp.offset < 0 ||
		    path.has_called)
			continue;
		*rule = rule_empty(arch);
		if (arch_has_link_register(arch) && path.restored >> arch->link_register & 1) {
			struct place link = path.popped[arch->link_register];
			if (link.base == UNKNOWN)
				continue;
			rule_add(rule, REGISTER_PC, link.base, link.offset, true);
			rule_add(rule, REGISTER_SP, path.sp.base, path.sp.offset, false);
		} else {
			rule_add_return(rule, arch, path.sp.base, path.sp.offset);
		}
		for (int reg = 0; reg < arch->register_count; reg++)
			if ((path.restored & arch->callee_saved) >> reg & 1 &&
			    path.popped[reg].base != UNKNOWN)
				rule_add(rule, reg, path.popped[reg].base, path.popped[reg].offset, true);
		return true;
	}
	return false;
}

static int32_t depth_of(const struct path *path, struct place place)
{
	return path->sp.base == REGISTER_SP && place.base == REGISTER_SP ? place.offset - path->sp.offset
									 : -1;
}

static struct frame_depths depths_of(const struct arch *arch, const struct path *path)
{
	struct place at_entry = { REGISTER_SP, 0 };
	return (struct frame_depths){
		depth_of(path, arch_has_link_register(arch) ? path->saved_link : at_entry),
		depth_of(path, path->fp), depth_of(path, moved(at_entry, arch->call_push_bytes))
	};
}

struct frame_depths code_walk_from_entry(const struct module *module, uint64_t entry, uint64_t address)
{
	scoped(walk_deinit) struct walk walk;
	walk_init(&walk, module, entry);
	const struct arch *arch = module->image.arch;
	struct frame_depths at_switch = { -1, -1, -1 };
	struct path path;
	for (enum operation operation; walk_next(&walk, &path, &operation);) {
		if (path.address == address)
			return depths_of(arch, &path);
		/* A jump table's cases cannot be followed, but they share the frame that the jump has. */
		if (operation == OP_JUMP_INDIRECT && depths_of(arch, &path).frame_pointer >= 0)
			at_switch = depths_of(arch, &path);
	}
	return at_switch;
}

direct_call_vec code_walk_list_calls(const struct module *module, uint64_t entry, int32_t depth)
{
	scoped(walk_deinit) struct walk walk;
	walk_init(&walk, module, entry);
	direct_call_vec calls = { 0 };
	struct path path;
	for (enum operation operation; walk_next(&walk, &path, &operation);) {
		if (operation != OP_CALL || depths_of(module->image.arch, &path).return_address != depth)
			continue;
		struct instruction call = fetch(&walk, path.address);
		uint64_t back = path.address + call.length;
		vec_push(&calls, (struct direct_call){ back + (uint64_t)(int64_t)call.operand, back });
	}
	return calls;
}

bool code_walk_soon_reaches(const struct module *module, uint64_t entry, uint64_t address)
{
	enum { SHORT_BUDGET = 128 };
	scoped(walk_deinit) struct walk walk;
	walk_init(&walk, module, entry);
	struct path path;
	for (enum operation operation;
	     table_count(&walk.visited) < SHORT_BUDGET && walk_next(&walk, &path, &operation);)
		if (path.address == address)
			return true;
	return false;
}
