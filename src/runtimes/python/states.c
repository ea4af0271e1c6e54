#include "runtimes/python/states.h"

#include "runtimes/python/threads.h"

bool has_subinterpreters(struct reader *reader)
{
	return read_word(reader, first_interpreter(reader), reader->layout->interpreter_next);
}

static bool has_id(struct reader *reader, uint64_t state, const struct resting_thread *thread)
{
	return read_word(reader, state, reader->layout->thread_id) == thread->handle;
}

/* New interpreters and new states go to the heads of their lists. */
static bool may_be_lent(struct reader *reader, uint64_t state)
{
	const struct layout *layout = reader->layout;
	return !read_word(reader, state, layout->thread_next) &&
	       read_word(reader, read_word(reader, state, layout->thread_interpreter),
			 layout->interpreter_next);
}

/* Up to 3.9 a frame has no anchor, but the call that runs it keeps its address on the stack. */
static bool anchor_by_search(const struct copied_part *stack, python_frames *frames)
{
	size_t at = stack->size / sizeof(uint64_t) * sizeof(uint64_t);
	for (size_t i = frames->count; i--;) {
		struct python_frame *frame = &frames->items[i];
		do {
			if (!at)
				return false;
			at -= sizeof(uint64_t);
		} while (memcmp(stack->bytes + at, &frame->address, sizeof(uint64_t)) != 0);
		frame->anchor = stack->start + at;
	}
	return true;
}

/* Does this thread's stack hold the calls that run these frames? If so they have anchors afterwards. */
static bool place_on_stack(struct reader *reader, const struct resting_thread *thread, python_frames *frames)
{
	if (reader->layout->version < 310)
		return frames->count && anchor_by_search(&thread->stack[0], frames);
	vec_each (frame, frames)
		for (size_t i = 0; i < COPIED_PARTS; i++)
			if (frame->anchor && frame->anchor - thread->stack[i].start < thread->stack[i].size)
				return true;
	return false;
}

static bool are_equal(const struct thread_states *a, const struct thread_states *b)
{
	for (size_t i = 0; i < MIN(a->count, b->count); i++)
		if (a->items[i].address != b->items[i].address)
			return false;
	return a->count == b->count;
}

static struct thread_states search(struct reader *reader, const struct resting_thread *thread)
{
	struct thread_states found = { 0 };
	scoped_vec python_frames frames = { 0 };
	bool is_alone = !has_subinterpreters(reader), last_is_idle = false;
	uint64_t last_interpreter = 0;
	for (struct thread_state_cursor cursor = { 0 }; thread_state_next(reader, &cursor);) {
		struct held_state state = { cursor.state, may_be_lent(reader, cursor.state) };
		bool is_own = has_id(reader, state.address, thread);
		if (!is_own && !state.may_be_lent)
			continue;
		bool is_idle = frames_walk(reader, state.address, &frames) && !frames.count;
		if (!is_own && !place_on_stack(reader, thread, &frames))
			continue;
		/* A new thread's state starts with its parent's id, and has no frames until it has its own.
		 */
		if (cursor.interpreter == last_interpreter && is_idle && !last_is_idle)
			continue;
		if (last_is_idle &&
		    (cursor.interpreter == last_interpreter || found.count == STATES_PER_THREAD))
			found.count--;
		if (found.count == STATES_PER_THREAD)
			break;
		found.items[found.count++] = state;
		if (is_alone && !is_idle)
			break;
		last_interpreter = cursor.interpreter;
		last_is_idle = is_idle;
	}
	return found;
}

bool thread_states_find(struct reader *reader, const struct resting_thread *thread, uint64_t likely,
			struct thread_states *states)
{
	struct thread_states before = *states;
	scoped_vec python_frames frames = { 0 };
	/* A search of the list for each of a thousand threads would read a million states. */
	if (likely && has_id(reader, likely, thread) && frames_walk(reader, likely, &frames) && frames.count)
		*states = (struct thread_states){ { { likely, may_be_lent(reader, likely) } }, 1 };
	else
		*states = thread->handle ? search(reader, thread) : (struct thread_states){ 0 };
	return !are_equal(&before, states);
}

/* A frame with no anchor goes with its caller. */
static uint64_t anchor_from(const python_frames *frames, size_t index)
{
	while (index + 1 < frames->count && !frames->items[index].anchor)
		index++;
	return frames->items[index].anchor;
}

/* Calls may go back and forth between interpreters. True if `more` has the innermost frame. */
static bool merge(python_frames *frames, const python_frames *more)
{
	scoped_vec python_frames own = *frames;
	*frames = (python_frames){ 0 };
	for (size_t i = 0, j = 0; i < own.count || j < more->count;) {
		bool takes_own =
			j == more->count || (i < own.count && anchor_from(&own, i) <= anchor_from(more, j));
		vec_push(frames, takes_own ? own.items[i++] : more->items[j++]);
	}
	return more->count && frames->count && frames->items[0].address == more->items[0].address;
}

static void add_used(struct thread_states *used, struct held_state state, bool is_innermost)
{
	size_t at = is_innermost ? 0 : used->count;
	used->items[used->count++] = used->items[at];
	used->items[at] = state;
}

bool thread_states_walk(struct reader *reader, const struct resting_thread *thread,
			const struct thread_states *states, python_frames *frames, struct thread_states *used)
{
	scoped_vec python_frames more = { 0 };
	bool whole = true;
	frames->count = used->count = 0;
	for (size_t i = 0; i < states->count; i++) {
		struct held_state state = states->items[i];
		bool is_own = has_id(reader, state.address, thread), is_first = !frames->count;
		if (!is_own && !state.may_be_lent)
			continue;
		python_frames *chain = is_first ? frames : &more;
		bool linked = frames_walk(reader, state.address, chain);
		/* An idle state that may be lent is the thread's only if the thread has no other. */
		if (state.may_be_lent && (chain->count || !is_own || states->count > 1) &&
		    !place_on_stack(reader, thread, chain)) {
			chain->count = 0;
			continue;
		}
		whole &= linked;
		bool is_innermost = is_first && chain->count;
		if (!is_first && more.count) {
			if (place_on_stack(reader, thread, frames) && place_on_stack(reader, thread, &more))
				is_innermost = merge(frames, &more);
			else
				whole = false;
		}
		add_used(used, state, is_innermost);
	}
	return whole;
}
