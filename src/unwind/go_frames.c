#include "unwind/go_frames.h"

#include "base/text.h"

enum { WORD = 8 };

/* What a function's code does to SP ahead of some address, in the order in which it is laid out. */
struct sp_writes {
	int count;          /* of those that the table of frame sizes cannot express */
	uint64_t first;     /* the address of the first */
	int32_t last_shift; /* the latest constant that was added */
};

void go_frames_deinit(struct go_frames *frames)
{
	elf_file_close(&frames->file);
	*frames = (struct go_frames){ 0 };
}

static void open_table(struct go_frames *frames, const struct module *module)
{
	frames->opened = true;
	frames->file = elf_file_open(module_open_file(module));
	if (!go_table_init(&frames->table, frames->file.elf, &module->image) &&
	    !elf_file_is_torn(&frames->file))
		elf_file_close(&frames->file);
}

static struct sp_writes find_sp_writes(const struct go_table *table, const struct go_function *function,
				       uint64_t address)
{
	enum { FUNCTION_LIMIT_BYTES = 64 << 10 };
	struct go_bytes code = go_function_code(table, function);
	struct sp_writes writes = { 0 };
	for (size_t at = 0; function->writes_sp && at < MIN(code.size, FUNCTION_LIMIT_BYTES);) {
		struct instruction next = table->image->arch->decode(code.at + at, code.size - at);
		if (function->start + at + next.length > address)
			break;
		if (next.operation == OP_SP_UNKNOWN && !writes.count++)
			writes.first = function->start + at;
		if (next.operation == OP_ADD_TO_SP)
			writes.last_shift = next.operand;
		at += next.length;
	}
	return writes;
}

/*
 * `base` is the slot that has the frame's SP. A function with a frame keeps its caller's FP just below the
 * return address: at the frame's top where calls push that, and otherwise at its bottom.
 */
static enum rule_status add_frame(const struct arch *arch, struct rule *rule, int base, int64_t bytes)
{
	if (!bytes) {
		rule_add_return(rule, arch, base, 0);
		return base >= 0 ? RULE_FOUND : RULE_NONE;
	}
	int64_t returns = arch_has_link_register(arch) ? 0 : bytes;
	rule_add(rule, REGISTER_FP, base, returns - WORD, true);
	return rule_add(rule, REGISTER_PC, base, returns, true) >= 0 &&
			       rule_add(rule, REGISTER_SP, base, bytes + arch->call_push_bytes, false) >= 0
		       ? RULE_FOUND
		       : RULE_NONE;
}

/* To fake a call, the signal handler has put the link register in a small frame of its own. */
static enum rule_status add_faked_frame(const struct arch *arch, struct rule *rule, int64_t bytes)
{
	enum { FAKED_BYTES = 16 };
	if (bytes)
		rule_add(rule, REGISTER_FP, REGISTER_SP, -WORD, true);
	rule_add(rule, REGISTER_PC, bytes ? REGISTER_SP : arch->link_register, 0, bytes);
	rule_add(rule, arch->link_register, REGISTER_SP, bytes, true);
	return rule_add(rule, REGISTER_SP, REGISTER_SP, bytes + FAKED_BYTES, false) >= 0 ? RULE_FOUND
											 : RULE_NONE;
}

static bool is_runtime(const struct go_function *function, const char *name)
{
	static const char package[] = "runtime.";
	return text_starts(function->name, package) && text_equal(function->name + strlen(package), name);
}

static bool calls_vdso(const struct go_function *function)
{
	return is_runtime(function, "nanotime1") || is_runtime(function, "walltime") ||
	       is_runtime(function, "vgetrandom1") || text_equal(function->name, "time.now");
}

static enum go_role role_on_own_stack(const struct go_function *function)
{
	if (is_runtime(function, "asyncPreempt") || is_runtime(function, "sigpanic"))
		return GO_INTERRUPTS;
	if (is_runtime(function, "goschedImpl") || is_runtime(function, "preemptPark") ||
	    is_runtime(function, "schedule"))
		return GO_SCHEDULES;
	return is_runtime(function, "clone") ? GO_STARTS_THREAD : GO_ORDINARY;
}

/*
 * asmcgocall switches, aligns and switches back. Then comes its code for a caller that is on the system stack
 * already, which makes room, aligns, stores the old SP in that room and at last loads it.
 */
static enum rule_status rule_of_c_call(const struct arch *arch, struct sp_writes writes, int32_t bytes,
				       struct rule *rule, enum go_role *role)
{
	enum {
		ALIGNED = 2,
		ALIGNED_IN_PLACE = 4,
		SMALL_ROOM = 16,
		LARGE_ROOM = 64,
		PLACE_IN_LARGE_ROOM = 40
	};
	if (writes.count <= ALIGNED)
		*role = GO_ON_SYSTEM_STACK;
	if (writes.count != ALIGNED_IN_PLACE)
		return add_frame(arch, rule, REGISTER_SP, bytes);
	if (!arch_has_link_register(arch) && writes.last_shift != -SMALL_ROOM &&
	    writes.last_shift != -LARGE_ROOM)
		return RULE_NONE;
	int place = arch_has_link_register(arch)       ? WORD
		    : writes.last_shift == -LARGE_ROOM ? PLACE_IN_LARGE_ROOM
						       : 0;
	return add_frame(arch, rule, rule_add(rule, NO_REGISTER, REGISTER_SP, place, true), bytes);
}

enum rule_status go_frames_rule(struct go_frames *frames, const struct module *module, uint64_t address,
				struct rule *rule, enum go_role *role)
{
	if (!frames->opened)
		open_table(frames, module);
	const struct go_table *table = &frames->table;
	struct go_function function;
	if (!go_function_at(table, address, &function))
		return RULE_NONE;
	/* Go's tracebacks end at the signal handler, but the kernel's frame leads on. */
	if (function.is_outermost && !is_runtime(&function, "sigtramp"))
		return RULE_OUTERMOST;
	int32_t bytes = go_frame_bytes(table, &function, address);
	if (bytes < 0)
		return RULE_NONE;
	const struct arch *arch = module->image.arch;
	*rule = rule_empty(arch);
	*role = GO_ORDINARY;
	struct sp_writes writes = find_sp_writes(table, &function, address);
	/* cgocallback builds a frame of its own size on the goroutine's stack. */
	if (!writes.count || is_runtime(&function, "cgocallback")) {
		*role = role_on_own_stack(&function);
		if (*role == GO_INTERRUPTS && arch_has_link_register(arch))
			return add_faked_frame(arch, rule, bytes);
		return add_frame(arch, rule, REGISTER_SP, bytes);
	}
	/* mcall never returns: its goroutine is put aside, and may soon be running on another thread. */
	if (is_runtime(&function, "mcall") || is_runtime(&function, "clone"))
		return RULE_OUTERMOST;
	if (is_runtime(&function, "asmcgocall"))
		return rule_of_c_call(arch, writes, bytes, rule, role);
	if (is_runtime(&function, "morestack")) {
		*role = GO_GROWS_STACK;
	} else if (is_runtime(&function, "systemstack")) {
		*role = writes.count == 1 ? GO_ON_SYSTEM_STACK : GO_ORDINARY;
	} else if (!calls_vdso(&function)) {
		*role = GO_NONE;
		return RULE_NONE;
	} else if (bytes == go_frame_bytes(table, &function, writes.first)) {
		*role = GO_CALLS_VDSO;
		return add_frame(arch, rule, arch->go_vdso_sp_register, bytes);
	}
	return add_frame(arch, rule, REGISTER_SP, bytes);
}
