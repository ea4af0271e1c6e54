#include "stack/greenlet_root.h"

#include "base/text.h"

enum { SAME_STACK_BYTES = 256 << 10 };

#define NOWHERE SIZE_MAX

static const struct module *find_module(const struct native_stack *native)
{
	for (size_t i = 0; i < native->regions.count; i++) {
		const struct module *module = native->regions.items[i]->module;
		const char *name = path_base(module->path);
		if (text_starts(name + (*name == '_'), "greenlet."))
			return module;
	}
	return NULL;
}

/* Places in the native stack, which is searched from its innermost frame. */
struct landmarks {
	size_t first_eval, first_greenlet;
	size_t start;      /* the call of the greenlet's function; NOWHERE in the main greenlet */
	size_t eval_calls; /* before that */
};

/* A greenlet's chain of Python frames is its own, so its start is the module's first frame beyond them. */
static struct landmarks find_landmarks(const struct python_process *process, const struct module *module,
				       size_t python_calls, const struct native_stack *native)
{
	struct landmarks at = { NOWHERE, NOWHERE, NOWHERE, 0 };
	for (size_t i = 0; i < native->frames.count && at.start == NOWHERE; i++) {
		code_address code = native->frames.items[i].code;
		if (build_is_eval(process->interpreter.build, code) && !at.eval_calls++)
			at.first_eval = i;
		if (code_module(code) != module->id)
			continue;
		at.first_greenlet = MIN(at.first_greenlet, i);
		bool is_beyond = at.eval_calls >= python_calls || (native->omitted && i >= KEPT_AT_EACH_END);
		if (code == process->greenlet_start || (python_calls && is_beyond))
			at.start = i;
	}
	return at;
}

static bool stacks_agree(int version, const struct python_stack *python, size_t python_calls,
			 const struct native_stack *native, struct landmarks at)
{
	if (python->broken || (at.start == NOWHERE && native->end != UNWIND_REACHED_ROOT) ||
	    (at.eval_calls != python_calls && !native->omitted))
		return false;
	if (version <= 310 || !python_calls || at.first_eval >= native->frames.count - 1)
		return true;
	const struct native_frame *eval = &native->frames.items[at.first_eval];
	return python->frames.items[0].anchor - eval->sp < eval[1].sp - eval->sp;
}

static void cut(struct native_stack *native, size_t root, uint64_t thread_top)
{
	uint64_t sp = native->frames.items[root].sp;
	native->frames.count = root + 1;
	native->omitted = root < KEPT_AT_EACH_END ? 0 : native->omitted;
	native->end = UNWIND_REACHED_ROOT;
	/* The next sample may be of a greenlet that starts higher up, so copies must still reach the top. */
	struct span *used = &native->used[native->used[1].start && sp >= native->used[1].start &&
					  sp <= native->used[1].end];
	used->end = thread_top - sp < SAME_STACK_BYTES ? thread_top : sp;
}

/* In 3.10 a greenlet adds a C frame of its own to the chain, which shifts the anchors by one. */
static void anchor_anew(const struct build *build, const struct native_stack *native, python_frames *frames)
{
	size_t left = frames->count;
	for (size_t i = native->frames.count; left && i--;) {
		if (native->omitted && i + 1 == KEPT_AT_EACH_END)
			break;
		if (build_is_eval(build, native->frames.items[i].code))
			frames->items[--left].anchor = native->frames.items[i].sp;
	}
}

bool greenlet_cut_stack(struct python_process *process, struct python_stack *python, uint64_t thread_top,
			struct native_stack *native)
{
	const struct build *build = process->interpreter.build;
	const struct module *module = build ? find_module(native) : NULL;
	if (!module)
		return false;
	int version = build->layout.version;
	size_t python_calls = python->broken ? 0 : python_frames_count_calls(version, &python->frames);
	struct landmarks at = find_landmarks(process, module, python_calls, native);
	bool in_module = at.first_greenlet < at.first_eval && at.first_greenlet != at.start;
	if (in_module && !stacks_agree(version, python, python_calls, native, at)) {
		/* Until the start is known, a greenlet that runs no Python looks like a switch. */
		bool may_run_no_python = !process->greenlet_start && !python->frames.count;
		if (may_run_no_python || native->end == UNWIND_NEEDS_REGISTERS)
			return false;
		cut(native, at.first_greenlet, thread_top);
		return true;
	}
	if (at.start == NOWHERE)
		return false;
	process->greenlet_start = native->frames.items[at.start].code;
	cut(native, at.start, thread_top);
	if (version == 310)
		anchor_anew(build, native, &python->frames);
	return false;
}
