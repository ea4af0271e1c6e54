#include "unwind/code_walk.h"

#include "arch/arch.h"
#include "base/table.h"

enum { INSTRUCTION_BUDGET = 20000, FRAME_LIMIT_BYTES = 1 << 28, BLOCK_BYTES = 1024, UNKNOWN = NO_REGISTER };

/* A register as it was when the walk began, plus an offset. */
struct place {
	int32_t base, offset;
};

struct path {
	uint64_t address;
	struct place sp, fp;
	struct place popped[REGISTER_LIMIT]; /* where each register was last restored from */
	uint32_t pushed, restored;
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

static void pop(struct path *path, int reg)
{
	/* Popping what this path pushed only gives the register its own value back. */
	if (!(path->pushed >> reg & 1)) {
		path->popped[reg] = path->sp;
		path->restored |= 1U << reg;
	}
	if (reg == REGISTER_FP)
		path->fp.base = UNKNOWN;
	path->sp = moved(path->sp, 8);
}

static void move_stack(struct path *path, struct instruction instruction)
{
	switch (instruction.operation) {
	case OP_PUSH:
		path->sp = moved(path->sp, -8);
		path->pushed |= 1U << instruction.reg;
		break;
	case OP_POP:
		pop(path, instruction.reg);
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
	move_stack(&after, instruction);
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
		if (operation != OP_RETURN || path.sp.base == UNKNOWN || path.sp.offset < 0)
			continue;
		const struct arch *arch = module->image.arch;
		*rule = rule_empty(arch);
		rule_add(rule, REGISTER_PC, path.sp.base, path.sp.offset, true);
		rule_add(rule, REGISTER_SP, path.sp.base, path.sp.offset + (int32_t)arch->call_push_bytes,
			 false);
		for (int reg = 0; reg < arch->register_count; reg++)
			if ((path.restored & arch->callee_saved) >> reg & 1 &&
			    path.popped[reg].base != UNKNOWN)
				rule_add(rule, reg, path.popped[reg].base, path.popped[reg].offset, true);
		return true;
	}
	return false;
}

static struct frame_depths depths_of(const struct path *path)
{
	bool fixed = path->sp.base == REGISTER_SP;
	return (struct frame_depths){ fixed ? -path->sp.offset : -1,
				      fixed && path->fp.base == REGISTER_SP
					      ? path->fp.offset - path->sp.offset
					      : -1 };
}

struct frame_depths code_walk_from_entry(const struct module *module, uint64_t entry, uint64_t address)
{
	scoped(walk_deinit) struct walk walk;
	walk_init(&walk, module, entry);
	struct frame_depths at_switch = { -1, -1 };
	struct path path;
	for (enum operation operation; walk_next(&walk, &path, &operation);) {
		if (path.address == address)
			return depths_of(&path);
		/* A jump table's cases cannot be followed, but they share the frame that the jump has. */
		if (operation == OP_JUMP_INDIRECT && depths_of(&path).frame_pointer >= 0)
			at_switch = depths_of(&path);
	}
	return at_switch;
}
