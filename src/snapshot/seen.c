#include "snapshot/seen.h"

#include "snapshot/locals.h"

#include <signal.h>

void seen_thread_note_capture(struct seen_thread *thread, const struct stack_capture *capture)
{
	python_frames frames = thread->python.frames;
	frames.count = 0;
	vec_each (frame, &capture->python.frames)
		vec_push(&frames, *frame);
	thread->python = capture->python;
	thread->python.frames = frames;
	python_locals_copy(&thread->locals, &capture->locals);
	thread->stack = capture->thread;
	thread->registers = capture->registers;
	thread->waits = capture->waits;
	thread->call = capture->call;
}

void seen_thread_deinit(struct seen_thread *thread)
{
	vec_deinit(&thread->python.frames);
	python_locals_deinit(&thread->locals);
}

void seen_threads_deinit(seen_thread_vec *threads)
{
	vec_each (thread, threads)
		seen_thread_deinit(thread);
	vec_deinit(threads);
}

static int compare_threads(const void *left, const void *right)
{
	const struct identity *a = &((const struct seen_thread *)left)->identity,
			      *b = &((const struct seen_thread *)right)->identity;
	if (a->pid != b->pid)
		return COMPARE(a->pid, b->pid);
	return COMPARE(a->tid == a->pid ? 0 : a->tid, b->tid == b->pid ? 0 : b->tid);
}

static id_vec name_stacks(const seen_thread_vec *threads, const struct table *raw_stacks,
			  struct stack_symbolizer *symbolizer, struct profile *names)
{
	id_vec stacks = { 0 };
	scoped(symbolization_deinit) struct symbolization symbolization;
	symbolization_init(&symbolization, symbolizer, names);
	vec_each (thread, threads)
		vec_push(&stacks, symbolize_stack(&symbolization, raw_stacks, thread->observation.stack));
	return stacks;
}

static const char *signal_name(struct snapshot *snapshot, int signal)
{
#define NAME(signal) [signal] = #signal
	/* Those that leave a core file. */
	static const char *const names[] = { NAME(SIGQUIT), NAME(SIGILL), NAME(SIGTRAP), NAME(SIGABRT),
					     NAME(SIGBUS),  NAME(SIGFPE), NAME(SIGSEGV), NAME(SIGXCPU),
					     NAME(SIGXFSZ), NAME(SIGSYS) };
	scoped_free char *number = signal ? text_format("signal %d", signal) : text_copy("");
	return snapshot_text(snapshot,
			     (size_t)signal < COUNT_OF(names) && names[signal] ? names[signal] : number);
}

void snapshot_fill(struct snapshot *snapshot, seen_thread_vec *threads, const struct arch *arch,
		   const struct table *raw_stacks, struct stack_symbolizer *symbolizer, enum frame_mode mode)
{
	vec_sort(threads, compare_threads);
	scoped_vec id_vec stacks = name_stacks(threads, raw_stacks, symbolizer, &snapshot->names);
	uint32_t no_frames = profile_add_marker(&snapshot->names, FRAME_NO_PYTHON);
	scoped(frame_roles_deinit) struct frame_roles roles;
	frame_roles_init(&roles, &snapshot->names);
	scoped_vec id_vec storage = { 0 };
	for (size_t i = 0; i < stacks.count; i++) {
		const struct identity *identity = &threads->items[i].identity;
		struct observation observation = threads->items[i].observation;
		struct snapshot_thread *thread = snapshot_add_thread(
			snapshot, identity->pid, identity->process, identity->tid, identity->thread);
		thread->state = snapshot_text(snapshot, observation_state_text(observation));
		thread->syscall = snapshot_text(snapshot, observation_syscall_text(observation, arch).text);
		thread->fatal_signal = signal_name(snapshot, threads->items[i].fatal_signal);
		thread->gil = snapshot_text(snapshot, observation_gil_text(observation));
		struct id_list shown = frames_shown(
			&roles, mode, profile_stack(&snapshot->names, stacks.items[i]), &storage);
		snapshot_set_frames(snapshot, &thread->stack,
				    shown.count ? shown : (struct id_list){ &no_frames, 1 });
		snapshot_set_locals(snapshot, &thread->stack, shown, &threads->items[i].python.frames,
				    &threads->items[i].locals);
	}
}
