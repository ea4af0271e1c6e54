#include "runtimes/go/threads.h"

#include "base/clock.h"

enum { THREAD_LIMIT = 1 << 16 };

/* False unless `g` belongs to the thread `m`. */
static bool read_g(const struct go_layout *layout, const struct space *space, uint64_t g, uint64_t m,
		   uint8_t copy[GO_STRUCT_LIMIT_BYTES], struct span *stack)
{
	if (!g || !space_read(space, g, copy, layout->g.bytes) || go_word(copy, layout->g.thread) != m)
		return false;
	*stack = (struct span){ go_word(copy, layout->g.stack_low), go_word(copy, layout->g.stack_high) };
	return true;
}

/* Adds nothing unless the variable `list` points to a thread. */
static void add_threads(struct go_process *process, const struct space *space, uint64_t list)
{
	const struct go_layout *layout = &process->layout;
	uint8_t m[GO_STRUCT_LIMIT_BYTES], g[GO_STRUCT_LIMIT_BYTES];
	uint64_t address;
	if (!space_read(space, list, &address, sizeof address))
		return;
	for (; address && process->threads.count < THREAD_LIMIT; address = go_word(m, layout->m.next)) {
		struct go_thread thread = { .address = address };
		if (!space_read(space, address, m, layout->m.bytes) ||
		    !read_g(layout, space, go_word(m, layout->m.system_g), address, g, &thread.system_stack))
			return;
		read_g(layout, space, go_word(m, layout->m.signal_g), address, g, &thread.signal_stack);
		vec_push(&process->threads, thread);
	}
}

void go_threads_refresh(struct go_process *process, const struct space *space)
{
	enum { TIME_SHARE = 20 };
	int64_t began = clock_now();
	if (began < process->threads_due_ns || !go_process_update(process, space))
		return;
	began = clock_now();
	const struct go_variables *lists = &process->layout.thread_lists;
	process->threads.count = 0;
	for (size_t i = 0; i < lists->count && !process->threads.count; i++)
		add_threads(process, space, lists->items[i]);
	process->threads_due_ns = began + TIME_SHARE * (clock_now() - began);
}

const struct go_thread *go_threads_find(const struct go_process *process, uint64_t sp)
{
	/* Go only estimates the size of a stack that libc made, so the nearest top decides. */
	const struct go_thread *found = NULL;
	vec_each (thread, &process->threads) {
		if (span_holds(thread->signal_stack, sp))
			return thread;
		if (span_holds(thread->system_stack, sp) &&
		    (!found || thread->system_stack.end < found->system_stack.end))
			found = thread;
	}
	return found;
}

bool go_thread_read_current(const struct go_process *process, const struct space *space,
			    const struct go_thread *thread, struct go_current *current)
{
	const struct go_layout *layout = &process->layout;
	uint8_t m[GO_STRUCT_LIMIT_BYTES], g[GO_STRUCT_LIMIT_BYTES];
	struct span system_stack;
	/* The runtime lends an m to one foreign thread after another, each with a stack of its own. */
	if (!space_read(space, thread->address, m, layout->m.bytes) ||
	    !read_g(layout, space, go_word(m, layout->m.system_g), thread->address, g, &system_stack) ||
	    system_stack.end != thread->system_stack.end)
		return false;
	*current = (struct go_current){ .vdso_sp = go_word(m, layout->m.vdso_sp) };
	current->exists =
		read_g(layout, space, go_word(m, layout->m.current_g), thread->address, g, &current->stack);
	current->saved_pc = go_word(g, layout->g.saved_pc);
	current->saved_sp = go_word(g, layout->g.saved_sp);
	current->saved_link = go_word(g, layout->g.saved_link);
	current->saved_fp = go_word(g, layout->g.saved_fp);
	return true;
}
