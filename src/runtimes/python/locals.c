#include "runtimes/python/locals.h"

#include "base/clock.h"
#include "runtimes/python/repr.h"
#include "runtimes/python/str.h"
#include "runtimes/python/variables.h"

/* In CPU time, so that a busy machine does not change what is shown. */
#define THREAD_LIMIT_NS (20 * MILLISECOND)
#define TOTAL_LIMIT_NS (5 * SECOND)

void python_locals_deinit(python_locals *locals)
{
	vec_each (local, locals) {
		free(local->name);
		free(local->text);
	}
	vec_deinit(locals);
}

void python_locals_copy(python_locals *to, const python_locals *from)
{
	python_locals_deinit(to);
	vec_each (local, from)
		vec_push(to, (struct python_local){ local->frame, text_copy(local->name),
						    text_copy(local->text) });
}

static bool has_time(int64_t deadline_ns)
{
	return clock_read(CLOCK_THREAD_CPUTIME_ID) < deadline_ns;
}

static void take_frame(struct types *types, const struct python_frame *frame, int64_t deadline_ns,
		       python_locals *locals)
{
	scoped_vec frame_variables variables = { 0 };
	scoped_vec byte_vec name = { 0 };
	frame_list_variables(types->reader, frame, &variables);
	vec_each (variable, &variables) {
		name.count = 0;
		if (string_append(types->reader, variable->name, &name))
			vec_push(locals, (struct python_local){ frame->address, text_copy((char *)name.items),
								has_time(deadline_ns)
									? repr_of(types, variable->value)
									: text_copy(LOCAL_NOT_READ) });
	}
}

void python_locals_read(struct python_subject subject, struct types *types, const python_frames *frames,
			python_locals *locals)
{
	python_locals_deinit(locals);
	int64_t began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
	/* Nothing waits while a core is read, and it should read the same on a slow machine. */
	int64_t limit_ns = subject.space->backend->is_core ? TOTAL_LIMIT_NS : THREAD_LIMIT_NS;
	int64_t deadline_ns = began_ns + MIN(limit_ns, TOTAL_LIMIT_NS - subject.pythons->locals_ns);
	for (size_t i = 0; i < MIN(frames->count, LOCALS_FRAME_LIMIT); i++) {
		/* One more frame has its names read, to show where the time ran out. */
		bool is_last = !has_time(deadline_ns);
		size_t before = locals->count;
		take_frame(types, &frames->items[i], deadline_ns, locals);
		if (is_last && locals->count > before)
			break;
	}
	subject.pythons->locals_ns += clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns;
}

void python_locals_take(struct python_subject subject, const struct python_stack *stack,
			python_locals *locals)
{
	python_locals_deinit(locals);
	if (!stack->frames.count)
		return;
	scoped_vec page_plan once = { 0 };
	scoped(types_deinit) struct types types;
	types_init(&types, page_cache_begin(&subject.pythons->cache, &subject.process->interpreter,
					    subject.space, &once));
	python_locals_read(subject, &types, &stack->frames, locals);
}
