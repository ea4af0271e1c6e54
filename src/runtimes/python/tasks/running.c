#include "runtimes/python/tasks/running.h"

#include "base/text.h"
#include "runtimes/python/tasks/awaiters.h"
#include "runtimes/python/tasks/futures.h"
#include "runtimes/python/tasks/registry.h"

/* Nothing records which of Tornado's runners is running, but it is the first argument of a frame. */
static void add_runners(struct reader *reader, const python_frames *frames, word_vec *tasks)
{
	vec_each (frame, frames)
		if (frame->code && is_dotted_name(frame->code->name, "run") &&
		    text_ends(frame->code->file, "tornado/gen.py"))
			vec_push(tasks, read_reference(reader, frame->address, reader->layout->frame_locals));
}

static bool has_frame(const python_frames *frames, uint64_t address)
{
	vec_each (frame, frames)
		if (frame->address == address)
			return true;
	return false;
}

/* A loop belongs to one thread, and that is at rest, so none of this changes while it is read. */
void running_task_take(struct event_loops *loops, struct python_subject subject, struct python_stack *stack)
{
	if (!loops || loops->generation != subject.process->generation || !stack->frames.count)
		return;
	struct task_decoder *decoder = &loops->decoder;
	struct reader *reader = page_cache_begin(&subject.pythons->cache, &subject.process->interpreter,
						 subject.space, &subject.thread->task_pages);
	decoder_read_through(decoder, reader, reader);
	decoder->subject = subject;
	decoder->walk = ++subject.pythons->walks;
	scoped_vec word_vec running = { 0 };
	registry_list_running(reader, &loops->roots, subject.thread->state, &running);
	add_runners(reader, &stack->frames, &running);
	scoped(python_task_deinit) struct python_task task = { 0 };
	vec_each (address, &running) {
		if (!is_task(class_of(decoder, *address)) ||
		    task_read(decoder, *address, &task) != TASK_READ || task.state != PYTHON_TASK_RUNNING ||
		    !has_frame(&stack->frames, task.root_frame) || !awaiters_follow(decoder, &task))
			continue;
		stack->task_frame = task.root_frame;
		stack->awaiters_omitted = task.awaiters_omitted;
		vec_each (frame, &task.awaiter_frames)
			vec_push(&stack->awaiters, *frame);
		return;
	}
}
