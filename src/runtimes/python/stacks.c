#include "runtimes/python/stacks.h"

#include "base/clock.h"

enum { SLOT_LIMIT = 1 << 20 };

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

void python_process_forget_code(struct python_process *process)
{
	table_deinit(&process->slots);
}

void python_thread_deinit(struct python_thread *thread)
{
	vec_deinit(&thread->frame_pages);
	vec_deinit(&thread->code_pages);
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

/* A thread has a state in each interpreter that it has entered, and a new thread's starts with its parent's
 * id. */
static void find_state(struct python_subject subject, uint64_t likely)
{
	struct python_thread *thread = subject.thread;
	scoped_vec page_plan once = { 0 };
	struct reader *reader = begin(subject, &once);
	/* A search of the list for each of a thousand threads would read a million states. */
	scoped_vec python_frames likely_frames = { 0 };
	thread->state = likely;
	if (likely && read_word(reader, likely, reader->layout->thread_id) == thread->handle &&
	    frames_walk(reader, likely, &likely_frames) && likely_frames.count)
		return;
	thread->state = 0;
	for (struct thread_state_cursor cursor = { 0 };
	     thread->handle && thread_state_next(reader, &cursor);) {
		if (read_word(reader, cursor.state, reader->layout->thread_id) != thread->handle)
			continue;
		thread->state = cursor.state;
		scoped_vec python_frames frames = { 0 };
		if (!frames_walk(reader, cursor.state, &frames) || frames.count)
			return;
	}
}

static void identify_frames(struct python_subject subject, struct reader *reader, struct python_stack *stack)
{
	struct table *slots = &subject.process->slots;
	int64_t now_ns = clock_now();
	uint64_t walk = ++subject.pythons->walks;
	if (table_count(slots) > SLOT_LIMIT)
		table_deinit(slots);
	vec_each (frame, &stack->frames) {
		struct code_slot *slot =
			table_put(slots, &frame->code_address, sizeof frame->code_address, NULL);
		frame->unchecked = code_slot_is_settled(slot, now_ns);
		frame->code = frame->unchecked ? slot->code
					       : code_identify(&subject.pythons->store, slot, reader,
							       frame->code_address, walk);
	}
}

void python_stack_take(struct python_subject subject, uint64_t handle, const struct system_call *call,
		       struct python_stack *stack)
{
	struct python_thread *thread = subject.thread;
	stack->frames.count = 0;
	stack->broken = false;
	stack->gil = GIL_UNRELATED;
	if (!subject.process->interpreter.build)
		return;
	bool fresh =
		thread->generation != subject.process->generation || (handle && handle != thread->handle);
	stack->searched = thread->search;
	if (fresh || thread->search) {
		thread->generation = subject.process->generation;
		thread->handle = handle;
		find_state(subject, handle ? 0 : find_handle(subject));
		thread->search = false;
	}
	struct reader *reader = begin(subject, &thread->frame_pages);
	if (!thread->state || read_word(reader, thread->state, reader->layout->thread_id) != thread->handle)
		return;
	stack->broken = !frames_walk(reader, thread->state, &stack->frames);
	identify_frames(subject, reader, stack);
	uint64_t interpreter = read_word(reader, thread->state, reader->layout->thread_interpreter);
	if (call && gil_is_awaited_in(reader, interpreter, call))
		stack->gil = GIL_WANTED;
	else if (gil_holder(reader, interpreter) == thread->state)
		stack->gil = GIL_HELD;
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
			struct code_slot *slot = table_put(&subject.process->slots, &frame->code_address,
							   sizeof frame->code_address, NULL);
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
	if (!process->interpreter.build || !thread->state)
		return;
	int64_t began = clock_now();
	/* A thread with no name yet may be new, and soon gone. */
	if (began >= process->names_due_ns + (*thread->name ? SECOND : 0)) {
		scoped_vec page_plan once = { 0 };
		threads_list_names(begin(subject, &once), &process->names);
		process->names_due_ns = began + TIME_SHARE * (clock_now() - began);
	}
	uint32_t id = table_find(&process->names, &thread->handle, sizeof thread->handle);
	if (id != NO_ID)
		memcpy(thread->name, table_value(&process->names, id), sizeof thread->name);
}
