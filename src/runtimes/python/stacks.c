#include "runtimes/python/stacks.h"

#include "base/clock.h"

enum { SLOT_LIMIT = 1 << 20, SEARCHES_AFTER_A_CHANGE = 256 };

#define HANDLES_FRESH_NS (5 * MILLISECOND)

void pythons_init(struct pythons *pythons)
{
	*pythons = (struct pythons){ .store = EMPTY_CODE_STORE };
}

void pythons_deinit(struct pythons *pythons)
{
	builds_deinit(&pythons->builds);
	code_store_deinit(&pythons->store);
	page_cache_deinit(&pythons->cache);
}

void python_process_init(struct python_process *process)
{
	*process = (struct python_process){ .slots = TABLE_OF(struct code_slot),
					    .handles = TABLE_OF(struct listed_thread),
					    .names = TABLE_OF(char[NAME_BYTES]) };
}

void python_process_deinit(struct python_process *process)
{
	table_deinit(&process->slots);
	table_deinit(&process->handles);
	table_deinit(&process->names);
}

struct code_slot *python_process_code_slot(struct python_process *process, uint64_t address)
{
	if (table_count(&process->slots) > SLOT_LIMIT)
		table_deinit(&process->slots);
	return table_put(&process->slots, &address, sizeof address, NULL);
}

void python_process_forget_code(struct python_process *process)
{
	table_deinit(&process->slots);
}

void python_thread_deinit(struct python_thread *thread)
{
	vec_deinit(&thread->frame_pages);
	vec_deinit(&thread->code_pages);
	vec_deinit(&thread->task_pages);
}

bool python_process_update(struct pythons *pythons, struct python_process *process, const struct space *space)
{
	if (process->space_version == space->version)
		return false;
	process->space_version = space->version;
	struct reader before = process->interpreter;
	if (!builds_find(&pythons->builds, space, &process->interpreter) ||
	    (before.build == process->interpreter.build && before.bias == process->interpreter.bias))
		return false;
	process->generation++;
	process->greenlet_start = 0;
	process->handles_ns = process->names_due_ns = 0;
	return true;
}

static struct reader *begin(struct python_subject subject, page_plan *plan)
{
	return page_cache_begin(&subject.pythons->cache, &subject.process->interpreter, subject.space, plan);
}

/* Returns the state that the thread had lately, or 0. */
static uint64_t find_handle(struct python_subject subject)
{
	struct python_process *process = subject.process;
	struct python_thread *thread = subject.thread;
	struct status status;
	if (!thread->inner_id && status_read(subject.tid, &status))
		thread->inner_id = status.inner_id;
	uint32_t id = table_find(&process->handles, &thread->inner_id, sizeof thread->inner_id);
	if (!process->handles_ns || (id == NO_ID && clock_now() - process->handles_ns > HANDLES_FRESH_NS) ||
	    thread->search) {
		scoped_vec page_plan once = { 0 };
		threads_list_handles(begin(subject, &once), &process->handles);
		process->handles_ns = clock_now();
		id = table_find(&process->handles, &thread->inner_id, sizeof thread->inner_id);
	}
	struct listed_thread listed = id == NO_ID
					      ? (struct listed_thread){ 0 }
					      : *(struct listed_thread *)table_value(&process->handles, id);
	thread->handle = listed.handle;
	return clock_now() - process->handles_ns < SECOND ? listed.state : 0;
}

static bool find_states(struct python_subject subject, const struct resting_thread *resting, uint64_t likely)
{
	scoped_vec page_plan once = { 0 };
	return thread_states_find(begin(subject, &once), resting, likely, &subject.thread->states);
}

static void identify_frames(struct python_subject subject, struct reader *reader, struct python_stack *stack)
{
	int64_t now_ns = clock_now();
	uint64_t walk = ++subject.pythons->walks;
	vec_each (frame, &stack->frames) {
		struct code_slot *slot = python_process_code_slot(subject.process, frame->code_address);
		frame->unchecked = code_slot_is_settled(slot, now_ns);
		frame->code = frame->unchecked ? slot->code
					       : code_identify(&subject.pythons->store, slot, reader,
							       frame->code_address, walk);
	}
}

static void refresh_states(struct python_subject subject, struct resting_thread *resting)
{
	struct python_thread *thread = subject.thread;
	uint64_t handle = resting->handle;
	if (thread->generation != subject.process->generation || (handle && handle != thread->handle) ||
	    thread->search) {
		thread->generation = subject.process->generation;
		thread->handle = handle;
		uint64_t likely = handle ? 0 : find_handle(subject);
		resting->handle = thread->handle;
		find_states(subject, resting, thread->searches_left ? 0 : likely);
		thread->search = false;
		return;
	}
	resting->handle = thread->handle;
	if (thread->searches_left)
		thread->searches_left = find_states(subject, resting, 0) ? SEARCHES_AFTER_A_CHANGE
									 : thread->searches_left - 1;
}

/* 2.7 and 3.6 keep the flag in a private variable, so only the native stack can tell. */
static bool may_be_collecting(struct reader *reader, uint64_t interpreter)
{
	const struct layout *layout = reader->layout;
	uint64_t collector = layout->runtime_collector
				     ? at_offset(reader->symbols[SYMBOL_RUNTIME], layout->runtime_collector)
				     : at_offset(interpreter, layout->interpreter_collector);
	return !layout->collector_running || read_int(reader, collector, layout->collector_running);
}

struct copied_part python_stack_fetch_with(struct python_subject subject, struct span native)
{
	if (!subject.process->interpreter.build)
		return (struct copied_part){ 0 };
	return page_cache_fetch_ahead(&subject.pythons->cache, subject.space, &subject.thread->frame_pages,
				      native);
}

void python_stack_take(struct python_subject subject, struct resting_thread resting,
		       const struct system_call *call, struct python_stack *stack)
{
	struct python_thread *thread = subject.thread;
	stack->frames.count = stack->awaiters.count = 0;
	stack->broken = stack->may_collect = stack->between_greenlets = false;
	stack->gil = GIL_UNRELATED;
	if (!subject.process->interpreter.build)
		return;
	stack->searched = thread->search;
	refresh_states(subject, &resting);
	struct reader *reader = begin(subject, &thread->frame_pages);
	subject.pythons->cache.stack = resting.stack[0];
	struct thread_states used;
	stack->broken = !thread_states_walk(reader, &resting, &thread->states, &stack->frames, &used);
	thread->state = used.count ? used.items[0].address : 0;
	identify_frames(subject, reader, stack);
	for (size_t i = 0; i < used.count; i++) {
		uint64_t state = used.items[i].address;
		uint64_t interpreter = read_word(reader, state, reader->layout->thread_interpreter);
		stack->may_collect |= may_be_collecting(reader, interpreter);
		if (call && gil_is_awaited_in(reader, interpreter, call))
			stack->gil = GIL_WANTED;
		else if (stack->gil == GIL_UNRELATED && gil_holder(reader, interpreter) == state)
			stack->gil = GIL_HELD;
	}
}

bool python_stack_check_states(struct python_subject subject, struct resting_thread resting,
			       size_t eval_calls, bool are_all, struct python_stack *stack)
{
	struct python_thread *thread = subject.thread;
	const struct reader *interpreter = &subject.process->interpreter;
	if (!interpreter->build || thread->generation != subject.process->generation)
		return false;
	/* A stale word on the stack has made another thread's frames look like this one's. */
	if (interpreter->layout->version < 310 && thread->states.count > 1 && are_all &&
	    stack->frames.count > eval_calls) {
		stack->frames.count = 0;
		stack->broken = true;
	}
	if (thread->searches_left ||
	    (!stack->broken &&
	     eval_calls <= python_frames_count_calls(interpreter->layout->version, &stack->frames)))
		return false;
	scoped_vec page_plan once = { 0 };
	struct reader *reader = begin(subject, &once);
	resting.handle = thread->handle;
	if ((thread->states.count <= 1 && !has_subinterpreters(reader)) ||
	    !thread_states_find(reader, &resting, 0, &thread->states))
		return false;
	thread->searches_left = SEARCHES_AFTER_A_CHANGE;
	return true;
}

void python_stack_confirm(struct python_subject subject, struct python_stack *stack)
{
	struct reader *reader = stack->frames.count && subject.process->interpreter.build
					? begin(subject, &subject.thread->code_pages)
					: NULL;
	uint64_t walk = ++subject.pythons->walks;
	size_t kept = 0;
	vec_each (frame, &stack->frames) {
		if (frame->unchecked && reader) {
			struct code_slot *slot =
				python_process_code_slot(subject.process, frame->code_address);
			if (code_identify(&subject.pythons->store, slot, reader, frame->code_address, walk) !=
			    frame->code)
				frame->code = NULL;
		}
		stack->broken |= !frame->code;
		if (!frame->code)
			break;
		if (!frame_is_incomplete(frame))
			stack->frames.items[kept++] = *frame;
	}
	stack->frames.count = kept;
}

void python_thread_refresh_name(struct python_subject subject)
{
	enum { TIME_SHARE = 200 };
	struct python_process *process = subject.process;
	struct python_thread *thread = subject.thread;
	if (!process->interpreter.build || !thread->states.count)
		return;
	int64_t began = clock_now();
	/* A thread with no name yet may be new, and soon gone. */
	if (began >= process->names_due_ns + (*thread->name ? SECOND : 0)) {
		scoped_vec page_plan once = { 0 };
		threads_list_names(begin(subject, &once), subject.space, &process->names);
		process->names_due_ns = began + TIME_SHARE * (clock_now() - began);
	}
	uint32_t id = table_find(&process->names, &thread->handle, sizeof thread->handle);
	if (id != NO_ID)
		memcpy(thread->name, table_value(&process->names, id), sizeof thread->name);
}
